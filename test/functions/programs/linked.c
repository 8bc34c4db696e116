// An instrumented program that is linked with shmtrace. The argument picks what it does.
#include <pthread.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "traced.h"

TRACED void leaf(void) { KEEP(0); }
TRACED void query(void) {
  leaf();
  SHMTRACE_SCOPE("db:query");
  leaf();
  SHMTRACE_EVENT("db:row");
}
TRACED void serve(void) {
  SHMTRACE_SCOPE("app:request");
  query();
}

TRACED void nap(unsigned microseconds) { usleep(microseconds); }
TRACED void recurse(int n) {
  nap(200 * (n + 1));
  if (n > 0) recurse(n - 1);
}
TRACED void slow(void) {
  leaf();
  nap(300000);
  leaf();
}
TRACED void flood(int count) {
  for (int i = 0; i < count; ++i) leaf();
}

TRACED void inner(const char* place) {
  pause_at(place);
  leaf();
}
TRACED void outer(const char* first, const char* second) {
  inner(first);
  inner(second);
}

static pthread_barrier_t parked;
TRACED void park(void) {
  pthread_barrier_wait(&parked);
  pause();
}
TRACED void* worker(void* unused) {
  park();
  return unused;
}
TRACED void crash(void) {
  SHMTRACE_SCOPE("app:doomed");
  flood(20000);
  raise(SIGKILL);
}
static volatile int forever = 1;
TRACED void bottomless(void) {
  if (forever) bottomless();
  KEEP(0);
}

int main(int argc, char** argv) {
#define IS(name) (argc > 1 && strcmp(argv[1], name) == 0)
  if (IS("spans")) serve();
  if (IS("times")) {
    for (int i = 0; i < 40; ++i) recurse(i % 3), serve();
  }
  if (IS("slow")) serve(), slow(), serve();
  if (IS("flood")) flood(20000), serve();
  if (IS("pauses")) outer("1", "2"), outer("3", "4");
  if (IS("crash")) {
    pthread_t thread;
    pthread_barrier_init(&parked, NULL, 2);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_barrier_wait(&parked);
    crash();
  }
  if (IS("overflow")) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 17, 1 << 17});
    signal(SIGSEGV, SIG_DFL);
    bottomless();
  }
  return 0;
}
