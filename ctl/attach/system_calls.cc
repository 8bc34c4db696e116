// Sorts the system calls in which a thread may be asleep.
#ifdef __x86_64__

#include "ctl/attach/system_calls.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>

#include "ctl/attach/process_image.h"
#include "shm/clock.h"

namespace shmtrace::ctl {

CallKind kind_of(const SystemCall& call) {
  switch (call.number) {
    case SYS_accept:
    case SYS_accept4:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_epoll_wait:
    case SYS_fcntl:
    case SYS_flock:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
    case SYS_mq_timedreceive:
    case SYS_msgrcv:
    case SYS_pause:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_read:
    case SYS_readv:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_select:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_wait4:
    case SYS_waitid:
      return CallKind::kWait;
    case SYS_recvfrom:
    case SYS_recvmsg: {
      const uint64_t flags = call.arguments[call.number == SYS_recvfrom ? 3 : 2];
      return (flags & MSG_WAITALL) != 0 ? CallKind::kTransfer : CallKind::kWait;
    }
    case SYS_clock_nanosleep:
    case SYS_nanosleep:
    case SYS_restart_syscall:
      return CallKind::kSleep;
    case SYS_futex: {
      // glibc's conditions, semaphores and joins use the first of these, and its mutexes the second.
      const int operation = static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK;
      if (operation == FUTEX_WAIT_BITSET) return CallKind::kWait;
      return operation == FUTEX_WAIT ? CallKind::kLockWait : CallKind::kOther;
    }
    case SYS_pwritev2:
    case SYS_recvmmsg:
    case SYS_sendfile:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_sendto:
    case SYS_splice:
    case SYS_vmsplice:
    case SYS_write:
    case SYS_writev:
      return CallKind::kTransfer;
    default:
      return CallKind::kOther;
  }
}

int64_t call_behind_restart(int32_t tid, uint64_t after_call) {
  constexpr uint64_t kMoveToEax = 0xb8;
  constexpr uint64_t kMoveSize = 5;
  const uint64_t code = read_value<uint64_t>(tid, after_call - kSystemCallSize - kMoveSize).value_or(0);
  for (const uint64_t number : {SYS_clock_nanosleep, SYS_nanosleep, SYS_poll}) {
    if (code % (uint64_t{1} << 8 * kMoveSize) == (number << 8 | kMoveToEax))
      return static_cast<int64_t>(number);
  }
  return SYS_restart_syscall;
}

uint64_t restartable_timeout_ns(int32_t tid, const SystemCall& call) {
  const auto time_in = [&](size_t argument) {
    const timespec time = read_value<timespec>(tid, call.arguments[argument]).value_or(timespec{});
    return std::min<uint64_t>(time.tv_sec, UINT32_MAX) * shm::kSecond + time.tv_nsec;
  };
  switch (call.number) {
    case SYS_epoll_pwait:
    case SYS_epoll_wait:
      return std::max(static_cast<int>(call.arguments[3]), 0) * shm::kMillisecond;
    case SYS_rt_sigtimedwait:
      return time_in(2);
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
      return time_in(3);
    case SYS_io_getevents:
      return time_in(4);
    default:
      return 0;
  }
}

bool is_socket_wait(const SystemCall& call) {
  constexpr int64_t kCalls[] = {SYS_accept, SYS_accept4, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg};
  return std::ranges::count(kCalls, call.number) != 0;
}

}  // namespace shmtrace::ctl

#endif
