// Finds the CPU's number in glibc's rseq area, or asks for it.
#include "shm/cpu.h"

#include <sched.h>

#include <cerrno>
#include <cstddef>

// Weak, since glibc has them only from 2.35.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] const ptrdiff_t __rseq_offset;
extern "C" [[gnu::weak, gnu::visibility("default")]] const unsigned __rseq_size;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace shmtrace::shm {

const uint32_t* cpu_word() {
  static constexpr uint32_t kUnregistered = UINT32_MAX - 1;
  constexpr ptrdiff_t kCpuIdOffset = 4;  // In the kernel's `struct rseq`.
  if (&__rseq_size == nullptr || __rseq_size == 0) return &kUnregistered;
  return reinterpret_cast<const uint32_t*>(static_cast<char*>(__builtin_thread_pointer()) + __rseq_offset +
                                           kCpuIdOffset);
}

uint32_t current_cpu() {
  if (const uint32_t cpu = __atomic_load_n(cpu_word(), __ATOMIC_RELAXED); cpu < CpuWatch::kNone) return cpu;
  const int saved = errno;
  const int cpu = sched_getcpu();
  errno = saved;
  return static_cast<uint32_t>(cpu);
}

}  // namespace shmtrace::shm
