// Runs code that may use vector registers, or call libc, from inside a hook.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

/// Learns how this processor's vector registers are saved. Call it before any code is patched.
void prepare_slow_path();

/// Calls `work(context)`, and then puts the vector registers and errno back. It does nothing if it has come
/// to call itself, through a function that the program has put in the place of libc's.
void run_slowly(void (*work)(void*), void* context);

template <class Work>
void slowly(Work work) {
  run_slowly([](void* context) { (*static_cast<Work*>(context))(); }, &work);
}

}  // namespace shmtrace::lib
