/* What C and C++ spell differently. */
#ifndef SHMTRACE_DETAIL_LANGUAGE_H
#define SHMTRACE_DETAIL_LANGUAGE_H

#define SHMTRACE_I_INLINED __attribute__((__always_inline__, __no_instrument_function__))

#ifdef __cplusplus
#define SHMTRACE_I_INLINE SHMTRACE_I_INLINED inline
#define SHMTRACE_I_ASSERT static_assert
#define SHMTRACE_I_CAST(type, value) static_cast<type>(value)
#define SHMTRACE_I_REINTERPRET(type, value) reinterpret_cast<type>(value)
#define SHMTRACE_I_NULL nullptr
#else
/* Not static, because a C function that is `inline` and not static may not call a static one. */
#define SHMTRACE_I_INLINE SHMTRACE_I_INLINED __attribute__((__gnu_inline__)) extern __inline__
#define SHMTRACE_I_ASSERT _Static_assert
#define SHMTRACE_I_CAST(type, value) ((type)(value))
#define SHMTRACE_I_REINTERPRET(type, value) ((type)(value))
#define SHMTRACE_I_NULL ((void*)0)
#endif

#endif
