/* Takes the runtime down all its paths under a seccomp filter, and shrugs off the failures of its own calls.
 * Usage: filtered early|late fail|allow PLUGIN NUMBER...
 * "fail" makes the numbered calls fail. "allow" kills the process on any other. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <setjmp.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "test/process/program.h"

static void install_filter(int argc, char** argv) {
  const int fail = is(argv[2], "fail");
  struct sock_filter code[256] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  unsigned short size = 1;
  for (int i = 4; i < argc; ++i) {
    code[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, atoi(argv[i]), 0, 1);
    code[size++] =
        (struct sock_filter)BPF_STMT(BPF_RET, fail ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_ALLOW);
  }
  code[size++] = (struct sock_filter)BPF_STMT(BPF_RET, fail ? SECCOMP_RET_ALLOW : SECCOMP_RET_KILL_PROCESS);
  const struct sock_fprog filter = {size, code};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

/* After the loader has done its work, and before the runtime starts. */
static void before_constructors(int argc, char** argv) {
  if (is(argv[1], "early")) install_filter(argc, argv);
}
__attribute__((section(".preinit_array"), used)) static void (*const kHook)(int,
                                                                            char**) = before_constructors;

static void* emit(void* count) {
  errno = EDOM;
  SHMTRACE_SCOPE("filtered:span");
  SHMTRACE_STATE("filtered:state", count);
  for (long n = 0; n < (long)count; ++n) SHMTRACE_EVENT("filtered:event", n);
  CHECK(errno == EDOM);
  return NULL;
}

static sigjmp_buf way_out;

static void jump_out(int signal) { siglongjmp(way_out, signal); }

static void leave_an_event_half_way(void) {
  const char* volatile nowhere = (const char*)8;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = jump_out, .sa_flags = SA_NODEFER}, NULL);
  if (sigsetjmp(way_out, 0) == 0) SHMTRACE_EVENT("filtered:fault", SHMTRACE_BYTES(bytes, nowhere, 4));
  signal(SIGSEGV, SIG_DFL);
}

static void make_children(void) {
  pid_t child = fork();
  if (child == 0) {
    emit((void*)10);
    _exit(0);
  }
  if (child > 0) await_success(child);
  child = vfork();
  if (child == 0) {
    execl("/no/such-program", "none", NULL);
    _exit(0);
  }
  if (child > 0) await_success(child);
}

int main(int argc, char** argv) {
  if (is(argv[1], "late")) install_filter(argc, argv);
  emit((void*)2000);
  leave_an_event_half_way();
  for (int i = 0; i < 3; ++i) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, emit, (void*)10) != 0) continue;
    /* pthread_join would abort if futex failed. */
    while (pthread_tryjoin_np(thread, NULL) != 0) sched_yield();
  }
  void* plugin = dlopen(argv[3], RTLD_NOW);
  if (plugin != NULL) dlclose(plugin);
  make_children();
  emit((void*)10);
  CHECK(write(1, "the end\n", 8) == 8);
  return 0;
}
