// The program behind the release's stored traces: `sample SCENE...` plays the scenes in turn.
#define _GNU_SOURCE 1
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static bool is_filled;
static sem_t started;

static pthread_t start_thread(void* (*body)(void*)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, NULL) != 0) exit(3);
  sem_wait(&started);
  return thread;
}

static void awkward_values(void) {
  static char endless[70000];
  memset(endless, 'y', sizeof endless - 1);
  SHMTRACE_EVENT("sample:cut", SHMTRACE_FIELD(text, (const char*)endless));
  SHMTRACE_EVENT("sample:floats", SHMTRACE_FIELD(nan, (double)NAN), SHMTRACE_FIELD(low, -INFINITY),
                 SHMTRACE_FIELD(third, 1.0 / 3));
  SHMTRACE_EVENT("sample:text", SHMTRACE_FIELD(text, "\"a,b\" <c&d>\\\n\x1b[0m\xff"));
  SHMTRACE_END("sample:never_begun");
}

static void query(int row) {
  SHMTRACE_BEGIN("sample:query", SHMTRACE_FIELD(table, row % 2 ? "users" : "orders"));
  usleep(100 * (row % 5));
  SHMTRACE_END("sample:query", SHMTRACE_FIELD(status, row % 3 ? 200 : 500));
}

static void request(int id) {
  SHMTRACE_SCOPE("sample:request", id);
  SHMTRACE_COUNTER("sample:depth", id % 4);
  query(id);
  SHMTRACE_PRINTF("sample:log", "request %03d took %.2f s", id, SHMTRACE_FIELD(seconds, id / 8.0));
}

static void requests(int count) {
  SHMTRACE_STATE("sample:config", SHMTRACE_FIELD(key, 1), count);
  for (int id = 0; id < count; ++id) request(id);
}

static void* worker(void* unused) {
  pthread_setname_np(pthread_self(), "worker");
  sem_post(&started);
  requests(3);
  return unused;
}

// A thread, and a fork child that executes this program again.
static void family(char* self) {
  const pthread_t thread = start_thread(worker);
  requests(4);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    requests(1);
    execl(self, self, "few", (char*)NULL);
    _exit(3);
  }
  wait(NULL);
}

static void* keep(size_t size) { return malloc(size); }

static void allocate(void) {
  for (size_t size = 100; size <= 300; size += 100) keep(size);
  free(realloc(calloc(4, 25), 5000));
  free(aligned_alloc(64, 640));
}

static void* contender(void* unused) {
  pthread_setname_np(pthread_self(), "contender");
  sem_post(&started);
  pthread_rwlock_rdlock(&index_lock);
  pthread_rwlock_unlock(&index_lock);
  pthread_mutex_lock(&table_lock);
  is_filled = true;
  usleep(2000);
  pthread_cond_signal(&filled);
  pthread_mutex_unlock(&table_lock);
  return unused;
}

static void contend(void) {
  pthread_mutex_lock(&table_lock);
  pthread_rwlock_wrlock(&index_lock);
  const pthread_t thread = start_thread(contender);
  usleep(30000);
  pthread_rwlock_unlock(&index_lock);
  usleep(30000);
  while (!is_filled) pthread_cond_wait(&filled, &table_lock);
  pthread_mutex_unlock(&table_lock);
  pthread_join(thread, NULL);
}

// Overflows a small ring while the parent, which is `record`, is stopped.
static void flood(void) {
  SHMTRACE_SCOPE("sample:flood");
  kill(getppid(), SIGSTOP);
  for (int n = 0; n < 1000; ++n)
    SHMTRACE_EVENT("sample:n", n, SHMTRACE_FIELD(text, "sixty-four bytes with the header and the number"));
  kill(getppid(), SIGCONT);
  usleep(300000);
  requests(2);
}

// Spreads requests over several of the collector's rounds, and so over several chunks.
static void linger(void) {
  SHMTRACE_SCOPE("sample:linger");
  for (int round = 0; round < 4; ++round) {
    requests(2);
    usleep(250000);
  }
}

static void die(void) {
  SHMTRACE_SCOPE("sample:dying", SHMTRACE_FIELD(reason, "asked to"));
  raise(SIGKILL);
}

int main(int argc, char** argv) {
  sem_init(&started, 0, 0);
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "awkward") == 0) awkward_values();
    if (strcmp(argv[i], "few") == 0) requests(2);
    if (strcmp(argv[i], "family") == 0) family(argv[0]);
    if (strcmp(argv[i], "allocate") == 0) allocate();
    if (strcmp(argv[i], "contend") == 0) contend();
    if (strcmp(argv[i], "flood") == 0) flood();
    if (strcmp(argv[i], "linger") == 0) linger();
    if (strcmp(argv[i], "die") == 0) die();
  }
  return 0;
}
