// A preload that counts the calls of each address, and at exit writes "ADDRESS COUNT" lines to $COUNTS. It
// passes each call on to the next library's hook, so that it and the tracer see the very same run.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSlots = 1 << 16 };
static uintptr_t addresses[kSlots];
static unsigned long counts[kSlots];

void __cyg_profile_func_enter(void* function, void* call_site) {
  static void (*next)(void*, void*);
  if (next == NULL) next = (void (*)(void*, void*))dlsym(RTLD_NEXT, "__cyg_profile_func_enter");
  size_t slot = (uintptr_t)function % kSlots;
  while (addresses[slot] != 0 && addresses[slot] != (uintptr_t)function) slot = (slot + 1) % kSlots;
  addresses[slot] = (uintptr_t)function;
  ++counts[slot];
  // Optimised, this is a jump, which leaves the stack as the function had it.
  next(function, call_site);
}

__attribute__((destructor)) static void write_counts(void) {
  FILE* out = fopen(getenv("COUNTS"), "w");
  for (size_t slot = 0; slot < kSlots; ++slot) {
    if (counts[slot] != 0) fprintf(out, "%016lx %lu\n", addresses[slot], counts[slot]);
  }
  fclose(out);
}
