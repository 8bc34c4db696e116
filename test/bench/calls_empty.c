/* calls_empty COUNT: calls an empty function. */

#include <stdlib.h>

__attribute__((noinline)) static void empty(void) { __asm__ volatile(""); }

int main(int argc, char** argv) {
  for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; --left) empty();
  return 0;
}
