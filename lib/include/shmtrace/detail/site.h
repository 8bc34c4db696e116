/* Defines a marker's site, lists a module's sites at start-up, and tests whether a site is on. */
#ifndef SHMTRACE_DETAIL_SITE_H
#define SHMTRACE_DETAIL_SITE_H

#include "abi.h"
#include "arguments.h"
#include "language.h"

#if defined(__x86_64__) && defined(__LP64__)
#define SHMTRACE_I_ASM_ADDRESS \
  "lea {.Lshmtrace%=(%%rip), %[shmtrace_at]|%[shmtrace_at], [rip + .Lshmtrace%=]}"
#define SHMTRACE_I_ASM_TEXT(operand) ".long %c[" #operand "] - .Lshmtrace%=\n"
#define SHMTRACE_I_ASM_SYMBOL "i"
#define SHMTRACE_I_ASM_COPY "mov {%1, %0|%0, %1}"
#elif defined(__AARCH64EL__) && defined(__LP64__)
#define SHMTRACE_I_ASM_ADDRESS \
  "adrp %[shmtrace_at], .Lshmtrace%=\nadd %[shmtrace_at], %[shmtrace_at], :lo12:.Lshmtrace%="
#define SHMTRACE_I_ASM_TEXT(operand) ".long %[" #operand "] - .Lshmtrace%=\n"
#define SHMTRACE_I_ASM_SYMBOL "S"
#define SHMTRACE_I_ASM_COPY "mov %0, %1"
#else
#error "shmtrace supports x86-64 and AArch64; define SHMTRACE_COMPILE_OUT for other targets"
#endif

#define SHMTRACE_I_ASM_TYPE(index, ...) ".byte %c[shmtrace_type" #index "]\n"
#define SHMTRACE_I_TYPE_OPERAND(index, ...) , [shmtrace_type##index] "i"(SHMTRACE_I_RECORDED_TYPE(index))
#define SHMTRACE_I_LABEL(index, form, mark, label, ...) mark label "\0"

/* Lays out a `struct shmtrace_site` and sets `variable` to its address. It is assembly because gcc refuses a
 * section attribute in an inline function and ignores it in a template. The site refers only to string
 * literals, so it stays sound when the linker discards its function; the runtime merges the copies that this
 * and inlining leave. "inline" keeps the many lines from counting against the function's size. */
/* clang-format off */
#define SHMTRACE_I_DEFINE_SITE(variable, kind_, count_, source_, name_, format_, fields)            \
  __asm__ __inline__(                                                                               \
      ".pushsection shmtrace_sites, \"awR\"\n"                                                      \
      ".balign 64\n"                                                                                \
      ".Lshmtrace%=:\n"                                                                             \
      ".quad 8\n"                                                                                   \
      ".byte 1, %c[shmtrace_kind], " #count_ ", 0\n"                                                \
      SHMTRACE_I_ASM_TEXT(shmtrace_name)                                                            \
      ".if %c[shmtrace_formatted]\n" SHMTRACE_I_ASM_TEXT(shmtrace_format) ".else\n.long 0\n.endif\n" \
      SHMTRACE_I_ASM_TEXT(shmtrace_source)                                                          \
      SHMTRACE_I_ASM_TEXT(shmtrace_labels)                                                          \
      SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_ASM_TYPE, count_, fields)                                    \
      ".zero 36 - " #count_ "\n"                                                                    \
      ".popsection\n"                                                                               \
      SHMTRACE_I_ASM_ADDRESS                                                                        \
      : [shmtrace_at] "=r"(variable)                                                                \
      : [shmtrace_kind] "i"(kind_),                                                                 \
        [shmtrace_formatted] "i"((kind_) == SHMTRACE_I_KIND_PRINTF || sizeof(format_) > 1 ? 1 : 0), \
        [shmtrace_name] SHMTRACE_I_ASM_SYMBOL(name_),                                               \
        [shmtrace_format] SHMTRACE_I_ASM_SYMBOL(format_),                                           \
        [shmtrace_source] SHMTRACE_I_ASM_SYMBOL(source_),                                           \
        [shmtrace_labels] SHMTRACE_I_ASM_SYMBOL(                                                    \
            "" SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_LABEL, count_, fields))                             \
        SHMTRACE_I_FOR_FIELDS(SHMTRACE_I_TYPE_OPERAND, count_, fields))
/* clang-format on */

SHMTRACE_I_ASSERT(sizeof(struct shmtrace_site) == 64 &&
                      __builtin_offsetof(struct shmtrace_site, types) == 64 - 36,
                  "the assembly above must match struct shmtrace_site");

/* A site that is not listed yet is its own flag, and set, so this is all that a marker does while off. */
SHMTRACE_I_INLINE uint8_t shmtrace_i_flag(const struct shmtrace_site* site) {
  const int64_t offset = __atomic_load_n(&site->flag, __ATOMIC_RELAXED);
  return __atomic_load_n(SHMTRACE_I_REINTERPRET(const uint8_t*, site) + offset, __ATOMIC_RELAXED);
}

/* Whether a site whose flag is set is really on. The acquire pairs with the runtime's listing of the site. */
SHMTRACE_I_INLINE int shmtrace_i_confirm(struct shmtrace_site* site) {
  return __builtin_expect(__atomic_load_n(&site->unregistered, __ATOMIC_ACQUIRE) == 1, 0) == 0 ||
         shmtrace_register_site(site) != 0;
}

/* The calls that follow need the site in a callee-saved register. The copy lets the first test use a scratch
 * one, so that a small function need not save any while its marker is off. */
#define SHMTRACE_I_IS_ON(site)                                            \
  (__builtin_expect(shmtrace_i_flag(site) != 0, 0) &&                     \
   __extension__({                                                        \
     __asm__ __volatile__(SHMTRACE_I_ASM_COPY : "=&r"(site) : "r"(site)); \
     shmtrace_i_confirm(site);                                            \
   }) != 0)

/* What a SHMTRACE_SCOPE keeps until the end of its block. */
struct shmtrace_i_span {
  struct shmtrace_site* site;
  uint64_t token; /* 0 if the span did not begin. */
};

SHMTRACE_I_INLINE void shmtrace_i_leave(const struct shmtrace_i_span* span) {
  if (__builtin_expect(span->token != 0, 0)) {
    shmtrace_close(span->site, span->token);
  }
}

#ifdef __cplusplus
extern "C" {
#endif
/* The linker defines these for each module that has sites. */
extern struct shmtrace_site __start_shmtrace_sites[] __attribute__((__weak__, __visibility__("hidden")));
extern struct shmtrace_site __stop_shmtrace_sites[] __attribute__((__weak__, __visibility__("hidden")));
#ifdef __cplusplus
}
#endif

/* 101 is the earliest priority open to programs. */
__attribute__((__constructor__(101), __no_instrument_function__)) static void shmtrace_i_list_sites(void) {
  shmtrace_register_module(__start_shmtrace_sites, __stop_shmtrace_sites);
}

#endif
