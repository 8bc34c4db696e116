// Named points between the steps of a protocol, where a test can kill or stop the process. They exist only in
// builds with SHMTRACE_KILL_POINTS, which are never shipped.
//
//   SHMTRACE_KILL_AT=NAME[:N]   SIGKILL on reaching NAME for the Nth time (default: the first)
//   SHMTRACE_STOP_AT=NAME[:N]   SIGSTOP likewise
#pragma once

#ifdef SHMTRACE_KILL_POINTS

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace shmtrace::shm {

inline void raise_if_named(const char* variable, const char* name, std::atomic<long>& visits, int signal) {
  const char* wanted = getenv(variable);
  const size_t size = strlen(name);
  if (wanted == nullptr || strncmp(wanted, name, size) != 0) return;
  if (wanted[size] != '\0' && wanted[size] != ':') return;
  if (++visits == (wanted[size] == ':' ? strtol(wanted + size + 1, nullptr, 10) : 1)) raise(signal);
}

inline void kill_point(const char* name) {
  static std::atomic<long> kill_visits{0};
  static std::atomic<long> stop_visits{0};
  raise_if_named("SHMTRACE_STOP_AT", name, stop_visits, SIGSTOP);
  raise_if_named("SHMTRACE_KILL_AT", name, kill_visits, SIGKILL);
}

}  // namespace shmtrace::shm

#define SHMTRACE_KILL_POINT(name) ::shmtrace::shm::kill_point(name)
#else
#define SHMTRACE_KILL_POINT(name) static_cast<void>(0)
#endif
