// LTTng-UST reads this file several times over, so it cannot be `#pragma once`.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "test/bench/lttng_provider.h"

#if !defined(BENCH_LTTNG_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_PROVIDER_H

#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(bench, event, LTTNG_UST_TP_ARGS(int32_t, a, int32_t, b),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int32_t, a, a) lttng_ust_field_integer(int32_t, b, b)))
LTTNG_UST_TRACEPOINT_EVENT(bench, off, LTTNG_UST_TP_ARGS(int32_t, a, int32_t, b),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int32_t, a, a) lttng_ust_field_integer(int32_t, b, b)))
LTTNG_UST_TRACEPOINT_EVENT(bench, begin, LTTNG_UST_TP_ARGS(int32_t, a),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int32_t, a, a)))
LTTNG_UST_TRACEPOINT_EVENT(bench, end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(bench, string, LTTNG_UST_TP_ARGS(const char*, text),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_string(text, text)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
