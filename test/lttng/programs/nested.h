/* A tracepoint whose field fires it again, and one with a long text beside a field that only filters see. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER nested
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "nested.h"

#if !defined(NESTED_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define NESTED_H

#include <lttng/tracepoint.h>

/* clang-format off */
TRACEPOINT_EVENT(nested, level, TP_ARGS(int, depth, const char*, name),
  TP_FIELDS(ctf_string(before, name) ctf_integer(int, depth, descend(depth)) ctf_string(after, name)))
TRACEPOINT_EVENT(nested, text, TP_ARGS(const char*, text, unsigned, size),
  TP_FIELDS(ctf_sequence_text_nowrite(char, head, text, unsigned, 2) ctf_integer_nowrite(int, size, size)
            ctf_sequence_text(char, text, text, unsigned, size) ctf_sequence(char, bytes, text, unsigned, size)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
