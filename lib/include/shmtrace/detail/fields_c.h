/* Finds the type and value of a field in C. fields_cxx.h defines the same macros for C++.
 *
 * _Generic alone will not do: it sees no array's length, and in gcc no association matches a bit-field. */
#ifndef SHMTRACE_DETAIL_FIELDS_C_H
#define SHMTRACE_DETAIL_FIELDS_C_H

#include "values.h"

#define SHMTRACE_I_IF __builtin_choose_expr
#define SHMTRACE_I_SAME __builtin_types_compatible_p
/* The type of a value as an argument: no array, function or qualifier, and legal for a bit-field. */
#define SHMTRACE_I_DECAYED(value) __typeof__((void)0, value)

/* gcc and clang number the classes of types alike: 1 to 4 are integers, 5 pointers, arrays and functions,
 * and 8 floats. */
#define SHMTRACE_I_IS_POINTER(value) (__builtin_classify_type(value) == 5)

/* Declares shmtrace_i_scalar, the field type of `item`, and shmtrace_i_array, that of an array of it. */
/* clang-format off */
#define SHMTRACE_I_DESCRIBE(item)                                                                         \
  typedef __typeof__(item) shmtrace_i_item;                                                               \
  typedef SHMTRACE_I_DECAYED(*(shmtrace_i_item*)0) shmtrace_i_plain;                                      \
  enum { shmtrace_i_class = __builtin_classify_type(*(shmtrace_i_plain*)0),                               \
         shmtrace_i_is_integer = shmtrace_i_class >= 1 && shmtrace_i_class <= 4,                          \
         shmtrace_i_size = sizeof(shmtrace_i_plain) };                                                    \
  typedef __typeof__(SHMTRACE_I_IF(shmtrace_i_is_integer, *(shmtrace_i_plain*)0, 0)) shmtrace_i_integer;  \
  enum { shmtrace_i_scalar =                                                                              \
             SHMTRACE_I_SAME(shmtrace_i_plain, _Bool)   ? SHMTRACE_I_TYPE_BOOL                            \
             : SHMTRACE_I_SAME(shmtrace_i_plain, float) ? SHMTRACE_I_TYPE_F32                             \
             : shmtrace_i_class == 8                    ? SHMTRACE_I_TYPE_F64                             \
             : shmtrace_i_class == 5                    ? SHMTRACE_I_TYPE_POINTER                         \
             : shmtrace_i_is_integer ? SHMTRACE_I_INTEGER_TYPE(shmtrace_i_size, (shmtrace_i_integer)-1 < 1) \
                                     : SHMTRACE_I_UNSUPPORTED,                                            \
         shmtrace_i_array = SHMTRACE_I_SAME(shmtrace_i_item, shmtrace_i_plain)                            \
                                ? SHMTRACE_I_ARRAY_TYPE(shmtrace_i_scalar, shmtrace_i_size)               \
                                : SHMTRACE_I_UNSUPPORTED };
/* clang-format on */

/* The facts about a field leave their block as the sizes of these members. The block stands in __typeof__,
 * so nothing in it runs, not even an expression whose type has a variable length. */
#define SHMTRACE_I_FACTS(type, length)    \
  (struct {                               \
    char shmtrace_i_type[(type) + 1];     \
    char shmtrace_i_length[(length) + 1]; \
  }*)0;
#define SHMTRACE_I_FACT(index, member) (sizeof(((shmtrace_i_facts_##index)0)->member) - 1)

/* What does not survive decay is an array or a function. An array of unknown or variable length is
 * compatible with one of length 0, and counts as a pointer, as does an array of anything but numbers. */
/* clang-format off */
#define SHMTRACE_I_PLAIN_FACTS(value)                                                                       \
  typedef SHMTRACE_I_DECAYED(value) shmtrace_i_decayed;                                                     \
  typedef __typeof__(SHMTRACE_I_IF(SHMTRACE_I_IS_POINTER(*(shmtrace_i_decayed*)0), value,                   \
                                   *(shmtrace_i_decayed*)0)) shmtrace_i_whole;                              \
  enum { shmtrace_i_is_array = !SHMTRACE_I_SAME(shmtrace_i_whole, shmtrace_i_decayed) &&                    \
                               !SHMTRACE_I_SAME(shmtrace_i_whole*, shmtrace_i_decayed) };                   \
  SHMTRACE_I_DESCRIBE(*SHMTRACE_I_IF(shmtrace_i_is_array, *(shmtrace_i_decayed*)0, (shmtrace_i_decayed*)0)) \
  enum { shmtrace_i_has_length = shmtrace_i_is_array && shmtrace_i_array != 0 && shmtrace_i_class != 5 &&   \
                                 !SHMTRACE_I_SAME(shmtrace_i_whole, shmtrace_i_item[0]),                    \
         shmtrace_i_recorded = SHMTRACE_I_SAME(shmtrace_i_decayed, char*) ||                                \
                               SHMTRACE_I_SAME(shmtrace_i_decayed, const char*) ? +SHMTRACE_I_TYPE_CSTRING  \
                               : shmtrace_i_has_length                          ? +shmtrace_i_array         \
                               : shmtrace_i_is_array                            ? +SHMTRACE_I_TYPE_POINTER  \
                                                                                : +shmtrace_i_scalar };     \
  typedef __typeof__(*SHMTRACE_I_IF(shmtrace_i_has_length, (shmtrace_i_whole*)0, "")) shmtrace_i_sized;     \
  SHMTRACE_I_FACTS(shmtrace_i_recorded, shmtrace_i_has_length ? sizeof(shmtrace_i_sized) / shmtrace_i_size : 0)
/* clang-format on */
#define SHMTRACE_I_STRING_FACTS(value) \
  SHMTRACE_I_FACTS(SHMTRACE_I_IS_POINTER(value) ? SHMTRACE_I_TYPE_CSTRING : SHMTRACE_I_UNSUPPORTED, 0)
#define SHMTRACE_I_BYTES_FACTS(value) \
  SHMTRACE_I_FACTS(SHMTRACE_I_IS_POINTER(value) ? SHMTRACE_I_TYPE_BYTES : SHMTRACE_I_UNSUPPORTED, 0)
#define SHMTRACE_I_ARRAY_FACTS(value) SHMTRACE_I_DESCRIBE(*value) SHMTRACE_I_FACTS(shmtrace_i_array, 0)

/* Declares the constant shmtrace_i_type_INDEX without evaluating the field. */
#define SHMTRACE_I_DECLARE_TYPE(index, form, value)                                   \
  __extension__ typedef __typeof__(({form##_FACTS(value)})) shmtrace_i_facts_##index; \
  enum { shmtrace_i_type_##index = SHMTRACE_I_FACT(index, shmtrace_i_type) };

/* Every branch must compile whatever the type, so those that are not chosen see a 0 in place of the value. */
#define SHMTRACE_I_HAS_TYPE(index, name) (+shmtrace_i_type_##index == SHMTRACE_I_TYPE_##name)
#define SHMTRACE_I_PLAIN_VALUE(index, value, size)                                                       \
  SHMTRACE_I_IF(                                                                                         \
      SHMTRACE_I_HAS_TYPE(index, F32),                                                                   \
      shmtrace_i_float(SHMTRACE_I_IF(SHMTRACE_I_HAS_TYPE(index, F32), value, 0)),                        \
      SHMTRACE_I_IF(                                                                                     \
          SHMTRACE_I_HAS_TYPE(index, F64),                                                               \
          shmtrace_i_double((double)SHMTRACE_I_IF(SHMTRACE_I_HAS_TYPE(index, F64), value, 0)),           \
          shmtrace_i_bits(                                                                               \
              (uint64_t)SHMTRACE_I_IF(shmtrace_i_type_##index != SHMTRACE_I_UNSUPPORTED, value, 0),      \
              SHMTRACE_I_FACT(index, shmtrace_i_length) != 0 ? SHMTRACE_I_FACT(index, shmtrace_i_length) \
                                                             : SHMTRACE_I_UNBOUNDED)))

/* A field as the format check should see it. */
#define SHMTRACE_I_PLAIN_PRINTED(value) value

/* An array that is constant: __func__ is only the first, and a number only the second. */
#define SHMTRACE_I_IS_LITERAL(text)                                                        \
  (__builtin_constant_p(text) && (SHMTRACE_I_SAME(__typeof__(text), char[sizeof(text)]) || \
                                  SHMTRACE_I_SAME(__typeof__(text), const char[sizeof(text)])))

#endif
