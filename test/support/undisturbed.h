/* Counts the page faults and system calls of a piece of code. For traced programs, in C or C++. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static volatile sig_atomic_t trapped_calls;

static inline void count_trapped_call(int signal_number) {
  (void)signal_number;
  trapped_calls = trapped_calls + 1;
}

/* From here on, the calling thread's system calls are counted in `trapped_calls` and not made, except those
 * that it needs to read its faults, to report, and to end or sleep for good. Returns 0 if that cannot be
 * arranged. */
static inline int trap_system_calls(void) {
#define ALLOW_CALL(name) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                ALLOW_CALL(getrusage),
                                ALLOW_CALL(rt_sigreturn),
                                ALLOW_CALL(read),
                                ALLOW_CALL(write),
                                ALLOW_CALL(exit_group),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)};
#undef ALLOW_CALL
  struct sock_fprog filter = {sizeof steps / sizeof steps[0], steps};
  static struct sigaction action;
  action.sa_handler = count_trapped_call;
  return sigaction(SIGSYS, &action, NULL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/* The calling thread's, so far. */
static inline long page_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}
