// Allocates, waits for a lock and sleeps, with no marker of its own.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;
static void* volatile shelf;

static void stock(void) { shelf = malloc(12345); }

static void* visit(void* unused) {
  pthread_mutex_lock(&door);
  pthread_mutex_unlock(&door);
  return unused;
}

int main(void) {
  pthread_t visitor;
  stock();
  free(shelf);
  pthread_mutex_lock(&door);
  if (pthread_create(&visitor, NULL, visit, NULL) != 0) return 1;
  // glibc's word for "someone waits".
  do usleep(1000);
  while (__atomic_load_n(&door.__data.__lock, __ATOMIC_RELAXED) != 2);
  pthread_mutex_unlock(&door);
  return pthread_join(visitor, NULL);
}
