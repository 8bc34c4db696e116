// Starts a thread for background work. std::thread cannot be given a small stack or a signal mask.
#pragma once

#include <pthread.h>

#include <csignal>
#include <cstddef>
#include <optional>

namespace shmtrace::base {

/// The thread blocks all signals, so the command's handlers never run on it. The caller must join it. Returns
/// nothing if a limit on threads or memory forbids it.
inline std::optional<pthread_t> start_quiet_thread(size_t stack_size, void* (*run)(void*), void* argument) {
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_t thread{};
  const bool has_started = pthread_create(&thread, &attributes, run, argument) == 0;
  pthread_attr_destroy(&attributes);
  return has_started ? std::optional(thread) : std::nullopt;
}

}  // namespace shmtrace::base
