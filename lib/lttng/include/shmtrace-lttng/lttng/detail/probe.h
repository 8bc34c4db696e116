/* The second reading of a provider's header: a probe and a description for each class, and a site for each
 * tracepoint. A probe does what a marker does once it is known to be on. */
#ifndef SHMTRACE_LTTNG_DETAIL_PROBE_H
#define SHMTRACE_LTTNG_DETAIL_PROBE_H

#include <shmtrace/detail/values.h>

#include "module.h"

/* Applies a macro to each of (a)(b)(c). Its _A and _B forms call each other, which one macro cannot do to
 * itself, and the name that is left over is pasted into an empty one. */
#define SHMTRACE_I_LTTNG_EACH(macro, items) SHMTRACE_I_LTTNG_END(macro##_A items)
#define SHMTRACE_I_LTTNG_END(...) SHMTRACE_I_LTTNG_END_NOW(__VA_ARGS__)
#define SHMTRACE_I_LTTNG_END_NOW(...) __VA_ARGS__##_END

#define SHMTRACE_I_LTTNG_ROW(value, ...) {__VA_ARGS__},
#define SHMTRACE_I_LTTNG_ROW_A(...) SHMTRACE_I_LTTNG_ROW(__VA_ARGS__) SHMTRACE_I_LTTNG_ROW_B
#define SHMTRACE_I_LTTNG_ROW_B(...) SHMTRACE_I_LTTNG_ROW(__VA_ARGS__) SHMTRACE_I_LTTNG_ROW_A
#define SHMTRACE_I_LTTNG_ROW_A_END
#define SHMTRACE_I_LTTNG_ROW_B_END

#define SHMTRACE_I_LTTNG_CHECK(value, name, labels, length, type, style) \
  SHMTRACE_I_LTTNG_ASSERT(((type)&15) != SHMTRACE_I_UNSUPPORTED,         \
                          "shmtrace: unsupported type for the field " name);
#define SHMTRACE_I_LTTNG_CHECK_A(...) SHMTRACE_I_LTTNG_CHECK(__VA_ARGS__) SHMTRACE_I_LTTNG_CHECK_B
#define SHMTRACE_I_LTTNG_CHECK_B(...) SHMTRACE_I_LTTNG_CHECK(__VA_ARGS__) SHMTRACE_I_LTTNG_CHECK_A
#define SHMTRACE_I_LTTNG_CHECK_A_END
#define SHMTRACE_I_LTTNG_CHECK_B_END

/* Two sums in one. Below 4096 are the bytes that the fields take in registers, which are too many if one
 * cannot go there. Above it are the fields that shmtrace_emit() cannot take. */
#define SHMTRACE_I_LTTNG_WEIGH(value, name, labels, length, type, style)    \
  +((type) > SHMTRACE_I_TYPE_POINTER ? 64 : SHMTRACE_I_SCALAR_SIZE(type)) + \
      (((style) & (SHMTRACE_I_LTTNG_UNWRITTEN | SHMTRACE_I_LTTNG_NETWORK)) != 0 ? 4096 : 0)
#define SHMTRACE_I_LTTNG_WEIGH_A(...) SHMTRACE_I_LTTNG_WEIGH(__VA_ARGS__) SHMTRACE_I_LTTNG_WEIGH_B
#define SHMTRACE_I_LTTNG_WEIGH_B(...) SHMTRACE_I_LTTNG_WEIGH(__VA_ARGS__) SHMTRACE_I_LTTNG_WEIGH_A
#define SHMTRACE_I_LTTNG_WEIGH_A_END
#define SHMTRACE_I_LTTNG_WEIGH_B_END

#define SHMTRACE_I_LTTNG_STORE(value, name, labels, length, type, style)                                     \
  shmtrace_i_lttng_store(&shmtrace_i_next, ((style)&SHMTRACE_I_LTTNG_UNWRITTEN) == 0 || shmtrace_i_selective \
                                               ? value                                                       \
                                               : shmtrace_i_bits(0, 0)),
#define SHMTRACE_I_LTTNG_STORE_A(...) SHMTRACE_I_LTTNG_STORE(__VA_ARGS__) SHMTRACE_I_LTTNG_STORE_B
#define SHMTRACE_I_LTTNG_STORE_B(...) SHMTRACE_I_LTTNG_STORE(__VA_ARGS__) SHMTRACE_I_LTTNG_STORE_A
#define SHMTRACE_I_LTTNG_STORE_A_END
#define SHMTRACE_I_LTTNG_STORE_B_END

#define SHMTRACE_I_LTTNG_PACK(value, name, labels, length, type, style) \
  shmtrace_i_lttng_pack(&shmtrace_i_packer, SHMTRACE_I_SCALAR_SIZE(type), style),
#define SHMTRACE_I_LTTNG_PACK_A(...) SHMTRACE_I_LTTNG_PACK(__VA_ARGS__) SHMTRACE_I_LTTNG_PACK_B
#define SHMTRACE_I_LTTNG_PACK_B(...) SHMTRACE_I_LTTNG_PACK(__VA_ARGS__) SHMTRACE_I_LTTNG_PACK_A
#define SHMTRACE_I_LTTNG_PACK_A_END
#define SHMTRACE_I_LTTNG_PACK_B_END

SHMTRACE_I_INLINE void shmtrace_i_lttng_store(struct shmtrace_value** next, struct shmtrace_value value) {
  *(*next)++ = value;
}

/* Whether a session filters or samples the event. The byte after the flag has a bit for each that does. */
SHMTRACE_I_INLINE int shmtrace_i_lttng_is_selective(const struct shmtrace_site* site) {
  const int64_t offset = __atomic_load_n(&site->flag, __ATOMIC_RELAXED);
  return __atomic_load_n(SHMTRACE_I_REINTERPRET(const uint8_t*, site) + offset + 1, __ATOMIC_RELAXED) != 0;
}

/* It goes through the values twice, for the written ones and then for the others. */
struct shmtrace_i_lttng_packer {
  const struct shmtrace_value* next;
  int unwritten;
  int offset;
  uint64_t words[4];
};

SHMTRACE_I_INLINE void shmtrace_i_lttng_pack(struct shmtrace_i_lttng_packer* packer, int size, int style) {
  const uint64_t bits = packer->next++->bits;
  if ((style & SHMTRACE_I_LTTNG_UNWRITTEN) != packer->unwritten) return;
  shmtrace_i_pack(packer->words, packer->offset, size, bits);
  packer->offset += size;
}

/* The fields and the call are one expression, which keeps the fields' temporaries alive. Its conditions are
 * constants, so one call is left. */
/* clang-format off */
#define SHMTRACE_I_LTTNG_CREATE_CLASS(provider, name, pairs, fields)                                         \
  SHMTRACE_I_LTTNG_BEGIN_C                                                                                   \
  static const struct shmtrace_lttng_field SHMTRACE_I_LTTNG_NAME(layout, provider, name)[] = {               \
      SHMTRACE_I_LTTNG_EACH(SHMTRACE_I_LTTNG_ROW, fields){0, 0, 0, 0, 0}};                                   \
  __attribute__((__no_instrument_function__)) static void SHMTRACE_I_LTTNG_NAME(probe, provider, name)(      \
      SHMTRACE_I_LTTNG_PARAMETERS(struct shmtrace_lttng_event* shmtrace_i_event, pairs)) {                   \
    enum {                                                                                                   \
      shmtrace_i_count =                                                                                     \
          sizeof SHMTRACE_I_LTTNG_NAME(layout, provider, name) / sizeof(struct shmtrace_lttng_field) - 1,    \
      shmtrace_i_weight = 0 SHMTRACE_I_LTTNG_EACH(SHMTRACE_I_LTTNG_WEIGH, fields)                            \
    };                                                                                                       \
    const int shmtrace_i_selective __attribute__((__unused__)) =                                             \
        shmtrace_i_weight >= 4096 ? shmtrace_i_lttng_is_selective(&shmtrace_i_event->site) : 0;              \
    struct shmtrace_value shmtrace_i_values[shmtrace_i_count + 1];                                           \
    struct shmtrace_value* shmtrace_i_next __attribute__((__unused__)) = shmtrace_i_values;                  \
    struct shmtrace_i_lttng_packer shmtrace_i_packer = {shmtrace_i_values, 0, 0, {0, 0, 0, 0}};              \
    SHMTRACE_I_LTTNG_EACH(SHMTRACE_I_LTTNG_CHECK, fields)                                                    \
    SHMTRACE_I_LTTNG_ASSERT(+shmtrace_i_count <= +SHMTRACE_I_LTTNG_MAX_FIELDS,                               \
                            "shmtrace: a tracepoint takes at most 56 fields, and a text sequence counts "    \
                            "as two: " SHMTRACE_I_LTTNG_TEXT(provider) ":" SHMTRACE_I_LTTNG_TEXT(name));     \
    SHMTRACE_I_LTTNG_EACH(SHMTRACE_I_LTTNG_STORE, fields)                                                    \
    shmtrace_i_count > 16 || shmtrace_i_weight % 4096 > 32                                                   \
        ? (shmtrace_i_count > 16 || shmtrace_i_weight >= 4096                                                \
               ? shmtrace_lttng_emit(shmtrace_i_event, shmtrace_i_values)                                    \
               : shmtrace_emit(&shmtrace_i_event->site, shmtrace_i_values))                                  \
        : (SHMTRACE_I_LTTNG_EACH(SHMTRACE_I_LTTNG_PACK, fields)                                              \
           shmtrace_i_packer.next = shmtrace_i_values,                                                       \
           shmtrace_i_packer.unwritten = SHMTRACE_I_LTTNG_UNWRITTEN,                                         \
           SHMTRACE_I_LTTNG_EACH(SHMTRACE_I_LTTNG_PACK, fields)                                              \
           shmtrace_i_weight % 4096 > 16                                                                     \
               ? shmtrace_emit4(&shmtrace_i_event->site, shmtrace_i_packer.words[0],                         \
                                shmtrace_i_packer.words[1], shmtrace_i_packer.words[2],                      \
                                shmtrace_i_packer.words[3])                                                  \
               : shmtrace_emit2(&shmtrace_i_event->site, shmtrace_i_packer.words[0],                         \
                                shmtrace_i_packer.words[1]));                                                \
  }                                                                                                          \
  extern SHMTRACE_I_LTTNG_PROVIDER_SCOPE const struct shmtrace_lttng_class                                   \
      SHMTRACE_I_LTTNG_NAME(class, provider, name);                                                          \
  const struct shmtrace_lttng_class SHMTRACE_I_LTTNG_NAME(class, provider, name) = {                         \
      SHMTRACE_I_REINTERPRET(void (*)(void), SHMTRACE_I_LTTNG_NAME(probe, provider, name)),                  \
      SHMTRACE_I_LTTNG_NAME(layout, provider, name)};                                                        \
  extern SHMTRACE_I_LTTNG_PER_MODULE const struct shmtrace_lttng_class                                       \
      SHMTRACE_I_LTTNG_NAME(own_class, provider, name);                                                      \
  const struct shmtrace_lttng_class SHMTRACE_I_LTTNG_NAME(own_class, provider, name) = {                     \
      SHMTRACE_I_REINTERPRET(void (*)(void), SHMTRACE_I_LTTNG_NAME(probe, provider, name)),                  \
      SHMTRACE_I_LTTNG_NAME(layout, provider, name)};                                                        \
  SHMTRACE_I_LTTNG_END_C

/* A level and a URI come earlier in the header, later or never, so they are weak symbols. The class may be
 * another provider's, so its visibility is left to its definition. The hidden `own` names keep a second
 * provider of the same tracepoint from being merged with the first by the loader. */
#define SHMTRACE_I_LTTNG_CREATE_INSTANCE(class_provider, class_name, provider, name, pairs)                  \
  SHMTRACE_I_LTTNG_BEGIN_C                                                                                   \
  extern const struct shmtrace_lttng_class SHMTRACE_I_LTTNG_NAME(class, class_provider, class_name);         \
  extern SHMTRACE_I_LTTNG_PER_MODULE const struct shmtrace_lttng_class                                       \
      SHMTRACE_I_LTTNG_NAME(own_class, class_provider, class_name);                                          \
  extern SHMTRACE_I_LTTNG_PER_MODULE const uint8_t SHMTRACE_I_LTTNG_NAME(level, provider, name);             \
  extern SHMTRACE_I_LTTNG_PER_MODULE const char SHMTRACE_I_LTTNG_NAME(uri, provider, name)[];                \
  extern SHMTRACE_I_LTTNG_PROVIDER_SCOPE struct shmtrace_lttng_event                                         \
      SHMTRACE_I_LTTNG_NAME(event, provider, name);                                                          \
  struct shmtrace_lttng_event SHMTRACE_I_LTTNG_NAME(event, provider, name) = {                               \
      {8, 1, SHMTRACE_I_KIND_EVENT, 0, 0, 0, 0, 0, 0, {0}, 0, 0, 0, 0},                                      \
      (void (*)(void))&SHMTRACE_I_LTTNG_NAME(own_class, class_provider, class_name),                         \
      &SHMTRACE_I_LTTNG_NAME(class, class_provider, class_name),                                             \
      SHMTRACE_I_LTTNG_TEXT(provider) ":" SHMTRACE_I_LTTNG_TEXT(name),                                       \
      SHMTRACE_I_LTTNG_TEXT pairs,                                                                           \
      &SHMTRACE_I_LTTNG_NAME(level, provider, name),                                                         \
      SHMTRACE_I_LTTNG_NAME(uri, provider, name)};                                                           \
  extern SHMTRACE_I_LTTNG_HIDDEN struct shmtrace_lttng_event SHMTRACE_I_LTTNG_NAME(own_event, provider, name)\
      __attribute__((__alias__(SHMTRACE_I_LTTNG_TEXT(SHMTRACE_I_LTTNG_NAME(event, provider, name)))));       \
  SHMTRACE_I_LTTNG_LISTED("shmtrace_lttng_events") struct shmtrace_lttng_event*                              \
      SHMTRACE_I_LTTNG_NAME(listed_event, provider, name) =                                                  \
          &SHMTRACE_I_LTTNG_NAME(own_event, provider, name);                                                 \
  SHMTRACE_I_LTTNG_END_C

#define SHMTRACE_I_LTTNG_CREATE_LEVEL(provider, name, value)                                                 \
  SHMTRACE_I_LTTNG_BEGIN_C                                                                                   \
  SHMTRACE_I_LTTNG_CHECK_LEVEL(value);                                                                       \
  extern SHMTRACE_I_LTTNG_PER_MODULE const uint8_t SHMTRACE_I_LTTNG_NAME(level, provider, name);             \
  const uint8_t SHMTRACE_I_LTTNG_NAME(level, provider, name) = (value);                                      \
  SHMTRACE_I_LTTNG_END_C

#define SHMTRACE_I_LTTNG_CREATE_URI(provider, name, text)                                                    \
  SHMTRACE_I_LTTNG_BEGIN_C                                                                                   \
  extern SHMTRACE_I_LTTNG_PER_MODULE const char SHMTRACE_I_LTTNG_NAME(uri, provider, name)[];                \
  const char SHMTRACE_I_LTTNG_NAME(uri, provider, name)[] = text;                                            \
  SHMTRACE_I_LTTNG_END_C

#define SHMTRACE_I_LTTNG_CREATE_ENUM(provider, name, ...)                                                    \
  SHMTRACE_I_LTTNG_BEGIN_C                                                                                   \
  const struct shmtrace_lttng_label SHMTRACE_I_LTTNG_NAME(enum, provider, name)[] = {                        \
      __VA_ARGS__{0, 0, 0, 0}};                                                                              \
  SHMTRACE_I_LTTNG_END_C
/* clang-format on */

#endif
