// Calls, a span and a counter, in two threads.
#include <pthread.h>
#include <shmtrace/shmtrace.h>

static volatile unsigned sum;

static void sand(int strokes) {
  for (int i = 0; i < strokes; ++i) sum += i;
}

static void build_chair(int legs) {
  SHMTRACE_SCOPE("shop:chair", legs);
  for (int i = 0; i < legs; ++i) sand(100000);
  SHMTRACE_COUNTER("shop:legs", legs);
}

static void* paint(void* unused) {
  pthread_setname_np(pthread_self(), "painter");
  sand(200000);
  return unused;
}

int main(void) {
  pthread_t painter;
  build_chair(4);
  if (pthread_create(&painter, NULL, paint, NULL) != 0) return 1;
  return pthread_join(painter, NULL);
}
