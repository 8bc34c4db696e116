/* A static library, a shared library or a plugin, as PART says. */
#include "placed.h"

#if PART == 1
#define NAME "archive"
#define RUN archive_run
#elif PART == 2
#define NAME "library"
#define RUN library_run
#else
#define NAME "plugin"
#define RUN plugin_run
#endif

EXPORTED void RUN(void) {
  SHMTRACE_EVENT("part:" NAME);
  inlined(NAME);
}

/* Nothing calls this, so --gc-sections drops it and leaves its site behind. */
__attribute__((used)) static void dropped(int n) { SHMTRACE_EVENT("dropped:" NAME, n); }
