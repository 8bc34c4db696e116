// What /proc says of a process that is to be attached to, and of its threads.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "shm/view/proc_text.h"

namespace shmtrace::ctl {

/// A process is left alone. The message is a clause about it, like "it is static; link it dynamically".
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};
/// A later attempt may succeed.
struct PassingRefusal : Refusal {
  using Refusal::Refusal;
};
/// The process has ended, or has begun another program.
struct ImageGone : Refusal {
  ImageGone() : Refusal("it has ended, or begun another program") {}
};

using shm::proc_text;
using shm::thread_ids_of;

/// From /proc/PID/stat.
struct ProcStat {
  char state = 'X';
  int32_t parent = 0;
  bool has_not_executed = false;  ///< It has run no new program since its fork.
  uint64_t start_ticks = 0;
  /// Where the main thread's stack began. A fork keeps it and an exec changes it. It is 0 if the process has
  /// ended, or if we may not inspect it.
  uint64_t stack_start = 0;
};
ProcStat proc_stat(int32_t pid);

/// From /proc/TID/status.
struct ThreadStatus {
  char state = 'X';
  int32_t process = 0;
  int32_t tracer = 0;
  std::vector<uid_t> users;   ///< Real, effective, saved, and for files.
  std::vector<gid_t> groups;  ///< Likewise.
  std::vector<gid_t> other_groups;
  uint32_t seccomp_filters = 0;  ///< At least 1 under any kind of seccomp.
  bool seccomp_is_strict = false;
  bool has_shadow_stack = false;
  bool locks_memory = false;
  uint64_t sleeps = 0;  ///< How often it has given up the CPU.
};
ThreadStatus thread_status(int32_t tid);

struct SystemCall {
  int64_t number = -1;  ///< Negative for none.
  std::array<uint64_t, 6> arguments{};
  bool operator==(const SystemCall&) const = default;
};
/// The call that a thread is asleep in. None if the thread is running.
std::optional<SystemCall> sleeping_call(int32_t tid);

/// kernel.yama.ptrace_scope; 0 if the kernel has no Yama.
int yama_scope();

}  // namespace shmtrace::ctl
