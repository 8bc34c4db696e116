/* Every field macro, in the spelling of LTTng-UST 2.13. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER modern
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "./modern.h"

#if !defined(MODERN_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define MODERN_H

#include <lttng/tracepoint.h>

#ifndef MODERN_TYPES
#define MODERN_TYPES
struct Secret; /* Only the file with the probes knows it. */
enum Colour { RED, GREEN = 7 };
#define RENAMED other_name
#define FOUR(x, n)                                                                     \
  lttng_ust_field_integer(uint8_t, x##0, n) lttng_ust_field_integer(int64_t, x##1, -n) \
      lttng_ust_field_string(x##2, #x) lttng_ust_field_float(double, x##3, n / 2.0)
#endif

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(modern, nothing, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())

LTTNG_UST_TRACEPOINT_EVENT(LTTNG_UST_TRACEPOINT_PROVIDER, constant, LTTNG_UST_TP_ARGS(void),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, RENAMED, 42)))
LTTNG_UST_TRACEPOINT_MODEL_EMF_URI(modern, constant, "urn:example:constant")

LTTNG_UST_TRACEPOINT_EVENT(modern, integers, LTTNG_UST_TP_ARGS(long, n),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(int8_t, i8, n) lttng_ust_field_integer(uint8_t, u8, n)
    lttng_ust_field_integer(short, i16, n) lttng_ust_field_integer(uint16_t, u16, n)
    lttng_ust_field_integer(int, i32, n) lttng_ust_field_integer(unsigned, u32, n)
    lttng_ust_field_integer(int64_t, i64, n) lttng_ust_field_integer(size_t, u64, n)
    lttng_ust_field_integer(char, event, 'a') lttng_ust_field_integer(bool, _flag, n != 0)
    lttng_ust_field_integer_hex(int16_t, hex, n) lttng_ust_field_integer_hex(const void*, at, (void*)n)))
LTTNG_UST_TRACEPOINT_LOGLEVEL(modern, integers, LTTNG_UST_TRACEPOINT_LOGLEVEL_EMERG)

/* These may also come before their event. */
LTTNG_UST_TRACEPOINT_LOGLEVEL(modern, words, LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING)
LTTNG_UST_TRACEPOINT_MODEL_EMF_URI(modern, words, "urn:example:words")
LTTNG_UST_TRACEPOINT_EVENT(modern, words, LTTNG_UST_TP_ARGS(uint32_t, n, double, x),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer_network(int16_t, port, n) lttng_ust_field_integer_network_hex(uint32_t, host, n)
    lttng_ust_field_integer_network(uint64_t, wide, n)
    lttng_ust_field_float(float, single, x) lttng_ust_field_float(double, twice, x)))

LTTNG_UST_TRACEPOINT_EVENT(modern, arrays, LTTNG_UST_TP_ARGS(const int16_t*, v, size_t, count),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_array(int16_t, a, v, 3) lttng_ust_field_array_hex(uint8_t, a_hex, v, 2)
    lttng_ust_field_sequence(int16_t, s, v, size_t, count)
    lttng_ust_field_sequence_hex(uint16_t, s_hex, v, uint8_t, count)))

LTTNG_UST_TRACEPOINT_EVENT(modern, network, LTTNG_UST_TP_ARGS(const int16_t*, v, size_t, count),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_array_network(int16_t, a, v, 3) lttng_ust_field_array_network_hex(uint32_t, a_hex, v, 2)
    lttng_ust_field_sequence_network(int16_t, s, v, size_t, count)
    lttng_ust_field_sequence_network_hex(uint16_t, s_hex, v, unsigned, count)))

LTTNG_UST_TRACEPOINT_EVENT(modern, texts, LTTNG_UST_TP_ARGS(const char*, text, const char*, bytes),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_string(string, text) lttng_ust_field_array_text(char, a, bytes, 4)
    lttng_ust_field_sequence_text(char, s, bytes, size_t, 5)))
LTTNG_UST_TRACEPOINT_LOGLEVEL(modern, texts, LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO)

LTTNG_UST_TRACEPOINT_ENUM(modern, state,
  LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_auto("idle") lttng_ust_field_enum_value("below zero", -3)
    lttng_ust_field_enum_range("busy", 5, GREEN + 2) lttng_ust_field_enum_auto("next")
    lttng_ust_field_enum_value("green", GREEN) lttng_ust_field_enum_value("idle", 100)))
LTTNG_UST_TRACEPOINT_ENUM(modern, colour,
  LTTNG_UST_TP_ENUM_VALUES(lttng_ust_field_enum_value("red", RED) lttng_ust_field_enum_value("green", GREEN)))
LTTNG_UST_TRACEPOINT_EVENT(modern, enums, LTTNG_UST_TP_ARGS(int, n),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_enum(modern, state, int8_t, state, n)
    lttng_ust_field_enum(modern, colour, enum Colour, colour, n == 7 ? GREEN : RED)))

LTTNG_UST_TRACEPOINT_EVENT(modern, hidden, LTTNG_UST_TP_ARGS(int, n, const char*, text, int, spare),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer_nowrite(int, twice, 2 * n) lttng_ust_field_string_nowrite(text, text)
    lttng_ust_field_integer(int, n, n) lttng_ust_field_float_nowrite(double, half, n / 2.0)
    lttng_ust_field_enum_nowrite(modern, state, int, state, n)
    lttng_ust_field_array_nowrite(char, a, text, 1) lttng_ust_field_array_text_nowrite(char, at, text, 1)
    lttng_ust_field_sequence_nowrite(char, s, text, size_t, 1)
    lttng_ust_field_sequence_text_nowrite(char, st, text, size_t, 1)
    lttng_ust_field_string(shown, text) lttng_ust_field_unused(spare)))

LTTNG_UST_TRACEPOINT_EVENT(modern, packed, LTTNG_UST_TP_ARGS(int, n),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer_nowrite(int16_t, before, -n) lttng_ust_field_integer(int, n, n)
    lttng_ust_field_float_nowrite(double, half, n / 2.0) lttng_ust_field_integer(uint8_t, after, n + 1)))

LTTNG_UST_TRACEPOINT_EVENT(modern, wide, LTTNG_UST_TP_ARGS(int, n),
  LTTNG_UST_TP_FIELDS(FOUR(a, n) FOUR(b, n) FOUR(c, n) FOUR(d, n) FOUR(e, n) FOUR(f, n) FOUR(g, n)
                      FOUR(h, n) FOUR(i, n) FOUR(j, n) FOUR(k, n) FOUR(l, n) FOUR(m, n) FOUR(o, n)))

LTTNG_UST_TRACEPOINT_EVENT(modern, ten,
  LTTNG_UST_TP_ARGS(int, a, int, b, int, c, int, d, int, e, int, f, int, g, int, h, char, i, float, j),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, sum, a + b + c + d + e + f + g + h + i)
                      lttng_ust_field_float(float, j, j)))

LTTNG_UST_TRACEPOINT_EVENT_CLASS(modern, secrets, LTTNG_UST_TP_ARGS(const struct Secret*, secret),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, code, secret->code)))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(modern, secrets, modern, first,
  LTTNG_UST_TP_ARGS(const struct Secret*, secret))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(modern, secrets, modern, second,
  LTTNG_UST_TP_ARGS(const struct Secret*, secret))
LTTNG_UST_TRACEPOINT_LOGLEVEL(modern, second, LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
