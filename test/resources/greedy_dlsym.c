/* A preload whose dlsym allocates, as glibc's did before 2.34, and whose constructor does. */

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static void* kept;

void* dlsym(void* restrict handle, const char* restrict name) {
  char* copy = realloc(calloc(1, 4), strlen(name) + 1);
  if (copy == NULL) abort();
  __asm__ volatile("" : : "r"(copy) : "memory");
  free(copy);
  if (kept == NULL) kept = strdup("early");

  void* (*real)(void*, const char*) = NULL;
  *(void**)&real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
  return real(handle, name);
}

__attribute__((constructor)) void leak_in_constructor(void) {
  if (kept == NULL) return;
  kept = realloc(kept, 19);
  if (kept == NULL || strcmp(kept, "early") != 0) abort();
}
