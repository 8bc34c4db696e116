// How a fuzzer checks a promise.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace shmtrace::test {

/// Aborts if it is broken, so that libFuzzer keeps the input.
inline void require(bool promise, const char* text) {
  if (promise) return;
  fprintf(stderr, "broken: %s\n", text);
  abort();
}

}  // namespace shmtrace::test
