// What stopping a thread does to the system call that it is in. For x86-64.
#pragma once

#include <cstdint>

#include "ctl/attach/proc_files.h"

namespace shmtrace::ctl {

inline constexpr uint64_t kSystemCallSize = 2;  ///< Of the instruction.

// Results by which the kernel tells itself to start a call again. They are its ERESTARTSYS, ERESTARTNOINTR,
// ERESTARTNOHAND and ERESTART_RESTARTBLOCK.
inline constexpr int64_t kRestartIfAsked = 512;
inline constexpr int64_t kRestartAlways = 513;
inline constexpr int64_t kRestartUnlessHandled = 514;
inline constexpr int64_t kRestartForTheRest = 516;

inline bool asks_for_restart(uint64_t result) {
  const auto error = static_cast<int64_t>(0 - result);
  return (error >= kRestartIfAsked && error <= kRestartUnlessHandled) || error == kRestartForTheRest;
}

enum class CallKind : uint8_t {
  kOther,     ///< Not known to be harmless.
  kTransfer,  ///< It would return early, with part of its data moved.
  kWait,      ///< It waits for an event, and goes on waiting. No allocator makes it.
  kSleep,     ///< The same, but an allocator may sleep while it holds a lock.
  kLockWait,  ///< It goes on waiting too, but libc waits so for its own locks.
};

CallKind kind_of(const SystemCall& call);

/// A sleep that was stopped once goes on as restart_syscall, which fails with EINTR after an rt_sigreturn.
/// This gives the number of the call that began it, if the code before `after_call` shows that; else
/// restart_syscall's.
int64_t call_behind_restart(int32_t tid, uint64_t after_call);

/// The call's time-out, if that begins anew after a stop; otherwise 0. A socket's is not among the arguments.
uint64_t restartable_timeout_ns(int32_t tid, const SystemCall& call);
/// Whether it may be waiting on a socket. If a stop ends such a call with EINTR, the socket has a time-out.
bool is_socket_wait(const SystemCall& call);
inline constexpr uint64_t kUnknownTimeout = UINT64_MAX;

}  // namespace shmtrace::ctl
