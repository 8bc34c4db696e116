/* Builds field values, and packs small ones into registers. All of it folds away in an optimised build. */
#ifndef SHMTRACE_DETAIL_VALUES_H
#define SHMTRACE_DETAIL_VALUES_H

#include "abi.h"
#include "language.h"

/* The type of a field that cannot be recorded. */
#define SHMTRACE_I_UNSUPPORTED 0
#define SHMTRACE_I_UNBOUNDED UINT64_MAX

#define SHMTRACE_I_INTEGER_TYPE(size, is_signed)                                                        \
  ((size) > 8 ? SHMTRACE_I_UNSUPPORTED                                                                  \
              : ((is_signed) ? SHMTRACE_I_TYPE_I8 : SHMTRACE_I_TYPE_U8) + ((size) > 1) + ((size) > 2) + \
                    ((size) > 4))

/* The bytes in a scalar, from a table with a hex digit for each type and type 0 last. */
#define SHMTRACE_I_SCALAR_SIZE(type) SHMTRACE_I_CAST(int, (0x8841842184211 >> (4 * ((type)&15))) & 15)

/* A long double is recorded as a double, so an array of them cannot be copied as it lies. */
#define SHMTRACE_I_ARRAY_TYPE(element, size)                                        \
  ((element) != SHMTRACE_I_UNSUPPORTED && SHMTRACE_I_SCALAR_SIZE(element) == (size) \
       ? SHMTRACE_I_TYPE_ARRAY | (element)                                          \
       : SHMTRACE_I_UNSUPPORTED)

/* Holds a signed or an unsigned size with its sign intact. */
#ifdef __SIZEOF_INT128__
__extension__ typedef __int128 shmtrace_i_any_size;
#else
typedef int64_t shmtrace_i_any_size;
#endif

SHMTRACE_I_INLINE struct shmtrace_value shmtrace_i_bits(uint64_t bits, uint64_t size) {
  const struct shmtrace_value value = {bits, size};
  return value;
}

SHMTRACE_I_INLINE struct shmtrace_value shmtrace_i_float(float number) {
  uint32_t bits = 0;
  __builtin_memcpy(&bits, &number, sizeof bits);
  return shmtrace_i_bits(bits, 0);
}

SHMTRACE_I_INLINE struct shmtrace_value shmtrace_i_double(double number) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &number, sizeof bits);
  return shmtrace_i_bits(bits, 0);
}

SHMTRACE_I_INLINE struct shmtrace_value shmtrace_i_range(const volatile void* data,
                                                         shmtrace_i_any_size size) {
  return shmtrace_i_bits(SHMTRACE_I_REINTERPRET(uintptr_t, data),
                         size < 0 ? 0 : SHMTRACE_I_CAST(uint64_t, size));
}

/* Puts the low `size` bytes of `bits` at a byte offset in zeroed words. Shifts fold better than memcpy. */
SHMTRACE_I_INLINE void shmtrace_i_pack(uint64_t* words, int offset, int size, uint64_t bits) {
  const uint64_t low = bits & (UINT64_MAX >> (64 - 8 * size));
  const int shift = 8 * (offset % 8);
  words[offset / 8] |= low << shift;
  if (shift + 8 * size > 64) {
    words[offset / 8 + 1] |= low >> (64 - shift);
  }
}

/* Never called: it is there for the compiler's format check. */
int shmtrace_i_check_format(const char* format, ...) __attribute__((__format__(__printf__, 1, 2)));

#endif
