/* Obeys orders such as "emit 7": its arguments, or else the lines of standard input. It answers each line
 * with the pid of the process that did the work, and starts with "ready". */
#include <pthread.h>
#include <shmtrace/shmtrace.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void emit(int n) {
  SHMTRACE_EVENT("net:rx", n);
  SHMTRACE_EVENT("net:tx", n);
  SHMTRACE_EVENT("db:query", n);
}

static void count(int limit) {
  for (int n = 0; n < limit; ++n) SHMTRACE_EVENT("flood:count", n);
}

static void read_files(int limit) {
  const char* paths[] = {"/etc/passwd", "/tmp/a.h", "/etc/x.h", NULL};
  for (int n = 0; n < limit; ++n) {
    const char* path = paths[n % 4];
    const double ratio = n / 4.0;
    SHMTRACE_EVENT("io:read", n, path, ratio);
    SHMTRACE_EVENT("io:idle");
  }
}

/* NOLINTNEXTLINE(misc-no-recursion): spans of one name inside each other. */
static void nest(int n) {
  SHMTRACE_SCOPE("span:scope", n);
  SHMTRACE_BEGIN("span:pair", n);
  if (n > 0) nest(n - 1);
  SHMTRACE_EVENT("span:leaving", SHMTRACE_FIELD(level, n));
  SHMTRACE_END("span:pair", SHMTRACE_FIELD(level, n));
}

static void* emit_as(void* name) {
  pthread_setname_np(pthread_self(), name);
  emit((int)strlen(name));
  return NULL;
}

static void emit_on_threads(void) {
  char* names[] = {"worker-1", "io", "worker-22"};
  for (int i = 0; i < 3; ++i) {
    pthread_t thread;
    pthread_create(&thread, NULL, emit_as, names[i]);
    pthread_join(thread, NULL);
  }
  emit(0);
}

static atomic_long spins;

static void* spin(void* unused) {
  for (;;) {
    const long n = ++spins;
    SHMTRACE_EVENT("spin:0", n);
    SHMTRACE_EVENT("spin:1", n);
    SHMTRACE_EVENT("spin:2", n);
    if (n % 8 == 0) usleep(100);
  }
  return unused;
}

static void start_spinning(int threads) {
  for (pthread_t thread; threads > 0; --threads) pthread_create(&thread, NULL, spin, NULL);
}

static void await_spins(int more) {
  for (const long goal = spins + more; spins < goal;) usleep(50);
}

static void race(int n) {
  SHMTRACE_EVENT("race:0", n);
  SHMTRACE_EVENT("race:1", n);
  SHMTRACE_EVENT("race:2", n);
  SHMTRACE_EVENT("race:3", n);
}

static void exec_self(const char* verb, int n) {
  char order[32];
  snprintf(order, sizeof order, "%s %d", verb, n);
  execl("/proc/self/exe", "puppet", order, NULL);
  abort();
}

/* Emits now, and again, with -1 - n, once standard input has ended. */
static void run_race(int n) {
  race(n);
  while (getchar() != EOF) {
  }
  race(-1 - n);
}

/* Prints the time before it starts each racer. Every other one begins with an exec. */
static void launch(int racers) {
  for (int n = 0; n < racers; ++n) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
    fflush(stdout);
    if (fork() != 0) continue;
    if (n % 2 == 0) exec_self("race", n);
    run_race(n);
    _exit(0);
  }
  while (wait(NULL) > 0) {
  }
}

static pid_t emit_in_child(int n, int with_exec) {
  const pid_t child = fork();
  if (child != 0) return waitpid(child, NULL, 0);
  if (with_exec) exec_self("emit", n);
  emit(n);
  _exit(0);
}

static pid_t obey(const char* order) {
  const size_t size = strcspn(order, " \n");
  const int n = (int)strtol(order + size, NULL, 10);
#define IS(verb) (size == strlen(verb) && strncmp(order, verb, size) == 0)
  if (IS("emit")) emit(n);
  if (IS("count")) count(n);
  if (IS("read")) read_files(n);
  if (IS("nest")) nest(n);
  if (IS("end")) SHMTRACE_END("span:pair", SHMTRACE_FIELD(level, n));
  if (IS("threads")) emit_on_threads();
  if (IS("spin")) start_spinning(n);
  if (IS("await")) await_spins(n);
  if (IS("race")) run_race(n);
  if (IS("launch")) launch(n);
  if (IS("fork") || IS("spawn")) return emit_in_child(n, IS("spawn"));
  if (IS("exec")) execl("/proc/self/exe", "puppet", NULL);
  if (IS("handover") && fork() != 0) _exit(0);
  if (IS("euid")) return (pid_t)geteuid();
  return getpid();
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) obey(argv[i]);
  if (argc > 1) return 0;
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) printf("%d\n", obey(line));
  return 0;
}
