/* Turns the (type, name, type, name...) of TP_ARGS into parameters and arguments. */
#ifndef SHMTRACE_LTTNG_DETAIL_PAIRS_H
#define SHMTRACE_LTTNG_DETAIL_PAIRS_H

#include <shmtrace/detail/arguments.h>

/* `first`, and then a parameter or an argument for each pair. */
#define SHMTRACE_I_LTTNG_PARAMETERS(first, pairs) \
  SHMTRACE_I_LTTNG_PAIRS(SHMTRACE_I_LTTNG_PARAMETER, first, SHMTRACE_I_UNWRAP pairs)
#define SHMTRACE_I_LTTNG_ARGUMENTS(first, pairs) \
  SHMTRACE_I_LTTNG_PAIRS(SHMTRACE_I_LTTNG_ARGUMENT, first, SHMTRACE_I_UNWRAP pairs)
#define SHMTRACE_I_LTTNG_PARAMETER(type, name) , type name __attribute__((__unused__))
#define SHMTRACE_I_LTTNG_ARGUMENT(type, name) , name

/* The parameters with nothing before them, or void. Without pairs the list has one item, as has "void". */
#define SHMTRACE_I_LTTNG_OWN_PARAMETERS(pairs) \
  SHMTRACE_I_LTTNG_OR_VOID(SHMTRACE_I_LTTNG_PARAMETERS(void, pairs))
#define SHMTRACE_I_LTTNG_OR_VOID(...)                                                                       \
  SHMTRACE_I_PASTE(SHMTRACE_I_LTTNG_SKIP_, SHMTRACE_I_LTTNG_PICK(__VA_ARGS__, ~, ~, ~, ~, ~, ~, ~, ~, ~, 1, \
                                                                 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, ~))          \
  (__VA_ARGS__)
#define SHMTRACE_I_LTTNG_SKIP_0(only) only
#define SHMTRACE_I_LTTNG_SKIP_1(first, ...) __VA_ARGS__

#define SHMTRACE_I_LTTNG_PAIRS(M, first, ...)                                                             \
  first SHMTRACE_I_PASTE(SHMTRACE_I_LTTNG_PAIRS_,                                                         \
                         SHMTRACE_I_LTTNG_PICK(__VA_ARGS__, 10, odd_count, 9, odd_count, 8, odd_count, 7, \
                                               odd_count, 6, odd_count, 5, odd_count, 4, odd_count, 3,    \
                                               odd_count, 2, odd_count, 1, 0, ~))(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PICK(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, \
                              _18, _19, _20, picked, ...)                                                 \
  picked
#define SHMTRACE_I_LTTNG_PAIRS_odd_count(...) , shmtrace_needs_a_type_and_a_name_for_each_of_TP_ARGS error
#define SHMTRACE_I_LTTNG_PAIRS_0(M, nothing)
#define SHMTRACE_I_LTTNG_PAIRS_1(M, type, name) M(type, name)
#define SHMTRACE_I_LTTNG_PAIRS_2(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_1(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PAIRS_3(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_2(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PAIRS_4(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_3(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PAIRS_5(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_4(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PAIRS_6(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_5(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PAIRS_7(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_6(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PAIRS_8(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_7(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PAIRS_9(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_8(M, __VA_ARGS__)
#define SHMTRACE_I_LTTNG_PAIRS_10(M, type, name, ...) M(type, name) SHMTRACE_I_LTTNG_PAIRS_9(M, __VA_ARGS__)

#endif
