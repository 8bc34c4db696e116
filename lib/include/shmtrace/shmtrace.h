/* shmtrace markers, for C11 and C++17 or later with gcc or clang. docs/markers.md is the reference.
 *
 * Every macro takes the marker's name, a "group:name" string literal, and then up to 16 fields. A field is
 * an integer, bool, float, enum, pointer, C string, std::string, std::string_view or array of numbers, and
 * is named after its expression. Fields are evaluated once, left to right, and only while the marker is on.
 *
 * Link with `pkg-config --libs shmtrace`, or define SHMTRACE_COMPILE_OUT to compile the markers away. */
#ifndef SHMTRACE_SHMTRACE_H
#define SHMTRACE_SHMTRACE_H

#if defined(__cplusplus) && __cplusplus < 201703L
#error "shmtrace needs C++17 or later: compile with -std=c++17"
#else
#include "detail/marker.h"
#endif

/* SHMTRACE_EVENT(name, field...): something happened. */
#define SHMTRACE_EVENT(...) SHMTRACE_I_STATEMENT(SHMTRACE_I_EVENT, #__VA_ARGS__, __VA_ARGS__)

/* SHMTRACE_SCOPE(name, field...): a span from here to the end of the block. It is a declaration. */
#define SHMTRACE_SCOPE(...) SHMTRACE_I_DECLARATION(#__VA_ARGS__, __VA_ARGS__)

/* SHMTRACE_BEGIN(name, field...), SHMTRACE_END(name, field...): the two ends of a span, in one thread. */
#define SHMTRACE_BEGIN(...) SHMTRACE_I_STATEMENT(SHMTRACE_I_BEGIN, #__VA_ARGS__, __VA_ARGS__)
#define SHMTRACE_END(...) SHMTRACE_I_STATEMENT(SHMTRACE_I_END, #__VA_ARGS__, __VA_ARGS__)

/* SHMTRACE_ASYNC_BEGIN(name, id, field...), SHMTRACE_ASYNC_END(name, id, field...): the two ends of a span
 * that may overlap others and end on any thread. They pair by process, name and id, an integer or a pointer.
 */
#define SHMTRACE_ASYNC_BEGIN(...) SHMTRACE_I_LINKED("shmtrace:async_begin", #__VA_ARGS__, __VA_ARGS__)
#define SHMTRACE_ASYNC_END(...) SHMTRACE_I_LINKED("shmtrace:async_end", #__VA_ARGS__, __VA_ARGS__)

/* SHMTRACE_FLOW(name, id, field...): links the spans that pass it with one id, in any thread or process. */
#define SHMTRACE_FLOW(...) SHMTRACE_I_LINKED("shmtrace:flow", #__VA_ARGS__, __VA_ARGS__)

/* SHMTRACE_COUNTER(name, number): the present value of something to plot. */
#define SHMTRACE_COUNTER(...) SHMTRACE_I_STATEMENT(SHMTRACE_I_COUNTER, #__VA_ARGS__, __VA_ARGS__)

/* SHMTRACE_PRINTF(name, format, field...): a message. The literal format is applied when the trace is read.
 */
#define SHMTRACE_PRINTF(...) SHMTRACE_I_FORMATTED(#__VA_ARGS__, __VA_ARGS__)

/* SHMTRACE_STATE(name, key, field...): an event that is also kept, the latest per key, for traces that start
 * later. SHMTRACE_STATE_CLEAR(name, key) drops it. Both evaluate their fields even while the marker is off.
 */
#define SHMTRACE_STATE(...) SHMTRACE_I_STATEMENT(SHMTRACE_I_STATE, #__VA_ARGS__, __VA_ARGS__)
#define SHMTRACE_STATE_CLEAR(...) SHMTRACE_I_STATEMENT(SHMTRACE_I_STATE_CLEAR, #__VA_ARGS__, __VA_ARGS__)

/* An expression: is the marker of this name on? */
#define SHMTRACE_ENABLED(name) SHMTRACE_I_QUERY(#name, name)

/* Fields with a name of your choice, for use inside the macros above. A negative size counts as 0. */

/* SHMTRACE_FIELD(name, expression) */
#define SHMTRACE_FIELD(name, ...) SHMTRACE_I_NAMED(SHMTRACE_I_PLAIN, #name, (__VA_ARGS__), ~)
/* Text up to its first NUL, and at most `size` bytes of it. */
#define SHMTRACE_STRING(name, text, size) SHMTRACE_I_NAMED(SHMTRACE_I_STRING, #name, (text), (size))
/* Exactly `size` bytes. */
#define SHMTRACE_BYTES(name, data, size) SHMTRACE_I_NAMED(SHMTRACE_I_BYTES, #name, (data), (size))
/* `count` numbers, of the type that `items` points to. */
#define SHMTRACE_ARRAY(name, items, count) SHMTRACE_I_NAMED(SHMTRACE_I_ARRAY, #name, (items), (count))

#endif
