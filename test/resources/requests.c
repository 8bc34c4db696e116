/* Serves 20 requests, each of which allocates. Number 7 sleeps, and number 13 waits for a lock that another
   thread holds. For each it prints its id, and the nanoseconds that it measured just inside and just outside
   its span. */
#include <pthread.h>
#include <shmtrace/shmtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;
static void* volatile blocks[20];

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void* compact(void* unused) {
  pthread_mutex_lock(&table_lock);
  pthread_barrier_wait(&locked);
  /* glibc sets the lock's word to 2 when a thread waits for it. */
  while (__atomic_load_n(&table_lock.__data.__lock, __ATOMIC_RELAXED) != 2) usleep(100);
  usleep(30000);
  pthread_mutex_unlock(&table_lock);
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&locked, NULL, 2);
  for (int id = 0; id < 20; ++id) {
    if (id == 13) {
      pthread_create(&thread, NULL, compact, NULL);
      pthread_barrier_wait(&locked);
    }
    const long long outer = now();
    SHMTRACE_BEGIN("http:request", id);
    long long inner = now();
    blocks[id] = malloc(1000 + id);
    if (id == 7) usleep(50000);
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    inner = now() - inner;
    SHMTRACE_END("http:request");
    printf("%d %lld %lld\n", id, inner, now() - outer);
  }
  for (int id = 0; id < 20; ++id) {
    if (id != 7) free(blocks[id]);
  }
  return pthread_join(thread, NULL);
}
