/* Moves from CPU to CPU, and at each stop emits events that say where it is. Prints how many CPUs it visited.
 */
#include <pthread.h>
#include <sched.h>
#include <shmtrace/shmtrace.h>
#include <stdio.h>

static int visited;

static __attribute__((noinline)) void emit_on(int cpu, int n) {
  SHMTRACE_SCOPE("hop:span", cpu);
  SHMTRACE_EVENT("hop:number", cpu, n);
  SHMTRACE_EVENT("hop:text", cpu, SHMTRACE_FIELD(text, n % 7 == 0 ? "" : "here"));
}

static void* hop(void* allowed) {
  visited = 0;
  for (int stop = 0; stop < 6 * CPU_SETSIZE && visited < 12; ++stop) {
    const int cpu = stop % CPU_SETSIZE;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (!CPU_ISSET(cpu, (cpu_set_t*)allowed) || sched_setaffinity(0, sizeof one, &one) != 0) continue;
    for (int n = 0; n < 100; ++n) emit_on(cpu, n);
    ++visited;
  }
  return NULL;
}

int main(void) {
  cpu_set_t allowed;
  pthread_t thread;
  SHMTRACE_SCOPE("hop:all");
  sched_getaffinity(0, sizeof allowed, &allowed);
  /* The second thread takes over the first one's writer. */
  for (int i = 0; i < 2; ++i) {
    pthread_create(&thread, NULL, hop, &allowed);
    pthread_join(thread, NULL);
  }
  printf("%d\n", 2 * visited);
  return 0;
}
