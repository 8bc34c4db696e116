// Finds, in a process's glibc, what a call into that process needs.
#pragma once

#include <cstdint>

#include "ctl/attach/process_image.h"

namespace shmtrace::ctl {

/// Addresses in the process.
struct Glibc {
  /// Throws Refusal if the process has no glibc that we know.
  explicit Glibc(const ProcessImage& image);

  ImageModule libc;
  ImageModule loader;

  uint64_t system_call = 0;  ///< The instructions `syscall; ret`.
  uint64_t restorer = 0;     ///< The code that signal handlers return to, which calls rt_sigreturn.

  uint64_t errno_location = 0;
  uint64_t dlerror_offset = 0;  ///< From a thread's errno to its pointer to the pending dlerror().
  uint64_t load_lock = 0;       ///< The recursive mutex that dlopen, dlclose and dlsym hold.
  uint64_t list_lock = 0;       ///< The one that dl_iterate_phdr holds.
  uint64_t timed_lock = 0;      ///< pthread_mutex_timedlock.
  uint64_t unlock = 0;
  uint64_t dlopen = 0;
  uint64_t dlsym = 0;
  uint64_t dlerror = 0;
  uint64_t register_atfork = 0;
  uint64_t finalize = 0;  ///< __cxa_finalize.
};

}  // namespace shmtrace::ctl
