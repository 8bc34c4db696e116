/* The first reading of a provider's header: a point and a function to call for each tracepoint. */
#ifndef SHMTRACE_LTTNG_DETAIL_DECLARE_H
#define SHMTRACE_LTTNG_DETAIL_DECLARE_H

#include <shmtrace/detail/abi.h>
#include <shmtrace/detail/language.h>

#include "pairs.h"

#ifdef __cplusplus
#define SHMTRACE_I_LTTNG_BEGIN_C extern "C" {
#define SHMTRACE_I_LTTNG_END_C }
#define SHMTRACE_I_LTTNG_ASSERT static_assert
#else
#define SHMTRACE_I_LTTNG_BEGIN_C
#define SHMTRACE_I_LTTNG_END_C
#define SHMTRACE_I_LTTNG_ASSERT __extension__ _Static_assert
#endif

/* tracepoint.h makes one of these SHMTRACE_I_LTTNG_POINT_SCOPE, and one SHMTRACE_I_LTTNG_PROVIDER_SCOPE. */
#define SHMTRACE_I_LTTNG_SHARED __attribute__((__visibility__("default")))
#define SHMTRACE_I_LTTNG_HIDDEN __attribute__((__visibility__("hidden")))
#define SHMTRACE_I_LTTNG_PER_MODULE __attribute__((__weak__, __visibility__("hidden")))
/* 101 is the earliest priority open to programs. */
#define SHMTRACE_I_LTTNG_CONSTRUCTOR __attribute__((__constructor__(101), __no_instrument_function__)) static

#define SHMTRACE_I_LTTNG_NAME(what, provider, name) SHMTRACE_I_LTTNG_NAME_NOW(what##_, provider, name)
#define SHMTRACE_I_LTTNG_NAME_NOW(what, provider, name) shmtrace_lttng_##what##provider##___##name
#define SHMTRACE_I_LTTNG_TEXT(...) SHMTRACE_I_LTTNG_TEXT_NOW(__VA_ARGS__)
#define SHMTRACE_I_LTTNG_TEXT_NOW(...) #__VA_ARGS__

#define SHMTRACE_I_LTTNG_CHECK_LEVEL(level)                            \
  SHMTRACE_I_LTTNG_ASSERT((unsigned)(level) < SHMTRACE_I_LTTNG_LEVELS, \
                          "shmtrace: a log level is one of the LTTNG_UST_TRACEPOINT_LOGLEVEL constants")

/* Each macro of a provider's header goes to the version for the present reading. */
#define SHMTRACE_I_LTTNG_PASS SHMTRACE_I_LTTNG_DECLARE
#define SHMTRACE_I_LTTNG_IN_PASS(suffix) SHMTRACE_I_PASTE(SHMTRACE_I_LTTNG_PASS, suffix)

/* As for a marker's site, two loads are all that a tracepoint does while it is off. */
SHMTRACE_I_INLINE int shmtrace_i_lttng_is_on(const struct shmtrace_lttng_point* point) {
  const int64_t offset = __atomic_load_n(&point->flag, __ATOMIC_RELAXED);
  return __atomic_load_n(SHMTRACE_I_REINTERPRET(const uint8_t*, point) + offset, __ATOMIC_RELAXED) != 0;
}

SHMTRACE_I_INLINE struct shmtrace_lttng_event* shmtrace_i_lttng_twin(struct shmtrace_lttng_event* event) {
  void* const link = &event->site.format;
  return __atomic_load_n(SHMTRACE_I_REINTERPRET(shmtrace_lttng_link*, link), __ATOMIC_ACQUIRE);
}

/* The next provider to call, or null. If `first` has left the ring meanwhile, the walk would never get back
 * to it. */
SHMTRACE_I_INLINE struct shmtrace_lttng_event* shmtrace_i_lttng_after(struct shmtrace_lttng_event* event,
                                                                      struct shmtrace_lttng_event* first) {
  struct shmtrace_lttng_event* const next = shmtrace_i_lttng_twin(event);
  if (__builtin_expect(next == SHMTRACE_I_NULL, 1)) return SHMTRACE_I_NULL;
  return next != first && shmtrace_i_lttng_twin(first) != SHMTRACE_I_NULL ? next : SHMTRACE_I_NULL;
}

#define SHMTRACE_I_LTTNG_DECLARE_CLASS(...)
#define SHMTRACE_I_LTTNG_DECLARE_LEVEL(...)
#define SHMTRACE_I_LTTNG_DECLARE_URI(...)

#define SHMTRACE_I_LTTNG_DECLARE_ENUM(provider, name, ...)                                        \
  SHMTRACE_I_LTTNG_BEGIN_C                                                                        \
  extern SHMTRACE_I_LTTNG_PROVIDER_SCOPE const struct shmtrace_lttng_label SHMTRACE_I_LTTNG_NAME( \
      enum, provider, name)[];                                                                    \
  SHMTRACE_I_LTTNG_END_C

/* The function converts the arguments to their declared types. The acquire pairs with the runtime's binding
 * of the point. */
/* clang-format off */
#define SHMTRACE_I_LTTNG_CALLER(function, point, pairs, is_on)                                               \
  SHMTRACE_I_INLINE void function(SHMTRACE_I_LTTNG_OWN_PARAMETERS(pairs)) {                                  \
    typedef void shmtrace_i_probe(SHMTRACE_I_LTTNG_PARAMETERS(struct shmtrace_lttng_event*, pairs));         \
    struct shmtrace_lttng_event* const shmtrace_i_first =                                                    \
        (is_on) ? __atomic_load_n(&point.bound, __ATOMIC_ACQUIRE) : SHMTRACE_I_NULL;                         \
    struct shmtrace_lttng_event* shmtrace_i_event = shmtrace_i_first;                                        \
    for (; shmtrace_i_event != SHMTRACE_I_NULL;                                                              \
         shmtrace_i_event = shmtrace_i_lttng_after(shmtrace_i_event, shmtrace_i_first)) {                    \
      SHMTRACE_I_REINTERPRET(shmtrace_i_probe*, shmtrace_i_event->probe)(                                    \
          SHMTRACE_I_LTTNG_ARGUMENTS(shmtrace_i_event, pairs));                                              \
    }                                                                                                        \
  }

/* `fire` is for a caller that has just seen the flag on, and `call` for any other. */
#define SHMTRACE_I_LTTNG_DECLARE_INSTANCE(class_provider, class_name, provider, name, pairs)                 \
  SHMTRACE_I_LTTNG_BEGIN_C                                                                                   \
  extern SHMTRACE_I_LTTNG_POINT_SCOPE struct shmtrace_lttng_point                                            \
      SHMTRACE_I_LTTNG_NAME(point, provider, name);                                                          \
  SHMTRACE_I_LTTNG_DEFINITION(provider, name, pairs)                                                         \
  SHMTRACE_I_LTTNG_CALLER(SHMTRACE_I_LTTNG_NAME(fire, provider, name),                                       \
                          SHMTRACE_I_LTTNG_NAME(point, provider, name), pairs, 1)                            \
  SHMTRACE_I_LTTNG_CALLER(SHMTRACE_I_LTTNG_NAME(call, provider, name),                                       \
                          SHMTRACE_I_LTTNG_NAME(point, provider, name), pairs,                               \
                          shmtrace_i_lttng_is_on(&SHMTRACE_I_LTTNG_NAME(point, provider, name)))             \
  SHMTRACE_I_LTTNG_END_C
/* clang-format on */

/* Under LTTNG_UST_TRACEPOINT_DEFINE, this is one of the two macros in module.h. */
#define SHMTRACE_I_LTTNG_DEFINITION(provider, name, pairs)

#endif
