/* One thread waits for a lock, while the other makes many calls inside a span. */
#include <pthread.h>
#include <shmtrace/shmtrace.h>

#include "traced.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

TRACED void leaf(void) { KEEP(0); }

TRACED void* waiter(void* unused) {
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  return unused;
}

TRACED void finished_early(void) { SHMTRACE_SCOPE("app:early"); }

TRACED void flood(void) {
  for (int i = 0; i < 10000; ++i) leaf();
}

TRACED void serve(void) {
  SHMTRACE_SCOPE("app:request", SHMTRACE_FIELD(path, "/long"));
  flood();
}

int main(void) {
  finished_early();
  pthread_t thread;
  pthread_mutex_lock(&mutex);
  pthread_create(&thread, NULL, waiter, NULL);
  pause_at("started");
  serve();
  pause_at("served");
  pthread_mutex_unlock(&mutex);
  return pthread_join(thread, NULL);
}
