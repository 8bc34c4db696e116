// Calls left() and right() once for each line of input. It is built with -finstrument-functions.
#include <stdio.h>

__attribute__((noinline)) static void left(void) { __asm__ volatile(""); }

__attribute__((noinline)) static void right(void) { __asm__ volatile("nop"); }

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  for (char line[16]; fgets(line, sizeof line, stdin) != NULL; puts("done")) {
    left();
    right();
  }
  return 0;
}
