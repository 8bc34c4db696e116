// Reads and writes values at addresses that need not be aligned.
#pragma once

#include <cstring>

namespace shmtrace::shm {

/// Returns the end of what it wrote.
template <class T>
char* put(char* out, const T& value) {
  memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

template <class T>
T get(const char* in) {
  T value;
  memcpy(&value, in, sizeof value);
  return value;
}

}  // namespace shmtrace::shm
