// Keeps the compiler from using vector registers in the file that includes it, which it must do first.
#pragma once

// Without the optimiser, or with a sanitizer, the code would still call functions that use them.
#if defined(__x86_64__) && defined(__OPTIMIZE__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#pragma GCC target("general-regs-only")
#define SHMTRACE_GENERAL_REGISTERS_ONLY 1
#else
#define SHMTRACE_GENERAL_REGISTERS_ONLY 0
#endif
