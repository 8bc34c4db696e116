/* Markers in a header that every part of the placement program includes. It is compiled as C and as C++. */
#ifndef SHMTRACE_TEST_MARKERS_PROGRAMS_PLACED_H
#define SHMTRACE_TEST_MARKERS_PROGRAMS_PLACED_H

#include <shmtrace/shmtrace.h>

#ifdef __cplusplus
/* Each file that uses these has a copy, and the linker discards all but one. */
template <class T>
__attribute__((noinline)) void in_template(T from) {
  [from] { SHMTRACE_EVENT("header:shared_copy", from); }();
}
__attribute__((noinline)) inline void shared_copy(const char* from) { in_template(from); }
#define EXPORTED extern "C" __attribute__((visibility("default")))
#else
__attribute__((noinline, unused)) static void shared_copy(const char* from) {
  SHMTRACE_EVENT("header:shared_copy", from);
}
#define EXPORTED __attribute__((visibility("default")))
#endif

static inline void inlined(const char* from) {
  SHMTRACE_SCOPE("header:inlined", from);
  shared_copy(from);
}

EXPORTED void archive_run(void);
EXPORTED void library_run(void);

#endif
