/* LTTng-UST 2.13's tracepoint interface, made of shmtrace markers. For C99 and C++11 or later, with gcc or
 * clang. docs/lttng.md is the reference.
 *
 * A provider's header is read once to declare its tracepoints (detail/declare.h). In the file that creates
 * the probes, <lttng/tracepoint-event.h> reads it once more (detail/probe.h). Only there are the fields'
 * expressions compiled, since they may use what no other file can see. */
#pragma GCC system_header

#ifndef SHMTRACE_LTTNG_TRACEPOINT_H
#define SHMTRACE_LTTNG_TRACEPOINT_H

/* Programs have come to rely on getting these from here. */
#include <assert.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#if __has_include(<urcu/compiler.h>) && __has_include(<urcu/system.h>)
#include <urcu/compiler.h>
#include <urcu/system.h>
#endif

#include "detail/declare.h"
#include "ust-version.h"

#ifndef LTTNG_UST_COMPAT_API_VERSION
#define LTTNG_UST_COMPAT_API_VERSION 0
#endif

enum {
  LTTNG_UST_TRACEPOINT_LOGLEVEL_EMERG,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_ALERT,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_SYSTEM,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROGRAM,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROCESS,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_MODULE,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_FUNCTION,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_LINE,
  LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG
};

/* What a provider's header is made of. */

#define LTTNG_UST_TP_ARGS(...) __VA_ARGS__
#define LTTNG_UST_TP_FIELDS(...) __VA_ARGS__
#define LTTNG_UST_TP_ENUM_VALUES(...) __VA_ARGS__

#define LTTNG_UST_TRACEPOINT_EVENT(provider, name, arguments, fields) \
  SHMTRACE_I_LTTNG_IN_PASS(_CLASS)                                    \
  (provider, name, (arguments), fields)                               \
      SHMTRACE_I_LTTNG_IN_PASS(_INSTANCE)(provider, name, provider, name, (arguments))
#define LTTNG_UST_TRACEPOINT_EVENT_CLASS(provider, name, arguments, fields) \
  SHMTRACE_I_LTTNG_IN_PASS(_CLASS)(provider, name, (arguments), fields)
#define LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(class_provider, class_name, provider, name, arguments) \
  SHMTRACE_I_LTTNG_IN_PASS(_INSTANCE)(class_provider, class_name, provider, name, (arguments))
#define LTTNG_UST_TRACEPOINT_ENUM(provider, name, values) \
  SHMTRACE_I_LTTNG_IN_PASS(_ENUM)(provider, name, values)
#define LTTNG_UST_TRACEPOINT_LOGLEVEL(provider, name, level) \
  SHMTRACE_I_LTTNG_IN_PASS(_LEVEL)(provider, name, level)
#define LTTNG_UST_TRACEPOINT_MODEL_EMF_URI(provider, name, uri) \
  SHMTRACE_I_LTTNG_IN_PASS(_URI)(provider, name, uri)

/* What a program calls. */

#define lttng_ust_tracepoint_enabled(provider, name) \
  __builtin_expect(shmtrace_i_lttng_is_on(&SHMTRACE_I_LTTNG_NAME(point, provider, name)), 0)
#define lttng_ust_do_tracepoint(provider, name, ...) SHMTRACE_I_LTTNG_NAME(call, provider, name)(__VA_ARGS__)
#define lttng_ust_tracepoint(provider, name, ...)               \
  do {                                                          \
    if (lttng_ust_tracepoint_enabled(provider, name))           \
      SHMTRACE_I_LTTNG_NAME(fire, provider, name)(__VA_ARGS__); \
  } while (0)

/* The spelling of LTTng-UST 2.12 and earlier. */
#if LTTNG_UST_COMPAT_API_VERSION == 0
#define SHMTRACE_I_LTTNG_LEGACY

#define TRACE_EMERG LTTNG_UST_TRACEPOINT_LOGLEVEL_EMERG
#define TRACE_ALERT LTTNG_UST_TRACEPOINT_LOGLEVEL_ALERT
#define TRACE_CRIT LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT
#define TRACE_ERR LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR
#define TRACE_WARNING LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING
#define TRACE_NOTICE LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE
#define TRACE_INFO LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO
#define TRACE_DEBUG_SYSTEM LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_SYSTEM
#define TRACE_DEBUG_PROGRAM LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROGRAM
#define TRACE_DEBUG_PROCESS LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROCESS
#define TRACE_DEBUG_MODULE LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_MODULE
#define TRACE_DEBUG_UNIT LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT
#define TRACE_DEBUG_FUNCTION LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_FUNCTION
#define TRACE_DEBUG_LINE LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_LINE
#define TRACE_DEBUG LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG

#define TP_ARGS LTTNG_UST_TP_ARGS
#define TP_FIELDS LTTNG_UST_TP_FIELDS
#define TP_ENUM_VALUES LTTNG_UST_TP_ENUM_VALUES
#define TRACEPOINT_EVENT LTTNG_UST_TRACEPOINT_EVENT
#define TRACEPOINT_EVENT_CLASS LTTNG_UST_TRACEPOINT_EVENT_CLASS
#define TRACEPOINT_EVENT_INSTANCE(provider, class_name, name, arguments) \
  SHMTRACE_I_LTTNG_IN_PASS(_INSTANCE)(provider, class_name, provider, name, (arguments))
#define TRACEPOINT_ENUM LTTNG_UST_TRACEPOINT_ENUM
#define TRACEPOINT_LOGLEVEL LTTNG_UST_TRACEPOINT_LOGLEVEL
#define TRACEPOINT_MODEL_EMF_URI LTTNG_UST_TRACEPOINT_MODEL_EMF_URI

#define tracepoint lttng_ust_tracepoint
#define tracepoint_enabled lttng_ust_tracepoint_enabled
#define do_tracepoint lttng_ust_do_tracepoint
#endif

#endif

/* The rest is asked at each inclusion, since a file may define these between two providers. */
#undef SHMTRACE_I_LTTNG_POINT_SCOPE
#ifdef LTTNG_UST_TRACEPOINT_HIDDEN_DEFINITION
#define SHMTRACE_I_LTTNG_POINT_SCOPE SHMTRACE_I_LTTNG_HIDDEN
#else
#define SHMTRACE_I_LTTNG_POINT_SCOPE SHMTRACE_I_LTTNG_SHARED
#endif

#undef SHMTRACE_I_LTTNG_PROVIDER_SCOPE
#ifdef LTTNG_UST_TRACEPOINT_PROVIDER_HIDDEN_DEFINITION
#define SHMTRACE_I_LTTNG_PROVIDER_SCOPE SHMTRACE_I_LTTNG_HIDDEN
#else
#define SHMTRACE_I_LTTNG_PROVIDER_SCOPE SHMTRACE_I_LTTNG_SHARED
#endif

/* Once a file defines tracepoints it goes on doing so, which is harmless: the definitions are weak. */
#if defined(LTTNG_UST_TRACEPOINT_DEFINE) || (defined(SHMTRACE_I_LTTNG_LEGACY) && defined(TRACEPOINT_DEFINE))
#undef SHMTRACE_I_LTTNG_DEFINITION
#if defined(LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE) || \
    (defined(SHMTRACE_I_LTTNG_LEGACY) && defined(TRACEPOINT_PROBE_DYNAMIC_LINKAGE))
#define SHMTRACE_I_LTTNG_DEFINITION SHMTRACE_I_LTTNG_DYNAMIC_POINT
#include "detail/load_runtime.h"
#else
#define SHMTRACE_I_LTTNG_DEFINITION SHMTRACE_I_LTTNG_LINKED_POINT
#include "detail/link_runtime.h"
#endif
#endif
