/* LTTng-UST's tracef: a formatted message, as an event of the marker lttng_ust_tracef:event. */
#ifndef SHMTRACE_LTTNG_TRACEF_H
#define SHMTRACE_LTTNG_TRACEF_H
#pragma GCC system_header

#include "tracepoint.h"

SHMTRACE_I_LTTNG_BEGIN_C
SHMTRACE_I_LTTNG_PER_MODULE struct shmtrace_lttng_point shmtrace_i_lttng_tracef = {0, 0, 0, 0, 0};
SHMTRACE_I_LTTNG_END_C

SHMTRACE_I_LTTNG_CONSTRUCTOR void shmtrace_i_lttng_add_tracef(void) {
  shmtrace_lttng_add_messages(&shmtrace_i_lttng_tracef, 0);
}

#define SHMTRACE_I_LTTNG_TRACEF(print, ...)                                    \
  do {                                                                         \
    if (__builtin_expect(shmtrace_i_lttng_is_on(&shmtrace_i_lttng_tracef), 0)) \
      print(&shmtrace_i_lttng_tracef, 0, "", "", __VA_ARGS__);                 \
  } while (0)

#define lttng_ust_tracef(...) SHMTRACE_I_LTTNG_TRACEF(shmtrace_lttng_print, __VA_ARGS__)
#define lttng_ust_vtracef(format, arguments) SHMTRACE_I_LTTNG_TRACEF(shmtrace_lttng_vprint, format, arguments)

#ifdef SHMTRACE_I_LTTNG_LEGACY
#define tracef lttng_ust_tracef
#define vtracef lttng_ust_vtracef
#endif

#endif
