// What the programs with instrumented functions share.
#pragma once

#include <stdio.h>
#include <stdlib.h>

// A function that every compiler shows, under its plain name.
#ifdef __cplusplus
#define TRACED extern "C" __attribute__((noinline))
#else
#define TRACED __attribute__((noinline))
#endif
#define UNTRACED __attribute__((no_instrument_function, unused)) static

// Keeps a call that does nothing from being optimised away.
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

// Says where the program is, and waits for a line from the test.
UNTRACED void pause_at(const char* place) {
  puts(place);
  fflush(stdout);
  for (int c = 0; c != '\n' && c != EOF;) c = getc(stdin);
}
