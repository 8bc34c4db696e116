/* The spelling of LTTng-UST 2.12 and earlier. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER legacy
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "./legacy.h"

#if !defined(LEGACY_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define LEGACY_H

#include <lttng/tracepoint.h>

/* clang-format off */
TRACEPOINT_ENUM(legacy, size,
  TP_ENUM_VALUES(ctf_enum_value("none", 0) ctf_enum_range("few", 1, 9) ctf_enum_auto("ten")))

TRACEPOINT_EVENT(legacy, scalars, TP_ARGS(int, n, const char*, text),
  TP_FIELDS(
    ctf_integer(int, n, n) ctf_integer_hex(unsigned, hex, n) ctf_integer_network(int, net, n)
    ctf_integer_network_hex(short, net_hex, n) ctf_float(double, x, n / 4.0) ctf_string(text, text)
    ctf_enum(legacy, size, unsigned, size, n) ctf_integer_nowrite(int, a, n) ctf_float_nowrite(float, b, n)
    ctf_string_nowrite(c, text) ctf_enum_nowrite(legacy, size, int, d, n)))
TRACEPOINT_LOGLEVEL(legacy, scalars, TRACE_ERR)

TRACEPOINT_EVENT_CLASS(legacy, lists, TP_ARGS(const int16_t*, v, const char*, text),
  TP_FIELDS(
    ctf_array(int16_t, a, v, 2) ctf_array_hex(int16_t, b, v, 2) ctf_array_network(int16_t, c, v, 2)
    ctf_array_network_hex(int16_t, d, v, 2) ctf_array_text(char, e, text, 2)
    ctf_sequence(int16_t, f, v, size_t, 2) ctf_sequence_hex(int16_t, g, v, size_t, 2)
    ctf_sequence_network(int16_t, h, v, size_t, 2) ctf_sequence_network_hex(int16_t, i, v, size_t, 2)
    ctf_sequence_text(char, j, text, size_t, 2) ctf_array_nowrite(int16_t, k, v, 2)
    ctf_array_text_nowrite(char, l, text, 2) ctf_sequence_nowrite(int16_t, m, v, size_t, 2)
    ctf_sequence_text_nowrite(char, n, text, size_t, 2)))
TRACEPOINT_EVENT_INSTANCE(legacy, lists, listed, TP_ARGS(const int16_t*, v, const char*, text))

TRACEPOINT_EVENT(legacy, nothing, TP_ARGS(), TP_FIELDS())
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
