// Delivers a request to a running process, on the first of its threads that is found at a safe point.
#pragma once

#include <cstdint>
#include <string>

#include "shm/attach/request.h"
#include "shm/clock.h"

namespace shmtrace::ctl {

/// How long a process has to come to a safe point.
inline constexpr uint64_t kSafePointPatience = 10 * shm::kSecond;

struct Injection {
  int32_t pid = 0;
  uint64_t stack_start = 0;      ///< From ProcStat. It tells whether the process still runs the same program.
  std::string library;           ///< The path of libshmtrace-attach.so, for a process that lacks it.
  uint32_t seccomp_filters = 0;  ///< A thread that has more is left alone.
  uint64_t patience_ns = 0;
};

struct Injected {
  uint32_t unwritable = 0;        ///< As in shm::AttachReply.
  uint64_t longest_pause_ns = 0;  ///< For which any thread was kept from the program's work.
};

/// Throws Refusal. Call it through as_owner_of(), whose thread lets go of anything still held when it ends.
Injected inject(const Injection& injection, const shm::AttachRequest& request);

}  // namespace shmtrace::ctl
