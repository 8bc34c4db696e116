/* Ways to spend a known time, on a CPU or asleep. */
#pragma once

#include <stdlib.h>
#include <time.h>

#define INLINED static inline __attribute__((always_inline))
/* Keeps the call before it from being a tail call. */
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

INLINED long read_clock_us(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

INLINED void spin(long ms) {
  const long end = read_clock_us(CLOCK_THREAD_CPUTIME_ID) + ms * 1000;
  while (read_clock_us(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (long i = 0; i < 100000; ++i) __asm__ volatile("" : "+r"(i));
  }
}

/* Returns how long it really took. A sleep that is interrupted ends the program. */
INLINED long nap(long us) {
  const long began = read_clock_us(CLOCK_MONOTONIC);
  const struct timespec length = {us / 1000000, us % 1000000 * 1000};
  if (nanosleep(&length, NULL) != 0) abort();
  return read_clock_us(CLOCK_MONOTONIC) - began;
}
