/* A tracepoint whose field fires it again, and one with a long text beside a field that only filters see. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER nested
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "nested.h"

#if !defined(NESTED_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define NESTED_H

#include <lttng/tracepoint.h>
#include <lttng/ust-version.h>

/* Later headers refuse a signed length. */
#if LTTNG_UST_PATCHLEVEL_VERSION <= 5
#define LENGTH_TYPE int
#define NO_LENGTH (-1)
#else
#define LENGTH_TYPE unsigned
#define NO_LENGTH 0
#endif

/* clang-format off */
TRACEPOINT_EVENT(nested, level, TP_ARGS(int, depth, const char*, name),
  TP_FIELDS(ctf_string(before, name) ctf_integer(int, depth, descend(depth)) ctf_string(after, name)))
TRACEPOINT_EVENT(nested, text, TP_ARGS(const char*, text, LENGTH_TYPE, size),
  TP_FIELDS(ctf_sequence_text_nowrite(char, head, text, LENGTH_TYPE, 2) ctf_integer_nowrite(int, size, size)
            ctf_sequence_text(char, text, text, LENGTH_TYPE, size) ctf_sequence(char, bytes, text, LENGTH_TYPE, size)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
