// Names a process beyond doubt. A pid alone will not do: pids are reused, and differ between namespaces.
#pragma once

#include <cstdint>

#include "shm/text.h"

namespace shmtrace::shm {

/// Stays the same across exec.
struct ProcessIdentity {
  int32_t pid = 0;  ///< As the process itself sees it.
  uint32_t unused = 0;
  uint64_t pid_namespace = 0;
  uint64_t start_time = 0;  ///< Kernel clock ticks since boot.

  /// The identity in one nonzero word, by which rules and sessions name their scope.
  uint64_t tag() const { return hash_word(start_time, hash_word(pid_namespace, hash_word(pid))) | 1; }
};

/// What /proc says of a process.
struct ProcessStatus {
  ProcessIdentity identity;
  int32_t proc_pid = 0;     ///< Its number in /proc; 0 if it was not found there.
  int32_t proc_parent = 0;  ///< Its parent's number in /proc.
  bool zombie = false;      ///< All of its threads have ended.
};

/// The calling thread's; empty if the kernel will not say.
void read_thread_name(char (&name)[16]);

/// Without /proc, only identity.pid is known.
/// Pass `known_namespace` if the pid namespace is known already, which is quicker.
ProcessStatus own_status(uint64_t known_namespace = 0);
/// Pass `known_namespace` if the process is known to be in the pid namespace of /proc, which is quicker.
ProcessStatus process_status(int32_t proc_pid, uint64_t known_namespace = 0);

}  // namespace shmtrace::shm
