#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER limits
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "./edges.h"

#if !defined(EDGES_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define EDGES_H

#include <lttng/tracepoint.h>

#ifndef EXTRA
#define EXTRA
#endif

/* clang-format off */
TRACEPOINT_ENUM(limits, odd,
  TP_ENUM_VALUES(
    ctf_enum_value("\" }; */ \\ \n\x1b[2J, %41", 1) ctf_enum_value("", 2) ctf_enum_range("backwards", 9, 3)
    ctf_enum_range("all below", INT64_MIN, -1) ctf_enum_range("above", 200, INT64_MAX)))
TRACEPOINT_EVENT(limits, labels, TP_ARGS(int64_t, n),
  TP_FIELDS(ctf_enum(limits, odd, uint8_t, small, n) ctf_enum(limits, odd, int64_t, large, n) EXTRA))

TRACEPOINT_EVENT(limits, sizes, TP_ARGS(const int*, items, int, count),
  TP_FIELDS(ctf_array(int, pair, items, 2) ctf_array(int, none, items, 0)
            ctf_sequence(int, list, items, int, count) ctf_integer(int, pair, count)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
