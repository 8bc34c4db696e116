/* Emits before and after main. It is compiled once as a library, with LIBRARY set, and once as a program. */
#define _GNU_SOURCE 1
#include <shmtrace/shmtrace.h>

#include "test/process/program.h"

#ifdef LIBRARY
#define OWNER "library"
#else
#define OWNER "program"
#endif

static void note(const char* when) { SHMTRACE_EVENT("life:" OWNER, when); }

static void at_exit(void) { note("atexit"); }

__attribute__((constructor(101))) static void first(void) { note("first constructor"); }
__attribute__((destructor(101))) static void last(void) { note("last destructor"); }
__attribute__((destructor)) static void destruct(void) { note("destructor"); }
__attribute__((constructor)) static void construct(void) {
  note("constructor");
  atexit(at_exit);
}

void library_function(void);

#ifdef LIBRARY
void library_function(void) { note("main"); }
#else
static pthread_key_t key;

/* Sets the key again, so that it also runs in the rounds after the runtime's own destructor. */
static void destroy_key(void* round) {
  SIGNED_EVENT("life:key", (long)round);
  if ((long)round < 3) pthread_setspecific(key, (char*)round + 1);
}

static void* set_key(void* emit_first) {
  if (emit_first) SIGNED_EVENT("life:key", 0L);
  pthread_setspecific(key, (void*)1);
  return NULL;
}

int main(void) {
  note("main");
  library_function();
  CHECK(pthread_key_create(&key, destroy_key) == 0);
  run_thread(set_key, 1);
  run_thread(set_key, 0);
  return 0;
}
#endif
