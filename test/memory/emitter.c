/* The markers of `locker`, which has them linked in or loads them. */
#include <semaphore.h>
#include <shmtrace/shmtrace.h>

#include "test/process/program.h"

enum { kThreads = 4, kEventsEach = 25000 };

static long emitted;

static void* emit_share(void* first) {
  SHMTRACE_STATE("locker:thread", SHMTRACE_FIELD(first, (long)first));
  for (long n = (long)first; n < (long)first + kEventsEach; ++n) SHMTRACE_EVENT("locker:event", n);
  return NULL;
}

/* Emits more than a narrow ring holds. The stacks are small, since they are locked too. */
void emit_many(void) {
  pthread_t threads[kThreads];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, (size_t)64 * 1024);
  for (int i = 0; i < kThreads; ++i, emitted += kEventsEach)
    CHECK(pthread_create(&threads[i], &small, emit_share, (void*)emitted) == 0);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
}

static sem_t emitted_by_idler;

static void* emit_and_stay(void* count) {
  for (long n = 0; n < (long)count; ++n) SHMTRACE_EVENT("locker:brief", n);
  sem_post(&emitted_by_idler);
  while (pause() != 0) continue;
  return NULL;
}

/* Starts threads that each emit that many events, and then stay. */
void start_idlers(int threads, long events) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, (size_t)32 * 1024);
  sem_init(&emitted_by_idler, 0, 0);
  for (pthread_t thread; threads-- > 0; sem_wait(&emitted_by_idler))
    CHECK(pthread_create(&thread, &small, emit_and_stay, (void*)events) == 0);
}
