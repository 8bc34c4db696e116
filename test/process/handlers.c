/* Emits from signal handlers. Usage: handlers SCENARIO */
#include <setjmp.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "test/process/program.h"

enum { kStackSize = 256 * 1024, kPageSize = 65536 };

static atomic_int handled;
static atomic_int emitted;
static sigjmp_buf way_out;
static volatile sig_atomic_t in_child;
static char* trap;

static void handle(int signal, void (*handler)(int)) {
  sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
}

static void set_timer(int period_us) {
  setitimer(ITIMER_REAL, &(struct itimerval){{0, period_us}, {0, period_us}}, NULL);
}

static void mask_timer(int how) {
  sigset_t timer;
  sigemptyset(&timer);
  sigaddset(&timer, SIGALRM);
  pthread_sigmask(how, &timer, NULL);
}

/* A torn event would show as fields that disagree. */
static void emit_in_handler(int signal) {
  const int n = handled++;
  SHMTRACE_EVENT("signal:handler", n, SHMTRACE_FIELD(inverse, ~n), signal);
}

static void emit_in_flow(void) {
  const int n = emitted++;
  SHMTRACE_EVENT("signal:flow", n, SHMTRACE_FIELD(inverse, ~n));
}

/* Busy, but with few enough events for the test to read them all. */
static void dawdle(void) {
  for (volatile int i = 0; i < 2000; ++i) continue;
}

static void* emit_under_timer(void* unused) {
  mask_timer(SIG_UNBLOCK);
  const int until = handled + 2;
  for (int i = 0; i < 200 && handled < until; ++i) emit_in_flow();
  while (handled < until) dawdle();
  mask_timer(SIG_BLOCK);
  return unused;
}

/* One thread at a time takes the signals, each from just before its first event. */
static void timer(void) {
  handle(SIGALRM, emit_in_handler);
  mask_timer(SIG_BLOCK);
  set_timer(100);
  for (int i = 0; i < 500; ++i) run_thread(emit_under_timer, 0);
  set_timer(0);
}

/* Faults while the runtime copies the field, so the handler is sure to run inside the event. */
static void emit_trapped(void) {
  CHECK(mprotect(trap, kPageSize, PROT_NONE) == 0);
  SHMTRACE_EVENT("signal:trapped", SHMTRACE_BYTES(bytes, trap, 4));
}

static void emit_and_return(int signal) {
  emit_in_handler(signal);
  mprotect(trap, kPageSize, PROT_READ);
}

static void emit_and_jump(int signal) {
  emit_in_handler(signal);
  siglongjmp(way_out, 1);
}

static void* emit_around_trap(void* alternate_stack) {
  stack_t before;
  if (alternate_stack != NULL) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = kStackSize}, &before) == 0);
  }
  for (volatile int i = 0; i < 20; ++i) {
    if (sigsetjmp(way_out, 1) == 0) emit_trapped();
    emit_in_flow();
  }
  if (alternate_stack != NULL) sigaltstack(&before, NULL);
  return NULL;
}

/* On the thread's own stack, then on one below it, then on one above it. */
static void trap_on_each_stack(void (*handler)(int)) {
  static char below[kStackSize];
  char above[kStackSize];
  handle(SIGSEGV, handler);
  run_thread(emit_around_trap, 0);
  run_thread(emit_around_trap, (long)below);
  run_thread(emit_around_trap, (long)above);
}

static void fork_and_return(int signal) {
  const int saved = errno;
  if (signal == SIGSEGV) mprotect(trap, kPageSize, PROT_READ);
  const pid_t child = fork();
  if (child == 0) {
    in_child = 1;
  } else {
    await_success(child);
    ++handled;
    if (signal == SIGALRM) setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 20}}, NULL);
  }
  errno = saved;
}

static void fork_in_event(void) {
  handle(SIGSEGV, fork_and_return);
  emit_in_flow();
  emit_trapped();
  emit_in_flow();
  if (in_child) _exit(0);
}

/* The signal lands on any instruction of the event path, and the child goes on from there. */
static void fork_anywhere(void) {
  handle(SIGALRM, fork_and_return);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 20}}, NULL);
  while (handled < 1000 && !in_child) {
    SHMTRACE_SCOPE("signal:span");
    SHMTRACE_END("signal:unbegun");
  }
  mask_timer(SIG_BLOCK);
  if (in_child) _exit(0);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  trap = mmap(NULL, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(trap, "\1\2\3\4", 4);
  if (is(argv[1], "timer")) timer();
  if (is(argv[1], "return")) trap_on_each_stack(emit_and_return);
  if (is(argv[1], "jump")) trap_on_each_stack(emit_and_jump);
  if (is(argv[1], "fork")) fork_in_event();
  if (is(argv[1], "fork_anywhere")) fork_anywhere();
  dprintf(1, "%d\n%d\n", emitted, handled);
  return 0;
}
