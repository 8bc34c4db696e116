// The number of the CPU that a thread is running on.
#pragma once

#include <cstdint>

namespace shmtrace::shm {

/// A word that holds the calling thread's CPU: the kernel keeps one in glibc's rseq area. Where there is
/// none, the word never holds a CPU's number.
const uint32_t* cpu_word();

/// Asks libc if there is no rseq area. UINT32_MAX if the kernel will not say.
uint32_t current_cpu();

/// Tells a writer whether its ring's last kCpuRecord still holds. Zero means that the session wants none.
struct CpuWatch {
  static constexpr uint32_t kNone = INT32_MAX;

  const uint32_t* now;  ///< The cpu_word() of the writer's thread.
  uint32_t noted;

  bool is_wanted() const { return now != nullptr; }
  bool has_moved() const { return __atomic_load_n(now, __ATOMIC_RELAXED) != noted; }
};

}  // namespace shmtrace::shm
