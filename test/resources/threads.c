/* threads locks|kinds|deadlock|sched|obey: known waits and sleeps. */

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <shmtrace/shmtrace.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define CHECK(condition) \
  if (!(condition)) abort()

pthread_mutex_t hot_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t cold_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
struct {
  long padding[8];
  pthread_mutex_t lock;
  pthread_cond_t ready;
  int is_ready;
} queue = {{0}, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

static long now_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

static _Atomic int waiter;

/* Until the thread that is about to wait is asleep. */
static void await_waiter(void) {
  for (char state = 0; state != 'S'; sched_yield()) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", waiter);
    FILE* file = fopen(path, "r");
    if (file == NULL) continue;
    CHECK(fscanf(file, "%*d %*s %c", &state) == 1);
    fclose(file);
  }
  waiter = 0;
}

static void about_to_wait(void) {
  pthread_setname_np(pthread_self(), "waiter");
  waiter = gettid();
}

KEPT void* want_mutex(void* lock) {
  about_to_wait();
  CHECK(pthread_mutex_lock(lock) == 0 && pthread_mutex_unlock(lock) == 0);
  return NULL;
}

KEPT void* want_to_read(void* lock) {
  about_to_wait();
  CHECK(pthread_rwlock_rdlock(lock) == 0 && pthread_rwlock_unlock(lock) == 0);
  return NULL;
}

KEPT void* want_work(void* unused) {
  pthread_mutex_lock(&queue.lock);
  about_to_wait();
  while (!queue.is_ready) pthread_cond_wait(&queue.ready, &queue.lock);
  pthread_mutex_unlock(&queue.lock);
  return unused;
}

static pthread_t make_wait(void* (*want)(void*), void* lock, useconds_t microseconds) {
  pthread_t thread;
  pthread_create(&thread, NULL, want, lock);
  await_waiter();
  usleep(microseconds);
  return thread;
}

KEPT void hog(pthread_mutex_t* lock, useconds_t microseconds) {
  pthread_mutex_lock(lock);
  const pthread_t thread = make_wait(want_mutex, lock, microseconds);
  pthread_mutex_unlock(lock);
  pthread_join(thread, NULL);
}

KEPT void locks(void) {
  const long began = now_ns(CLOCK_MONOTONIC);
  for (int i = 0; i < 1000; ++i)
    CHECK(pthread_mutex_lock(&cold_lock) == 0 && pthread_mutex_unlock(&cold_lock) == 0);
  hog(&queue.lock, 0);
  pthread_mutex_t unnamed = PTHREAD_MUTEX_INITIALIZER;
  hog(&unnamed, 0);
  pthread_rwlock_wrlock(&table_lock);
  pthread_t thread = make_wait(want_to_read, &table_lock, 0);
  pthread_rwlock_unlock(&table_lock);
  pthread_join(thread, NULL);
  /* However slow the machine, the hot lock is waited for longer than all of these. */
  const useconds_t others = (useconds_t)((now_ns(CLOCK_MONOTONIC) - began) / 1000);

  thread = make_wait(want_work, NULL, 0);
  for (int i = 0; i < 3; ++i) hog(&hot_lock, others + 5000);
  queue.is_ready = 1;
  pthread_cond_signal(&queue.ready);
  pthread_join(thread, NULL);
}

static void* die_holding(void* lock) {
  pthread_mutex_lock(lock);
  return NULL;
}

static void* wait_for_ever(void* unused) {
  queue.is_ready = 0;
  return want_work(unused);
}

/* Prints what each odd call returns. */
static void kinds(void) {
  const struct timespec past = {1, 0};
  const struct timespec bad = {0, -1};
  for (int type = 0; type < 4; ++type) {
    const int types[] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_RECURSIVE,
                         PTHREAD_MUTEX_NORMAL};
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, types[type]);
    if (type == 3) pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_t lock;
    pthread_mutex_init(&lock, &attributes);
    pthread_t thread;
    if (type == 3)
      CHECK(pthread_create(&thread, NULL, die_holding, &lock) == 0 && pthread_join(thread, NULL) == 0);
    errno = 1234;
    printf("%d", pthread_mutex_clocklock(&lock, CLOCK_BOOTTIME, &past));
    printf(" %d", pthread_mutex_lock(&lock));
    printf(" %d", pthread_mutex_trylock(&lock));
    printf(" %d", pthread_mutex_timedlock(&lock, &past));
    printf(" %d", pthread_cond_timedwait(&queue.ready, &lock, &bad));
    for (int i = 0; i < (type == 2 ? 4 : 1); ++i) printf(" %d", pthread_mutex_unlock(&lock));
    printf(" %d", pthread_mutex_timedlock(&lock, &past));
    printf(" %d", pthread_mutex_unlock(&lock));
    printf(" %d\n", errno);
  }
  printf("%d", pthread_rwlock_timedrdlock(&table_lock, &bad));
  printf(" %d", pthread_rwlock_wrlock(&table_lock));
  printf(" %d", pthread_rwlock_rdlock(&table_lock));
  printf(" %d", pthread_rwlock_trywrlock(&table_lock));
  printf(" %d\n", pthread_rwlock_unlock(&table_lock));
  const pthread_t thread = make_wait(wait_for_ever, NULL, 0);
  void* result = NULL;
  CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static void spin(long ns) {
  for (const long until = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns; now_ns(CLOCK_THREAD_CPUTIME_ID) < until;) {
  }
}

static void* compete(void* unused) {
  SHMTRACE_SCOPE("t:compete");
  spin(30000000);
  return unused;
}

static void schedule(void) {
  {
    SHMTRACE_SCOPE("t:spin");
    spin(20000000);
  }
  for (int i = 0; i < 4; ++i) {
    SHMTRACE_SCOPE("t:nap");
    usleep(5000);
  }
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  pthread_t thread;
  pthread_create(&thread, NULL, compete, NULL);
  compete(NULL);
  pthread_join(thread, NULL);
}

KEPT void* take(size_t size) {
  void* block = malloc(size);
  __asm__ volatile("" : : "r"(block) : "memory");
  return block;
}

/* A number allocates that much, "free" frees it, and each line also locks and naps. */
static void obey(void) {
  static void* block;
  for (char line[32]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin) != NULL;) {
    if (line[0] == 'f') {
      free(block);
    } else {
      block = take(strtoul(line, NULL, 10));
    }
    CHECK(pthread_mutex_lock(&cold_lock) == 0 && pthread_mutex_unlock(&cold_lock) == 0);
    usleep(100);
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "locks") == 0) locks();
  if (strcmp(argv[1], "kinds") == 0) kinds();
  if (strcmp(argv[1], "sched") == 0) schedule();
  if (strcmp(argv[1], "obey") == 0) obey();
  if (strcmp(argv[1], "deadlock") == 0) {
    pthread_mutex_lock(&hot_lock);
    make_wait(want_mutex, &hot_lock, 1000);
  }
  fflush(stdout);
  _exit(0);
}
