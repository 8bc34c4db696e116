/* LTTng-UST's tracelog: a formatted message and its place, as an event of the marker for its level, such as
 * lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR. */
#ifndef SHMTRACE_LTTNG_TRACELOG_H
#define SHMTRACE_LTTNG_TRACELOG_H
#pragma GCC system_header

#include "tracepoint.h"

SHMTRACE_I_LTTNG_BEGIN_C
SHMTRACE_I_LTTNG_PER_MODULE struct shmtrace_lttng_point shmtrace_i_lttng_tracelog[SHMTRACE_I_LTTNG_LEVELS] = {
    {0, 0, 0, 0, 0}};
SHMTRACE_I_LTTNG_END_C

SHMTRACE_I_LTTNG_CONSTRUCTOR void shmtrace_i_lttng_add_tracelog(void) {
  shmtrace_lttng_add_messages(shmtrace_i_lttng_tracelog, 1);
}

#define SHMTRACE_I_LTTNG_TRACELOG(print, level, ...)                                       \
  do {                                                                                     \
    SHMTRACE_I_LTTNG_CHECK_LEVEL(level);                                                   \
    if (__builtin_expect(shmtrace_i_lttng_is_on(&shmtrace_i_lttng_tracelog[level]), 0))    \
      print(&shmtrace_i_lttng_tracelog[level], __LINE__, __FILE__, __func__, __VA_ARGS__); \
  } while (0)

#define lttng_ust_tracelog(level, ...) SHMTRACE_I_LTTNG_TRACELOG(shmtrace_lttng_print, level, __VA_ARGS__)
#define lttng_ust_vtracelog(level, format, arguments) \
  SHMTRACE_I_LTTNG_TRACELOG(shmtrace_lttng_vprint, level, format, arguments)

#ifdef SHMTRACE_I_LTTNG_LEGACY
#define tracelog lttng_ust_tracelog
#define vtracelog lttng_ust_vtracelog
#endif

#endif
