/* What a marker expands to: compile-time checks, a site, the test of its flag, and one call.
 *
 * The names that it declares start with shmtrace_i_ and live in a block of its own. */
#ifndef SHMTRACE_DETAIL_MARKER_H
#define SHMTRACE_DETAIL_MARKER_H

/* This keeps the macros' insides out of error messages, and out of the reach of a user's linters. The tests
 * define SHMTRACE_I_SHOW_WARNINGS to check that it hides no warning. */
#ifndef SHMTRACE_I_SHOW_WARNINGS
#pragma GCC system_header
#endif

#include "arguments.h"
#ifdef __cplusplus
#include "fields_cxx.h"
#else
#include "fields_c.h"
#endif
#ifndef SHMTRACE_COMPILE_OUT
#include "site.h"
#endif

/* Checks. They also run under SHMTRACE_COMPILE_OUT, so that markers cannot rot in such a build.
 * Joining a text to "" catches the arrays that pass for literals. */

#define SHMTRACE_I_CHECK_NAME(name)                                                                          \
  SHMTRACE_I_ASSERT(SHMTRACE_I_IS_LITERAL(name), "shmtrace: the name of a marker must be a string literal"); \
  SHMTRACE_I_ASSERT(sizeof("" name) > 1 && sizeof(name) <= 1024 + 1,                                         \
                    "shmtrace: the name of a marker must have 1 to 1024 bytes");

#define SHMTRACE_I_CHECK_FIELD(index, form, mark, label, value, size)  \
  SHMTRACE_I_DECLARE_TYPE(index, form, value)                          \
  SHMTRACE_I_ASSERT(shmtrace_i_type_##index != SHMTRACE_I_UNSUPPORTED, \
                    "shmtrace: unsupported type for the field " label);

#define SHMTRACE_I_AND_IS_NUMBER(index, ...) &&+shmtrace_i_type_##index <= SHMTRACE_I_TYPE_F64

#define SHMTRACE_I_AND_FIRST_IS_ID(index, ...)                          \
  &&((index) != 0 || +shmtrace_i_type_##index <= SHMTRACE_I_TYPE_U64 || \
     +shmtrace_i_type_##index == SHMTRACE_I_TYPE_POINTER)

#define SHMTRACE_I_LINK_CHECK(count, format, fields)                                 \
  SHMTRACE_I_ASSERT(                                                                 \
      (count) >= 1 SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_AND_FIRST_IS_ID, count, fields), \
      "shmtrace: the id of an async span or a flow must be an integer, or a pointer other than char*");
#define SHMTRACE_I_EVENT_CHECK(count, format, fields)
#define SHMTRACE_I_BEGIN_CHECK(count, format, fields)
#define SHMTRACE_I_END_CHECK(count, format, fields)
#define SHMTRACE_I_SCOPE_CHECK(count, format, fields)
#define SHMTRACE_I_COUNTER_CHECK(count, format, fields)                                          \
  SHMTRACE_I_ASSERT((count) == 1 SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_AND_IS_NUMBER, count, fields), \
                    "shmtrace: SHMTRACE_COUNTER takes a name and one number");
#define SHMTRACE_I_STATE_CHECK(count, format, fields) \
  SHMTRACE_I_ASSERT((count) >= 1, "shmtrace: SHMTRACE_STATE needs a first field as its key");
#define SHMTRACE_I_STATE_CLEAR_CHECK(count, format, fields) \
  SHMTRACE_I_ASSERT((count) == 1, "shmtrace: SHMTRACE_STATE_CLEAR takes a name and one key");
#define SHMTRACE_I_PRINTF_CHECK(count, format, fields)                                        \
  SHMTRACE_I_ASSERT(SHMTRACE_I_IS_LITERAL(format),                                            \
                    "shmtrace: the format of SHMTRACE_PRINTF must be a string literal");      \
  SHMTRACE_I_ASSERT(sizeof("" format) <= 16384 + 1,                                           \
                    "shmtrace: the format of SHMTRACE_PRINTF must have at most 16384 bytes"); \
  if (0) { /* gcc 14 checks no format in the dead arm of a C expression. */                   \
    shmtrace_i_check_format(format SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_PRINTED, count, fields)); \
  }

#define SHMTRACE_I_PRINTED(index, form, mark, label, value, size) , form##_PRINTED(value)
#define SHMTRACE_I_STRING_PRINTED(value) ""
#define SHMTRACE_I_BYTES_PRINTED(value) ""
#define SHMTRACE_I_ARRAY_PRINTED(value) ""

#define SHMTRACE_I_DECLARE(macro, count, name, format, fields)                    \
  enum { shmtrace_i_formatted = macro##_KIND == SHMTRACE_I_KIND_PRINTF };         \
  SHMTRACE_I_CHECK_NAME(name)                                                     \
  SHMTRACE_I_ASSERT((count) <= 16, "shmtrace: a marker takes at most 16 fields"); \
  SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_CHECK_FIELD, count, fields)                    \
  macro##_CHECK(count, format, fields)

/* Values. */

/* As in printf itself, an array stands for its address in a SHMTRACE_PRINTF. */
#define SHMTRACE_I_RECORDED_TYPE(index)                                                                     \
  (shmtrace_i_formatted != 0 && +shmtrace_i_type_##index > SHMTRACE_I_TYPE_ARRAY ? +SHMTRACE_I_TYPE_POINTER \
                                                                                 : +shmtrace_i_type_##index)

#define SHMTRACE_I_STRING_VALUE(index, value, size) shmtrace_i_range(value, size)
#define SHMTRACE_I_BYTES_VALUE(index, value, size) shmtrace_i_range(value, size)
#define SHMTRACE_I_ARRAY_VALUE(index, value, size) shmtrace_i_range(value, size)
#define SHMTRACE_I_STORE(index, form, mark, label, value, size) \
  shmtrace_i_values[index] = form##_VALUE(index, value, size),

#define SHMTRACE_I_DECLARE_VALUES(count) struct shmtrace_value shmtrace_i_values[(count) > 0 ? (count) : 1];

/* Goes before a call. Its commas order the fields, and keep their temporaries alive through the call. */
#define SHMTRACE_I_EVALUATE(count, fields) SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_STORE, count, fields)

/* An enumerator counts on from the one before it, which adds up the fields' offsets. A field that cannot go
 * in registers counts as too big for them. */
#define SHMTRACE_I_PACKED_SIZE(index)                                          \
  (+shmtrace_i_type_##index <= +SHMTRACE_I_TYPE_POINTER - shmtrace_i_formatted \
       ? SHMTRACE_I_SCALAR_SIZE(shmtrace_i_type_##index)                       \
       : 64)
#define SHMTRACE_I_PLACE(index, ...) \
  shmtrace_i_first_##index,          \
      shmtrace_i_last_##index = shmtrace_i_first_##index + SHMTRACE_I_PACKED_SIZE(index) - 1,
#define SHMTRACE_I_PACK(index, ...)                           \
  shmtrace_i_pack(shmtrace_i_words, shmtrace_i_first_##index, \
                  shmtrace_i_last_##index + 1 - shmtrace_i_first_##index, shmtrace_i_values[index].bits),

#define SHMTRACE_I_DECLARE_WORDS(count, fields)                                           \
  enum { SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_PLACE, count, fields) shmtrace_i_packed_size }; \
  uint64_t shmtrace_i_words[4] = {0, 0, 0, 0};

/* Calls. Each condition is a constant, so one call is left even without optimisation. */

/* clang-format off */
#define SHMTRACE_I_EVENT_RUN(count, fields)                                                        \
  if (SHMTRACE_I_IS_ON(shmtrace_i_site)) {                                                         \
    SHMTRACE_I_DECLARE_VALUES(count)                                                               \
    SHMTRACE_I_DECLARE_WORDS(count, fields)                                                        \
    SHMTRACE_I_EVALUATE(count, fields)                                                             \
    shmtrace_i_packed_size > 32                                                                    \
        ? shmtrace_emit(shmtrace_i_site, shmtrace_i_values)                                        \
        : (SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_PACK, count, fields)                                   \
           shmtrace_i_packed_size > 16                                                             \
               ? shmtrace_emit4(shmtrace_i_site, shmtrace_i_words[0], shmtrace_i_words[1],         \
                                shmtrace_i_words[2], shmtrace_i_words[3])                          \
               : shmtrace_emit2(shmtrace_i_site, shmtrace_i_words[0], shmtrace_i_words[1]));       \
  }

#define SHMTRACE_I_SCOPE_RUN(count, fields)                                                        \
  if (SHMTRACE_I_IS_ON(shmtrace_i_site)) {                                                         \
    SHMTRACE_I_DECLARE_VALUES(count)                                                               \
    SHMTRACE_I_DECLARE_WORDS(count, fields)                                                        \
    shmtrace_i_opened.site = shmtrace_i_site;                                                      \
    SHMTRACE_I_EVALUATE(count, fields)                                                             \
    shmtrace_i_opened.token = shmtrace_i_packed_size > 16                                          \
        ? shmtrace_begin(shmtrace_i_site, shmtrace_i_values)                                       \
        : (SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_PACK, count, fields)                                   \
           shmtrace_begin2(shmtrace_i_site, shmtrace_i_words[0], shmtrace_i_words[1]));            \
  }

#define SHMTRACE_I_BEGIN_RUN(count, fields)                                                        \
  {                                                                                                \
    struct shmtrace_i_span shmtrace_i_opened;                                                      \
    SHMTRACE_I_SCOPE_RUN(count, fields)                                                            \
    (void)shmtrace_i_opened;                                                                       \
  }

#define SHMTRACE_I_END_RUN(count, fields)                                                          \
  if (SHMTRACE_I_IS_ON(shmtrace_i_site)) {                                                         \
    SHMTRACE_I_DECLARE_VALUES(count)                                                               \
    SHMTRACE_I_EVALUATE(count, fields)                                                             \
    shmtrace_end(shmtrace_i_site, (count) > 0 ? shmtrace_i_values : SHMTRACE_I_NULL);              \
  }

#define SHMTRACE_I_STATE_RUN(count, fields)                                                        \
  {                                                                                                \
    SHMTRACE_I_DECLARE_VALUES(count)                                                               \
    SHMTRACE_I_EVALUATE(count, fields)                                                             \
    shmtrace_state(shmtrace_i_site, shmtrace_i_values);                                            \
  }
/* clang-format on */

#define SHMTRACE_I_LINK_RUN SHMTRACE_I_EVENT_RUN
#define SHMTRACE_I_COUNTER_RUN SHMTRACE_I_EVENT_RUN
#define SHMTRACE_I_PRINTF_RUN SHMTRACE_I_EVENT_RUN
#define SHMTRACE_I_STATE_CLEAR_RUN SHMTRACE_I_STATE_RUN

#define SHMTRACE_I_EVENT_KIND SHMTRACE_I_KIND_EVENT
#define SHMTRACE_I_LINK_KIND SHMTRACE_I_KIND_EVENT
#define SHMTRACE_I_BEGIN_KIND SHMTRACE_I_KIND_BEGIN
#define SHMTRACE_I_END_KIND SHMTRACE_I_KIND_END
#define SHMTRACE_I_COUNTER_KIND SHMTRACE_I_KIND_COUNTER
#define SHMTRACE_I_PRINTF_KIND SHMTRACE_I_KIND_PRINTF
#define SHMTRACE_I_STATE_KIND SHMTRACE_I_KIND_STATE
#define SHMTRACE_I_STATE_CLEAR_KIND SHMTRACE_I_KIND_STATE_CLEAR
#define SHMTRACE_I_SCOPE_KIND SHMTRACE_I_KIND_SCOPE

/* Whole markers. */

#define SHMTRACE_I_STATEMENT(macro, source, ...)                                                          \
  do                                                                                                      \
    SHMTRACE_I_MARKER(macro, source, SHMTRACE_I_FIRST(__VA_ARGS__, ~), "", SHMTRACE_I_COUNT(__VA_ARGS__), \
                      __VA_ARGS__)                                                                        \
  while (0)
#define SHMTRACE_I_FORMATTED(source, name, ...)                                          \
  do                                                                                     \
    SHMTRACE_I_MARKER(SHMTRACE_I_PRINTF, source, name, SHMTRACE_I_FIRST(__VA_ARGS__, ~), \
                      SHMTRACE_I_COUNT(__VA_ARGS__), __VA_ARGS__)                        \
  while (0)
/* To the runtime this is an event. Its format tells the tools what it means. */
#define SHMTRACE_I_LINKED(meaning, source, ...)                                           \
  do                                                                                      \
    SHMTRACE_I_MARKER(SHMTRACE_I_LINK, source, SHMTRACE_I_FIRST(__VA_ARGS__, ~), meaning, \
                      SHMTRACE_I_COUNT(__VA_ARGS__), __VA_ARGS__)                         \
  while (0)
#define SHMTRACE_I_SCOPE_MARKER(source, ...)                                        \
  SHMTRACE_I_MARKER(SHMTRACE_I_SCOPE, source, SHMTRACE_I_FIRST(__VA_ARGS__, ~), "", \
                    SHMTRACE_I_COUNT(__VA_ARGS__), __VA_ARGS__)
#define SHMTRACE_I_MARKER(macro, source, name, format, count, ...) \
  SHMTRACE_I_BLOCK(macro, source, name, format, count, SHMTRACE_I_FIELDS(count, __VA_ARGS__))

#ifndef SHMTRACE_COMPILE_OUT

#define SHMTRACE_I_BLOCK(macro, source, name, format, count, fields)                            \
  {                                                                                             \
    struct shmtrace_site* shmtrace_i_site;                                                      \
    SHMTRACE_I_DECLARE(macro, count, name, format, fields)                                      \
    SHMTRACE_I_DEFINE_SITE(shmtrace_i_site, macro##_KIND, count, source, name, format, fields); \
    macro##_RUN(count, fields)                                                                  \
  }

#define SHMTRACE_I_DECLARATION(source, ...)                                        \
  const struct shmtrace_i_span SHMTRACE_I_PASTE(shmtrace_i_scope_, __COUNTER__)    \
      __attribute__((__cleanup__(shmtrace_i_leave), __unused__)) = __extension__({ \
        struct shmtrace_i_span shmtrace_i_opened = {SHMTRACE_I_NULL, 0};           \
        SHMTRACE_I_SCOPE_MARKER(source, __VA_ARGS__)                               \
        shmtrace_i_opened;                                                         \
      })

#define SHMTRACE_I_QUERY(source, name)                                                         \
  __extension__({                                                                              \
    struct shmtrace_site* shmtrace_i_asked;                                                    \
    SHMTRACE_I_CHECK_NAME(name)                                                                \
    SHMTRACE_I_DEFINE_SITE(shmtrace_i_asked, SHMTRACE_I_KIND_QUERY, 0, source, name, "", (~)); \
    SHMTRACE_I_IS_ON(shmtrace_i_asked);                                                        \
  })

#else

/* The fields stay in a branch that is never taken, so their variables count as used. */
#define SHMTRACE_I_BLOCK(macro, source, name, format, count, fields) \
  {                                                                  \
    if (0) {                                                         \
      SHMTRACE_I_DECLARE(macro, count, name, format, fields) {       \
        SHMTRACE_I_DECLARE_VALUES(count)                             \
        SHMTRACE_I_EVALUATE(count, fields)(void) shmtrace_i_values;  \
      }                                                              \
    }                                                                \
  }

#define SHMTRACE_I_DECLARATION(source, ...)                                                                \
  const int SHMTRACE_I_PASTE(shmtrace_i_scope_, __COUNTER__) __attribute__((__unused__)) = __extension__({ \
    SHMTRACE_I_SCOPE_MARKER(source, __VA_ARGS__)                                                           \
    0;                                                                                                     \
  })

#define SHMTRACE_I_QUERY(source, name) (sizeof("" name) == 0)

#endif

#endif
