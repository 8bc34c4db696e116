// A library that the programs of these tests load and unload.
#include <stdlib.h>

static void* volatile kept;

// Each call frees the block of the one before, so the two functions must belong to the same allocator.
long plugin_leak(void) {
  if (kept != NULL) free(kept);
  kept = malloc(2002);
  return kept == NULL;
}

__attribute__((destructor)) static void tidy_up(void) {
  if (getenv("TIDY") != NULL) free(kept);
}
