/* Takes a marker's argument list apart in the preprocessor.
 *
 * A field is handed around as (form, mark, label, value, size): its form is PLAIN, STRING, BYTES or ARRAY,
 * and its mark is "=" if the user chose the label. */
#ifndef SHMTRACE_DETAIL_ARGUMENTS_H
#define SHMTRACE_DETAIL_ARGUMENTS_H

#define SHMTRACE_I_PASTE(a, b) SHMTRACE_I_PASTE_NOW(a, b)
#define SHMTRACE_I_PASTE_NOW(a, b) a##b
#define SHMTRACE_I_UNWRAP(...) __VA_ARGS__
#define SHMTRACE_I_FIRST(first, ...) first
#define SHMTRACE_I_SECOND(...) SHMTRACE_I_SECOND_NOW(__VA_ARGS__)
#define SHMTRACE_I_SECOND_NOW(first, second, ...) second

/* How many arguments follow the first: 0 to 16, or 17 for too many. */
#define SHMTRACE_I_COUNT(...)                                                                              \
  SHMTRACE_I_PICK(__VA_ARGS__, 17, 17, 17, 17, 17, 17, 17, 17, 17, 17, 17, 17, 17, 17, 17, 17, 16, 15, 14, \
                  13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define SHMTRACE_I_PICK(_0, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, _18, \
                        _19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, count, ...)    \
  count

/* A named field must differ from every expression, and those may start with parentheses and hold commas in
 * them. So it is eight groups of parentheses in a row, which only it carries through to the last probe. */
#define SHMTRACE_I_NAMED(form, label, value, size) ()()()()()()()(form, "=", label, value, size)
#define SHMTRACE_I_PROBE_1(...) SHMTRACE_I_PROBE_2
#define SHMTRACE_I_PROBE_2(...) SHMTRACE_I_PROBE_3
#define SHMTRACE_I_PROBE_3(...) SHMTRACE_I_PROBE_4
#define SHMTRACE_I_PROBE_4(...) SHMTRACE_I_PROBE_5
#define SHMTRACE_I_PROBE_5(...) SHMTRACE_I_PROBE_6
#define SHMTRACE_I_PROBE_6(...) SHMTRACE_I_PROBE_7
#define SHMTRACE_I_PROBE_7(...) SHMTRACE_I_PROBE_8
#define SHMTRACE_I_PROBE_8(...) ~, (__VA_ARGS__)

/* A comma, and the field that an argument stands for. */
#define SHMTRACE_I_PARSE(unused, index, argument) \
  , SHMTRACE_I_SECOND(SHMTRACE_I_PROBE_1 argument, (SHMTRACE_I_PLAIN, "", #argument, (argument), ~), ~)

/* SHMTRACE_I_EACH_n(macro, context, ignored, item...) is macro(context, index, item) for each of n items. */
#define SHMTRACE_I_EACH_0(M, C, _)
#define SHMTRACE_I_EACH_1(M, C, _, a) SHMTRACE_I_EACH_0(M, C, _) M(C, 0, a)
#define SHMTRACE_I_EACH_2(M, C, _, a, b) SHMTRACE_I_EACH_1(M, C, _, a) M(C, 1, b)
#define SHMTRACE_I_EACH_3(M, C, _, a, b, c) SHMTRACE_I_EACH_2(M, C, _, a, b) M(C, 2, c)
#define SHMTRACE_I_EACH_4(M, C, _, a, b, c, d) SHMTRACE_I_EACH_3(M, C, _, a, b, c) M(C, 3, d)
#define SHMTRACE_I_EACH_5(M, C, _, a, b, c, d, e) SHMTRACE_I_EACH_4(M, C, _, a, b, c, d) M(C, 4, e)
#define SHMTRACE_I_EACH_6(M, C, _, a, b, c, d, e, f) SHMTRACE_I_EACH_5(M, C, _, a, b, c, d, e) M(C, 5, f)
#define SHMTRACE_I_EACH_7(M, C, _, a, b, c, d, e, f, g) \
  SHMTRACE_I_EACH_6(M, C, _, a, b, c, d, e, f) M(C, 6, g)
#define SHMTRACE_I_EACH_8(M, C, _, a, b, c, d, e, f, g, h) \
  SHMTRACE_I_EACH_7(M, C, _, a, b, c, d, e, f, g) M(C, 7, h)
#define SHMTRACE_I_EACH_9(M, C, _, a, b, c, d, e, f, g, h, i) \
  SHMTRACE_I_EACH_8(M, C, _, a, b, c, d, e, f, g, h) M(C, 8, i)
#define SHMTRACE_I_EACH_10(M, C, _, a, b, c, d, e, f, g, h, i, j) \
  SHMTRACE_I_EACH_9(M, C, _, a, b, c, d, e, f, g, h, i) M(C, 9, j)
#define SHMTRACE_I_EACH_11(M, C, _, a, b, c, d, e, f, g, h, i, j, k) \
  SHMTRACE_I_EACH_10(M, C, _, a, b, c, d, e, f, g, h, i, j) M(C, 10, k)
#define SHMTRACE_I_EACH_12(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l) \
  SHMTRACE_I_EACH_11(M, C, _, a, b, c, d, e, f, g, h, i, j, k) M(C, 11, l)
#define SHMTRACE_I_EACH_13(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l, m) \
  SHMTRACE_I_EACH_12(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l) M(C, 12, m)
#define SHMTRACE_I_EACH_14(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n) \
  SHMTRACE_I_EACH_13(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l, m) M(C, 13, n)
#define SHMTRACE_I_EACH_15(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o) \
  SHMTRACE_I_EACH_14(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n) M(C, 14, o)
#define SHMTRACE_I_EACH_16(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p) \
  SHMTRACE_I_EACH_15(M, C, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o) M(C, 15, p)

/* macro(index, form, mark, label, value, size) for each field. `fields` is (~, field...). */
#define SHMTRACE_I_FOR_FIELDS(macro, count, fields) \
  SHMTRACE_I_WALK(SHMTRACE_I_EACH_##count, macro, SHMTRACE_I_UNWRAP fields)
#define SHMTRACE_I_WALK(each, macro, ...) each(SHMTRACE_I_VISIT, macro, __VA_ARGS__)
#define SHMTRACE_I_VISIT(macro, index, field) SHMTRACE_I_VISIT_NOW(macro, index, SHMTRACE_I_UNWRAP field)
#define SHMTRACE_I_VISIT_NOW(macro, ...) macro(__VA_ARGS__)

/* (~, field...) from a name and its arguments. Too many give none, so that one error says what is wrong. */
#define SHMTRACE_I_FIELDS(count, ...) (~SHMTRACE_I_EACH_##count(SHMTRACE_I_PARSE, ~, __VA_ARGS__))
#define SHMTRACE_I_EACH_17(...)

#endif
