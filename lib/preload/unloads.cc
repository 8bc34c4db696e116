// Stands in front of dlclose, so that a stack is never named after a module that has been unloaded.
//
// libshmtrace has a dlclose of its own. But when only a preload needs that library, the loader puts it after
// libc.

#include "lib/core/preload_support.h"
#include "lib/preload/next.h"

// The program may bring an older libshmtrace, which lacks this function.
#pragma weak shmtrace_preload_close

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
SHMTRACE_PRELOADED int dlclose(void* handle) noexcept {
  auto* next = reinterpret_cast<int (*)(void*)>(shmtrace::lib::find_next("dlclose"));
  return shmtrace_preload_close != nullptr ? shmtrace_preload_close(handle, next) : next(handle);
}
