/* Many threads or processes. Usage: crowd live|threads|processes COUNT [EVENTS OF THE MAIN THREAD] */
#include <shmtrace/shmtrace.h>

#include "test/process/program.h"

static pthread_barrier_t everyone;

static void* visit(void* n) {
  SIGNED_EVENT("crowd:hello", (long)n);
  SIGNED_EVENT("crowd:goodbye", (long)n);
  return NULL;
}

static void* stay(void* n) {
  SIGNED_EVENT("crowd:hello", (long)n);
  pthread_barrier_wait(&everyone);
  pthread_barrier_wait(&everyone);
  SIGNED_EVENT("crowd:goodbye", (long)n);
  return NULL;
}

static void live(long count, long events) {
  pthread_t* threads = calloc(count, sizeof *threads);
  pthread_barrier_init(&everyone, NULL, count + 1);
  for (long n = 0; n < count; ++n) threads[n] = start_thread(stay, n);
  pthread_barrier_wait(&everyone);
  for (long n = 0; n < events; ++n) SHMTRACE_EVENT("crowd:busy", n);
  pthread_barrier_wait(&everyone);
  for (long n = 0; n < count; ++n) pthread_join(threads[n], NULL);
  free(threads);
}

int main(int argc, char** argv) {
  CHECK(argc > 2);
  const long count = atol(argv[2]);
  if (is(argv[1], "live")) live(count, argc > 3 ? atol(argv[3]) : 0);
  for (long n = 0; n < count && is(argv[1], "threads"); ++n) run_thread(visit, n);
  for (long n = 0; n < count && is(argv[1], "processes"); ++n) {
    const pid_t child = fork();
    if (child == 0) {
      visit((void*)n);
      _exit(0);
    }
    await_success(child);
  }
  return 0;
}
