// scenarios NAME [ARGUMENT]...: see main().

#include <dirent.h>
#include <errno.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

static int end(const char* how, int run) {
  prctl(PR_SET_DUMPABLE, 0);
  for (int n = 3 * run; n < 3 * run + 3; ++n) SHMTRACE_EVENT("ring:n", n);
  if (is(how, "_exit")) _exit(0);
  if (is(how, "abort")) abort();
  if (is(how, "kill")) raise(SIGKILL);
  if (is(how, "exec")) execl("/bin/true", "true", NULL);
  return is(how, "return") ? 0 : 2;
}

static int echo(void) {
  char text[64];
  while (scanf("%63s", text) == 1) SHMTRACE_EVENT("ring:echo", text);
  return 0;
}

static int busy(int64_t count) {
  for (int64_t n = 0; n < count; ++n) SHMTRACE_EVENT("ring:pair", n, SHMTRACE_FIELD(square, n * n));
  return 0;
}

static int count_entries(const char* path) {
  DIR* directory = opendir(path);
  int count = 0;
  for (const struct dirent* entry; (entry = readdir(directory)) != NULL;) count += entry->d_name[0] != '.';
  closedir(directory);
  return count;
}

static int footprint(int errno_at_start, int count) {
  int changes = errno_at_start != 0;
  for (int n = 0; n < count; ++n) {
    errno = EDOM;
    {
      SHMTRACE_SCOPE("ring:scope", n);
      changes += errno != EDOM;
      SHMTRACE_EVENT("ring:text", SHMTRACE_FIELD(text, "some text"));
      changes += errno != EDOM;
    }
    changes += errno != EDOM;
  }
  sigset_t mask;
  sigprocmask(SIG_SETMASK, NULL, &mask);
  int signals = 0;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0)
      signals += action.sa_handler != SIG_DFL || sigismember(&mask, number);
  }
  // One descriptor is the listing's own.
  printf("%d thread, %d descriptors, %d signals touched, %d changes of errno\n",
         count_entries("/proc/self/task"), count_entries("/proc/self/fd") - 1, signals, changes);
  return 0;
}

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

// Each tick is followed by an event that holds the readings on both sides of it.
static int ticks(char** gaps_in_us) {
  for (; *gaps_in_us != NULL; ++gaps_in_us) {
    const long gap = atol(*gaps_in_us);
    nanosleep(&(struct timespec){gap / 1000000, gap % 1000000 * 1000}, NULL);
    for (int i = 0; i < 100; ++i) {
      const uint64_t before = now();
      SHMTRACE_EVENT("clock:tick");
      const uint64_t after = now();
      SHMTRACE_EVENT("clock:readings", before, after);
    }
  }
  return 0;
}

static int oversized(size_t size) {
  static _Alignas(8) char data[(1 << 20) + 8];
  memset(data, 'x', size);
  const char* s = data;
  SHMTRACE_EVENT("cut:string", s);
  SHMTRACE_EVENT("cut:bytes", SHMTRACE_BYTES(s, data, size));
  SHMTRACE_EVENT("cut:array", SHMTRACE_ARRAY(s, (const uint64_t*)(const void*)data, (size + 7) / 8));
  SHMTRACE_EVENT("cut:widest", s, s, s, s, s, s, s, s, s, s, s, s, s, s, s, s);
  for (size_t i = 0; i < size; i += 3) memcpy(data + i, "\xe2\x82\xac", 3);
  data[size] = 0;
  SHMTRACE_EVENT("cut:euros", s);
  return 0;
}

static int spawn(void) {
  SHMTRACE_SCOPE("ring:scope");
  const pid_t child = vfork();
  if (child == 0) {
    SHMTRACE_EVENT("ring:in_child");
    _exit(7);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child) return 1;
  SHMTRACE_EVENT("ring:reaped", SHMTRACE_FIELD(status, WEXITSTATUS(status)));
  return 0;
}

int main(int argc, char** argv) {
  const int errno_at_start = errno;
  const char* name = argc > 1 ? argv[1] : "";
  if (is(name, "end") && argc == 4) return end(argv[2], atoi(argv[3]));
  if (is(name, "echo")) return echo();
  if (is(name, "busy") && argc == 3) return busy(atol(argv[2]));
  if (is(name, "footprint") && argc == 3) return footprint(errno_at_start, atoi(argv[2]));
  if (is(name, "ticks")) return ticks(argv + 2);
  if (is(name, "oversized") && argc == 3) return oversized(atol(argv[2]));
  if (is(name, "vfork")) return spawn();
  return 2;
}
