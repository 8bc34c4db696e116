// Functions that gcc or clang clone, split or dispatch. Each leaks a block of its own size.
#include <stdio.h>
#include <stdlib.h>

void* volatile kept;

__attribute__((noinline)) static void cloned(int size, int unused) {
  (void)unused;
  kept = malloc(size);
}

__attribute__((cold, noinline)) static void complain(void) { fflush(stderr); }

__attribute__((noinline)) void split(int count) {
  if (count > 0) {
    complain();
    kept = malloc(102);
  }
  kept = NULL;
}

#ifdef __x86_64__
__attribute__((target_clones("avx2", "sse4.2", "default")))
#endif
int dispatched(int size) {
  kept = malloc(size);
  return 0;
}

int main(int argc, char** argv) {
  (void)argv;
  cloned(101, argc);
  split(argc);
  return dispatched(103);
}
