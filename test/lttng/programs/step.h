#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER puppet
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "step.h"

#if !defined(STEP_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define STEP_H

#include <lttng/tracepoint.h>

#ifndef NUMBER
#define NUMBER int
#endif
#ifndef FIELD
#define FIELD n
#endif
#ifndef FIELD_TYPE
#define FIELD_TYPE int
#endif
#ifndef STEP_VALUE
#define STEP_VALUE(n) n
#endif
#define STEP_FIELD(name) ctf_integer(FIELD_TYPE, name, STEP_VALUE(n))

/* clang-format off */
TRACEPOINT_EVENT_CLASS(puppet, steps, TP_ARGS(NUMBER, n, bool, unused), TP_FIELDS(STEP_FIELD(FIELD)))
TRACEPOINT_EVENT_INSTANCE(puppet, steps, step, TP_ARGS(NUMBER, n, bool, unused))
TRACEPOINT_LOGLEVEL(puppet, step, TRACE_INFO)
TRACEPOINT_EVENT_INSTANCE(puppet, steps, alarm, TP_ARGS(NUMBER, n, bool, unused))
TRACEPOINT_LOGLEVEL(puppet, alarm, TRACE_ALERT)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
