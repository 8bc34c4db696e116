/* Ends a provider's header. In the file that creates the probes, it reads that header again to do so. */
#pragma GCC system_header

#ifndef SHMTRACE_I_LTTNG_CREATING
#include "tracepoint.h"

/* If providers in both spellings are in one file, the name that an earlier one left behind is dropped. */
#if defined(LTTNG_UST_TRACEPOINT_INCLUDE) && defined(TRACEPOINT_INCLUDE) && defined(SHMTRACE_I_LTTNG_LEGACY)
#ifdef SHMTRACE_I_LTTNG_LAST_WAS_MODERN
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#else
#undef TRACEPOINT_INCLUDE
#endif
#endif
#undef SHMTRACE_I_LTTNG_LAST_WAS_MODERN
#ifdef LTTNG_UST_TRACEPOINT_INCLUDE
#define SHMTRACE_I_LTTNG_LAST_WAS_MODERN
#endif

#if defined(LTTNG_UST_TRACEPOINT_CREATE_PROBES) || \
    (defined(SHMTRACE_I_LTTNG_LEGACY) && defined(TRACEPOINT_CREATE_PROBES))
/* The file with the probes has come to rely on getting these from here. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "detail/fields.h"
#include "detail/link_runtime.h"
#include "detail/probe.h"

/* What the header keeps for the probes' file alone must not be defined twice. */
#pragma push_macro("LTTNG_UST_TRACEPOINT_CREATE_PROBES")
#pragma push_macro("TRACEPOINT_CREATE_PROBES")
#undef LTTNG_UST_TRACEPOINT_CREATE_PROBES
#undef TRACEPOINT_CREATE_PROBES
#define SHMTRACE_I_LTTNG_CREATING
#define LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ
#define TRACEPOINT_HEADER_MULTI_READ
#undef SHMTRACE_I_LTTNG_PASS
#define SHMTRACE_I_LTTNG_PASS SHMTRACE_I_LTTNG_CREATE

#if defined(LTTNG_UST_TRACEPOINT_INCLUDE)
#include LTTNG_UST_TRACEPOINT_INCLUDE
#elif defined(TRACEPOINT_INCLUDE)
#include TRACEPOINT_INCLUDE
#elif defined(TRACEPOINT_INCLUDE_FILE)
#include SHMTRACE_I_LTTNG_TEXT(TRACEPOINT_INCLUDE_FILE)
#else
#error "shmtrace: a provider's header must define LTTNG_UST_TRACEPOINT_INCLUDE as its own name"
#endif

#undef SHMTRACE_I_LTTNG_PASS
#define SHMTRACE_I_LTTNG_PASS SHMTRACE_I_LTTNG_DECLARE
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#undef TRACEPOINT_INCLUDE
#undef TRACEPOINT_INCLUDE_FILE
#undef TRACEPOINT_HEADER_MULTI_READ
#undef LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ
#undef SHMTRACE_I_LTTNG_CREATING
#pragma pop_macro("TRACEPOINT_CREATE_PROBES")
#pragma pop_macro("LTTNG_UST_TRACEPOINT_CREATE_PROBES")
#endif

#endif
