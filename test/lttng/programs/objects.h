// What only C++ has.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER objects
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "objects.h"

#if !defined(OBJECTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define OBJECTS_H

#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(objects, seen, LTTNG_UST_TP_ARGS(const std::string&, text, Side, side),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_string(longer, (text + " and a tail on the heap").c_str())
                      lttng_ust_field_integer(Side, side, side)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
