/* The lists of a module's points and events, which the linker gathers from all of its files. */
#ifndef SHMTRACE_LTTNG_DETAIL_MODULE_H
#define SHMTRACE_LTTNG_DETAIL_MODULE_H

#include "declare.h"

#if __has_attribute(__retain__)
#define SHMTRACE_I_LTTNG_LISTED(list) __attribute__((__section__(list), __used__, __retain__)) static
#else
#define SHMTRACE_I_LTTNG_LISTED(list) __attribute__((__section__(list), __used__)) static
#endif

/* clang-format off */
#define SHMTRACE_I_LTTNG_POINT(provider, name, pairs, linked)                                                \
  __attribute__((__weak__)) struct shmtrace_lttng_point SHMTRACE_I_LTTNG_NAME(point, provider, name) = {     \
      0, 0, linked, SHMTRACE_I_LTTNG_TEXT(provider) ":" SHMTRACE_I_LTTNG_TEXT(name),                         \
      SHMTRACE_I_LTTNG_TEXT pairs};                                                                          \
  SHMTRACE_I_LTTNG_LISTED("shmtrace_lttng_points") struct shmtrace_lttng_point*                              \
      SHMTRACE_I_LTTNG_NAME(listed_point, provider, name) = &SHMTRACE_I_LTTNG_NAME(point, provider, name);

#define SHMTRACE_I_LTTNG_DYNAMIC_POINT(provider, name, pairs) SHMTRACE_I_LTTNG_POINT(provider, name, pairs, 0)

/* The reference also makes the linker keep the provider, from an archive or under --as-needed. */
#define SHMTRACE_I_LTTNG_LINKED_POINT(provider, name, pairs)                                                 \
  extern SHMTRACE_I_LTTNG_PROVIDER_SCOPE struct shmtrace_lttng_event                                         \
      SHMTRACE_I_LTTNG_NAME(event, provider, name);                                                          \
  SHMTRACE_I_LTTNG_POINT(provider, name, pairs, &SHMTRACE_I_LTTNG_NAME(event, provider, name))
/* clang-format on */

SHMTRACE_I_LTTNG_BEGIN_C
extern SHMTRACE_I_LTTNG_PER_MODULE struct shmtrace_lttng_event* __start_shmtrace_lttng_events[];
extern SHMTRACE_I_LTTNG_PER_MODULE struct shmtrace_lttng_event* __stop_shmtrace_lttng_events[];
extern SHMTRACE_I_LTTNG_PER_MODULE struct shmtrace_lttng_point* __start_shmtrace_lttng_points[];
extern SHMTRACE_I_LTTNG_PER_MODULE struct shmtrace_lttng_point* __stop_shmtrace_lttng_points[];

SHMTRACE_I_LTTNG_PER_MODULE struct shmtrace_lttng_module shmtrace_i_lttng_module = {
    __start_shmtrace_lttng_events,
    __stop_shmtrace_lttng_events,
    __start_shmtrace_lttng_points,
    __stop_shmtrace_lttng_points,
    0,
    0};
SHMTRACE_I_LTTNG_END_C

__attribute__((__destructor__(101), __no_instrument_function__)) static void shmtrace_i_lttng_remove(void) {
  if (shmtrace_i_lttng_module.remove != 0) (shmtrace_i_lttng_module.remove)(&shmtrace_i_lttng_module);
}

#endif
