/* Linked into the programs that function tracers run. It prints the main thread's CPU time, in nanoseconds,
 * from after the tracer has set itself up until the program's end. */

#include <stdio.h>
#include <time.h>

static double started;

static double cpu_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

__attribute__((constructor(102))) static void start(void) { started = cpu_ns(); }

__attribute__((destructor(102))) static void stop(void) { printf("cpu_ns %f\n", cpu_ns() - started); }
