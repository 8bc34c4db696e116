// Sorts the system calls in which a thread may be asleep.
#ifdef __x86_64__

#include "ctl/attach/system_calls.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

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

}  // namespace shmtrace::ctl

#endif
