// Allocates from 1,024 different call stacks, and then from a single one for each line of input.
#include <stdio.h>
#include <stdlib.h>

static void* volatile block;

static void allocate(size_t size) {
  block = malloc(size);
  free(block);
}

// The bits of `path` choose between two call sites at each level.
// NOLINTBEGIN(misc-no-recursion, bugprone-branch-clone)
static void descend(unsigned path, int levels) {
  if (levels == 0) {
    allocate(16);
  } else if (path & 1) {
    descend(path >> 1, levels - 1);
  } else {
    descend(path >> 1, levels - 1);
  }
}
// NOLINTEND(misc-no-recursion, bugprone-branch-clone)

static void allocate_later(void) {
  for (int i = 0; i < 1000; ++i) allocate(77);
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (unsigned path = 0; path < 1024; ++path) descend(path, 10);
  puts("ready");
  for (char line[16]; fgets(line, sizeof line, stdin) != NULL; puts("done")) allocate_later();
  return 0;
}
