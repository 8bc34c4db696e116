/* Makes processes in every way there is. Usage: tree SCENARIO [ARGUMENT] */
#include <fcntl.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "test/process/program.h"

static char* self;

static pid_t fork_by(const char* way) {
  if (is(way, "_Fork")) return _Fork();
  if (is(way, "raw")) return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  return fork();
}

static void family(const char* way) {
  SIGNED_EVENT("tree:step", 0);
  const pid_t child = fork_by(way);
  if (child == 0) {
    SIGNED_EVENT("tree:step", 1);
    const pid_t grandchild = fork_by(way);
    if (grandchild == 0) {
      SIGNED_EVENT("tree:step", 2);
      _exit(0);
    }
    await_success(grandchild);
    SIGNED_EVENT("tree:step", 3);
    _exit(0);
  }
  await_success(child);
  SIGNED_EVENT("tree:step", 4);
}

static void spawn(const char* way) {
  char* argv[] = {self, "leaf", NULL};
  pid_t child = 0;
  SIGNED_EVENT("tree:step", 0);
  if (is(way, "vfork")) {
    child = vfork();
    if (child == 0) {
      execv(self, argv);
      _exit(1);
    }
  } else {
    CHECK(posix_spawn(&child, self, NULL, NULL, argv, environ) == 0);
  }
  await_success(child);
  SIGNED_EVENT("tree:step", 2);
}

/* The functions that take an environment get one with GIVEN set. Those that search get a bare name. */
static int exec_by(const char* way, const char* path) {
  char* argv[] = {"new name", "leaf", "it's", NULL};
  char* envp[1024] = {"GIVEN=1"};
  for (int i = 0; environ[i] != NULL && i < 1022; ++i) envp[i + 1] = environ[i];
  const char* name = strrchr(path, '/') + 1;
  if (is(way, "execl")) return execl(path, argv[0], argv[1], argv[2], NULL);
  if (is(way, "execle")) return execle(path, argv[0], argv[1], argv[2], NULL, envp);
  if (is(way, "execlp")) return execlp(name, argv[0], argv[1], argv[2], NULL);
  if (is(way, "execv")) return execv(path, argv);
  if (is(way, "execve")) return execve(path, argv, envp);
  if (is(way, "execvp")) return execvp(name, argv);
  if (is(way, "execvpe")) return execvpe(name, argv, envp);
  if (is(way, "execveat")) return execveat(AT_FDCWD, path, argv, envp, 0);
  return fexecve(open(path, O_RDONLY | O_CLOEXEC), argv, envp);
}

static void replace(const char* way) {
  CHECK(exec_by(way, "/no/such-program") == -1 && errno == (is(way, "fexecve") ? EINVAL : ENOENT));
  SIGNED_EVENT("tree:step", 0);
  CHECK(exec_by(way, self) != -1);
}

static void emit_in_vfork_child(void) {
  SIGNED_EVENT("tree:step", -1);
  SHMTRACE_END("tree:outer");
  SHMTRACE_BEGIN("tree:never_ended");
  SHMTRACE_STATE("tree:state", SHMTRACE_FIELD(key, 1));
}

static void busy_vfork(void) {
  SHMTRACE_BEGIN("tree:outer");
  SIGNED_EVENT("tree:step", 0);
  const pid_t child = vfork();
  if (child == 0) {
    emit_in_vfork_child();
    _exit(0);
  }
  await_success(child);
  SIGNED_EVENT("tree:step", 1);
  say("ready");
  await_line();
  SHMTRACE_END("tree:outer");
}

/* Emits once for each line of input, or until the input ends. */
static void serve(void) {
  dprintf(1, "%d\n", getpid());
  for (int n = 0; await_line(); ++n) {
    SIGNED_EVENT("tree:served", n);
    say("served");
  }
}

static volatile sig_atomic_t interrupts;

static void count_interrupt(int signal) { interrupts += signal == SIGINT; }

static void outlast_interrupt(void) {
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  sigprocmask(SIG_BLOCK, &blocked, &before);
  sigaction(SIGINT, &(struct sigaction){.sa_handler = count_interrupt, .sa_flags = SA_RESTART}, NULL);
  say("ready");
  while (interrupts == 0) sigsuspend(&before);
  sigprocmask(SIG_SETMASK, &before, NULL);
  say("interrupted");
  await_line();
  SIGNED_EVENT("tree:step", (int)interrupts);
}

static void* named_thread(void* late) {
  pthread_setname_np(pthread_self(), late ? "unnamed" : "early");
  SIGNED_EVENT("tree:step", late ? 1 : 0);
  if (late) pthread_setname_np(pthread_self(), "late");
  return NULL;
}

static void name_threads(const char* ending) {
  run_thread(named_thread, 0);
  run_thread(named_thread, 1);
  SIGNED_EVENT("tree:step", 2);
  pthread_setname_np(pthread_self(), "last words");
  if (is(ending, "exec")) execlp("true", "true", NULL);
}

static atomic_int stopping;
static atomic_int emitted;

static void* emit_until_stopped(void* unused) {
  for (int n = 0; !stopping; ++n, ++emitted) {
    SIGNED_EVENT("storm:thread", n);
    if (n % 16 == 0) usleep(200);
  }
  return unused;
}

static void fork_storm(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) threads[i] = start_thread(emit_until_stopped, 0);
  for (int n = 0; n < 200; ++n) {
    const pid_t child = fork();
    if (child == 0) {
      SIGNED_EVENT("storm:child", n);
      _exit(0);
    }
    await_success(child);
  }
  stopping = 1;
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  dprintf(1, "%d\n", emitted);
}

int main(int argc, char** argv) {
  CHECK(argc > 1);
  self = argv[0];
  const char* scenario = argv[1];
  const char* argument = argc > 2 ? argv[2] : "";
  if (is(scenario, "family")) family(argument);
  if (is(scenario, "spawn")) spawn(argument);
  if (is(scenario, "exec")) replace(argument);
  if (is(scenario, "vfork")) busy_vfork();
  if (is(scenario, "interrupt")) outlast_interrupt();
  if (is(scenario, "names")) name_threads(argument);
  if (is(scenario, "storm")) fork_storm();
  if (is(scenario, "serve")) serve();
  if (is(scenario, "leaf")) {
    SIGNED_EVENT("tree:step", 1);
    if (getenv("GIVEN") != NULL) say("given");
  }
  if (is(scenario, "end")) {
    SIGNED_EVENT("tree:step", 0);
    if (is(argument, "kill")) raise(SIGKILL);
    if (is(argument, "exec")) execlp("false", "false", NULL);
    if (is(argument, "_exit")) _exit(4);
    return 3;
  }
  if (is(scenario, "daemon")) {
    CHECK(daemon(0, 1) == 0);
    serve();
    _exit(7);
  }
  return 0;
}
