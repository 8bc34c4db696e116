/* The field macros. Each gives probe.h one (value, name, labels, length, type, style), of which all but the
 * first are a struct shmtrace_lttng_field. */
#ifndef SHMTRACE_LTTNG_DETAIL_FIELDS_H
#define SHMTRACE_LTTNG_DETAIL_FIELDS_H

#include <shmtrace/detail/values.h>

#include "declare.h"

/* The type of a field that is declared as an integer. Enumerations, bool and pointers pass for such. */
#ifdef __cplusplus
extern "C++" {

#include <type_traits>

template <class T, bool = std::is_enum<T>::value>
struct shmtrace_i_lttng_integer {
  enum {
    kType = std::is_integral<T>::value || std::is_pointer<T>::value
                ? SHMTRACE_I_INTEGER_TYPE(sizeof(T), std::is_signed<T>::value)
                : SHMTRACE_I_UNSUPPORTED
  };
};
template <class T>
struct shmtrace_i_lttng_integer<T, true> : shmtrace_i_lttng_integer<typename std::underlying_type<T>::type> {
};
}
#define SHMTRACE_I_LTTNG_INTEGER_TYPE(type) static_cast<int>(shmtrace_i_lttng_integer<type>::kType)
#else
/* gcc and clang number the classes of types alike: 1 to 4 are integers, and 5 is pointers. */
#define SHMTRACE_I_LTTNG_IS_SIGNED(type) \
  ((__typeof__(__builtin_choose_expr(__builtin_classify_type((type)0) < 5, (type)0, 0U)))-1 < 1)
#define SHMTRACE_I_LTTNG_INTEGER_TYPE(type) \
  (__builtin_classify_type((type)0) > 5     \
       ? SHMTRACE_I_UNSUPPORTED             \
       : SHMTRACE_I_INTEGER_TYPE(sizeof(type), SHMTRACE_I_LTTNG_IS_SIGNED(type)))
#endif

SHMTRACE_I_INLINE struct shmtrace_value shmtrace_i_lttng_from_network(uint64_t bits, int type) {
  const int unused = 64 - 8 * SHMTRACE_I_SCALAR_SIZE(type);
  const uint64_t top = __builtin_bswap64(bits);
  return shmtrace_i_bits(type <= SHMTRACE_I_TYPE_I64 ? (uint64_t)((int64_t)top >> unused) : top >> unused, 0);
}

SHMTRACE_I_INLINE struct shmtrace_value shmtrace_i_lttng_string(const char* text) {
  return shmtrace_i_bits((uintptr_t)(text != 0 ? text : "(null)"), SHMTRACE_I_UNBOUNDED);
}

#define SHMTRACE_I_LTTNG_BITS(type, value) shmtrace_i_bits((uint64_t)(type)(value), 0)
#define SHMTRACE_I_LTTNG_RANGE(data, count) shmtrace_i_range((const volatile void*)(data), count)

#define SHMTRACE_I_LTTNG_INTEGER(style, labels, type, name, value) \
  (SHMTRACE_I_LTTNG_BITS(type, value), #name, labels, 0, SHMTRACE_I_LTTNG_INTEGER_TYPE(type), style)
#define SHMTRACE_I_LTTNG_SWAPPED(style, type, name, value)                                                   \
  (shmtrace_i_lttng_from_network((uint64_t)(type)(value), SHMTRACE_I_LTTNG_INTEGER_TYPE(type)), #name, 0, 0, \
   SHMTRACE_I_LTTNG_INTEGER_TYPE(type), style)
#define SHMTRACE_I_LTTNG_FLOAT(style, type, name, value)                                                     \
  ((sizeof(type) == 4 ? shmtrace_i_float((float)(value)) : shmtrace_i_double((double)(value))), #name, 0, 0, \
   (sizeof(type) == 4 ? SHMTRACE_I_TYPE_F32 : SHMTRACE_I_TYPE_F64), style)
#define SHMTRACE_I_LTTNG_STRING(style, name, text) \
  (shmtrace_i_lttng_string((const char*)(text)), #name, 0, 0, SHMTRACE_I_TYPE_CSTRING, style)
#define SHMTRACE_I_LTTNG_ARRAY(style, type, name, data, count)         \
  (SHMTRACE_I_LTTNG_RANGE(data, (count)), #name, 0, (uint32_t)(count), \
   SHMTRACE_I_TYPE_ARRAY | SHMTRACE_I_LTTNG_INTEGER_TYPE(type), SHMTRACE_I_LTTNG_FIXED | style)
#define SHMTRACE_I_LTTNG_SEQUENCE(style, type, name, data, length_type, length) \
  (SHMTRACE_I_LTTNG_RANGE(data, (length_type)(length)), #name, 0, 0,            \
   SHMTRACE_I_TYPE_ARRAY | SHMTRACE_I_LTTNG_INTEGER_TYPE(type), SHMTRACE_I_LTTNG_COUNTED | style)
#define SHMTRACE_I_LTTNG_CHAR_ARRAY(style, type, name, data, count) \
  (SHMTRACE_I_LTTNG_RANGE(data, (count)), #name, 0, 0, SHMTRACE_I_TYPE_CSTRING, style)
/* The text may end before its length, so that is a field of its own. */
/* clang-format off */
#define SHMTRACE_I_LTTNG_CHAR_SEQUENCE(style, type, name, data, length_type, length)         \
  SHMTRACE_I_LTTNG_INTEGER(style, 0, length_type, _##name##_length, length)                  \
  (SHMTRACE_I_LTTNG_RANGE(data, (length_type)shmtrace_i_next[-1].bits), #name, 0, 0,         \
   SHMTRACE_I_TYPE_CSTRING, style)

#define lttng_ust_field_integer(...) SHMTRACE_I_LTTNG_INTEGER(0, 0, __VA_ARGS__)
#define lttng_ust_field_integer_hex(...) SHMTRACE_I_LTTNG_INTEGER(SHMTRACE_I_LTTNG_HEX, 0, __VA_ARGS__)
#define lttng_ust_field_integer_nowrite(...) \
  SHMTRACE_I_LTTNG_INTEGER(SHMTRACE_I_LTTNG_UNWRITTEN, 0, __VA_ARGS__)
#define lttng_ust_field_integer_network(...) SHMTRACE_I_LTTNG_SWAPPED(0, __VA_ARGS__)
#define lttng_ust_field_integer_network_hex(...) SHMTRACE_I_LTTNG_SWAPPED(SHMTRACE_I_LTTNG_HEX, __VA_ARGS__)
#define lttng_ust_field_float(...) SHMTRACE_I_LTTNG_FLOAT(0, __VA_ARGS__)
#define lttng_ust_field_float_nowrite(...) SHMTRACE_I_LTTNG_FLOAT(SHMTRACE_I_LTTNG_UNWRITTEN, __VA_ARGS__)
#define lttng_ust_field_string(...) SHMTRACE_I_LTTNG_STRING(0, __VA_ARGS__)
#define lttng_ust_field_string_nowrite(...) SHMTRACE_I_LTTNG_STRING(SHMTRACE_I_LTTNG_UNWRITTEN, __VA_ARGS__)

#define lttng_ust_field_array(...) SHMTRACE_I_LTTNG_ARRAY(0, __VA_ARGS__)
#define lttng_ust_field_array_hex(...) SHMTRACE_I_LTTNG_ARRAY(SHMTRACE_I_LTTNG_HEX, __VA_ARGS__)
#define lttng_ust_field_array_nowrite(...) SHMTRACE_I_LTTNG_ARRAY(SHMTRACE_I_LTTNG_UNWRITTEN, __VA_ARGS__)
#define lttng_ust_field_array_nowrite_hex(...) \
  SHMTRACE_I_LTTNG_ARRAY(SHMTRACE_I_LTTNG_HEX | SHMTRACE_I_LTTNG_UNWRITTEN, __VA_ARGS__)
#define lttng_ust_field_array_network(...) SHMTRACE_I_LTTNG_ARRAY(SHMTRACE_I_LTTNG_NETWORK, __VA_ARGS__)
#define lttng_ust_field_array_network_hex(...) \
  SHMTRACE_I_LTTNG_ARRAY(SHMTRACE_I_LTTNG_HEX | SHMTRACE_I_LTTNG_NETWORK, __VA_ARGS__)
#define lttng_ust_field_array_network_nowrite(...) \
  SHMTRACE_I_LTTNG_ARRAY(SHMTRACE_I_LTTNG_UNWRITTEN | SHMTRACE_I_LTTNG_NETWORK, __VA_ARGS__)
#define lttng_ust_field_array_network_nowrite_hex(...) \
  SHMTRACE_I_LTTNG_ARRAY(SHMTRACE_I_LTTNG_HEX | SHMTRACE_I_LTTNG_UNWRITTEN | SHMTRACE_I_LTTNG_NETWORK, __VA_ARGS__)
#define lttng_ust_field_array_text(...) SHMTRACE_I_LTTNG_CHAR_ARRAY(0, __VA_ARGS__)
#define lttng_ust_field_array_text_nowrite(...) \
  SHMTRACE_I_LTTNG_CHAR_ARRAY(SHMTRACE_I_LTTNG_UNWRITTEN, __VA_ARGS__)

#define lttng_ust_field_sequence(...) SHMTRACE_I_LTTNG_SEQUENCE(0, __VA_ARGS__)
#define lttng_ust_field_sequence_hex(...) SHMTRACE_I_LTTNG_SEQUENCE(SHMTRACE_I_LTTNG_HEX, __VA_ARGS__)
#define lttng_ust_field_sequence_nowrite(...) \
  SHMTRACE_I_LTTNG_SEQUENCE(SHMTRACE_I_LTTNG_UNWRITTEN, __VA_ARGS__)
#define lttng_ust_field_sequence_nowrite_hex(...) \
  SHMTRACE_I_LTTNG_SEQUENCE(SHMTRACE_I_LTTNG_HEX | SHMTRACE_I_LTTNG_UNWRITTEN, __VA_ARGS__)
#define lttng_ust_field_sequence_network(...) SHMTRACE_I_LTTNG_SEQUENCE(SHMTRACE_I_LTTNG_NETWORK, __VA_ARGS__)
#define lttng_ust_field_sequence_network_hex(...) \
  SHMTRACE_I_LTTNG_SEQUENCE(SHMTRACE_I_LTTNG_HEX | SHMTRACE_I_LTTNG_NETWORK, __VA_ARGS__)
#define lttng_ust_field_sequence_network_nowrite(...) \
  SHMTRACE_I_LTTNG_SEQUENCE(SHMTRACE_I_LTTNG_UNWRITTEN | SHMTRACE_I_LTTNG_NETWORK, __VA_ARGS__)
#define lttng_ust_field_sequence_network_nowrite_hex(...) \
  SHMTRACE_I_LTTNG_SEQUENCE(SHMTRACE_I_LTTNG_HEX | SHMTRACE_I_LTTNG_UNWRITTEN | SHMTRACE_I_LTTNG_NETWORK, __VA_ARGS__)
#define lttng_ust_field_sequence_text(...) SHMTRACE_I_LTTNG_CHAR_SEQUENCE(0, __VA_ARGS__)
#define lttng_ust_field_sequence_text_nowrite(...) \
  SHMTRACE_I_LTTNG_CHAR_SEQUENCE(SHMTRACE_I_LTTNG_UNWRITTEN, __VA_ARGS__)

#define lttng_ust_field_enum(provider, labels, ...) \
  SHMTRACE_I_LTTNG_INTEGER(0, SHMTRACE_I_LTTNG_NAME(enum, provider, labels), __VA_ARGS__)
#define lttng_ust_field_enum_nowrite(provider, labels, ...) \
  SHMTRACE_I_LTTNG_INTEGER(SHMTRACE_I_LTTNG_UNWRITTEN, 0, __VA_ARGS__)
#define lttng_ust_field_unused(...)

/* These are rows of struct shmtrace_lttng_label. */
#define lttng_ust_field_enum_range(label, first, last) {label, (uint64_t)(first), (uint64_t)(last), 0},
#define lttng_ust_field_enum_value(label, value) lttng_ust_field_enum_range(label, value, value)
#define lttng_ust_field_enum_auto(label) {label, 0, 0, 1},
/* clang-format on */

#ifdef SHMTRACE_I_LTTNG_LEGACY
#define ctf_integer lttng_ust_field_integer
#define ctf_integer_hex lttng_ust_field_integer_hex
#define ctf_integer_nowrite lttng_ust_field_integer_nowrite
#define ctf_integer_network lttng_ust_field_integer_network
#define ctf_integer_network_hex lttng_ust_field_integer_network_hex
#define ctf_float lttng_ust_field_float
#define ctf_float_nowrite lttng_ust_field_float_nowrite
#define ctf_string lttng_ust_field_string
#define ctf_string_nowrite lttng_ust_field_string_nowrite
#define ctf_array lttng_ust_field_array
#define ctf_array_hex lttng_ust_field_array_hex
#define ctf_array_nowrite lttng_ust_field_array_nowrite
#define ctf_array_nowrite_hex lttng_ust_field_array_nowrite_hex
#define ctf_array_network lttng_ust_field_array_network
#define ctf_array_network_hex lttng_ust_field_array_network_hex
#define ctf_array_network_nowrite lttng_ust_field_array_network_nowrite
#define ctf_array_network_nowrite_hex lttng_ust_field_array_network_nowrite_hex
#define ctf_array_text lttng_ust_field_array_text
#define ctf_array_text_nowrite lttng_ust_field_array_text_nowrite
#define ctf_sequence lttng_ust_field_sequence
#define ctf_sequence_hex lttng_ust_field_sequence_hex
#define ctf_sequence_nowrite lttng_ust_field_sequence_nowrite
#define ctf_sequence_nowrite_hex lttng_ust_field_sequence_nowrite_hex
#define ctf_sequence_network lttng_ust_field_sequence_network
#define ctf_sequence_network_hex lttng_ust_field_sequence_network_hex
#define ctf_sequence_network_nowrite lttng_ust_field_sequence_network_nowrite
#define ctf_sequence_network_nowrite_hex lttng_ust_field_sequence_network_nowrite_hex
#define ctf_sequence_text lttng_ust_field_sequence_text
#define ctf_sequence_text_nowrite lttng_ust_field_sequence_text_nowrite
#define ctf_enum lttng_ust_field_enum
#define ctf_enum_nowrite lttng_ust_field_enum_nowrite
#define ctf_unused lttng_ust_field_unused
#define ctf_enum_range lttng_ust_field_enum_range
#define ctf_enum_value lttng_ust_field_enum_value
#define ctf_enum_auto lttng_ust_field_enum_auto
#endif

#endif
