/* twin:same takes a text or a number. The others' fields say when they are evaluated. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER twin
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "twin.h"

#if !defined(TWIN_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define TWIN_H

#include <lttng/tracepoint.h>

/* clang-format off */
TRACEPOINT_ENUM(twin, answer, TP_ENUM_VALUES(ctf_enum_value("yes", 1)))
#ifdef TEXT
TRACEPOINT_EVENT(twin, same, TP_ARGS(const char*, value), TP_FIELDS(ctf_string(value, value)))
#else
TRACEPOINT_EVENT(twin, same, TP_ARGS(int, value), TP_FIELDS(ctf_integer(int, value, value)))
#endif

TRACEPOINT_EVENT(twin, packed, TP_ARGS(int, n),
  TP_FIELDS(ctf_enum(twin, answer, int, n, n) ctf_integer_nowrite(int, unwritten, puts("packed") >= 0)))
TRACEPOINT_EVENT(twin, listed, TP_ARGS(const char*, text),
  TP_FIELDS(ctf_string(text, (puts("written"), text))
            ctf_integer_nowrite(int, unwritten, puts("listed") >= 0)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
