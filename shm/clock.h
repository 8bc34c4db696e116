// The writers' clock: the CPU's counter where the kernel itself relies on it, else CLOCK_MONOTONIC.
#pragma once

#include <cerrno>
#include <cstdint>
#include <ctime>

namespace shmtrace::shm {

enum class ClockKind : uint32_t { kMonotonic = 0, kCounter = 1 };

/// Both clocks at one moment.
struct ClockPair {
  uint64_t ticks = 0;
  uint64_t ns = 0;
};

inline constexpr uint64_t kMillisecond = 1'000'000;
inline constexpr uint64_t kSecond = 1'000'000'000;

#if defined(__x86_64__)
/// No event is further than this from a ClockPair in its sub-buffer: about 0.1 s.
inline constexpr uint64_t kMaxTicksFromPair = uint64_t{1} << 28;
inline constexpr uint64_t kCounterType = 1;
inline uint64_t read_counter() { return __builtin_ia32_rdtsc(); }
#elif defined(__aarch64__)
inline constexpr uint64_t kMaxTicksFromPair = uint64_t{1} << 24;
inline constexpr uint64_t kCounterType = 2;
inline uint64_t read_counter() {
  uint64_t ticks = 0;
  // Without the isb the counter may be read ahead of earlier instructions, such as the taking of a lock.
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
#else
#error "shmtrace supports x86-64 and AArch64"
#endif

/// 0 if the kernel will not say.
inline uint64_t read_ns(clockid_t clock) {
  const int saved = errno;
  timespec now{};
  clock_gettime(clock, &now);
  errno = saved;  // The program may have its own clock_gettime.
  return static_cast<uint64_t>(now.tv_sec) * kSecond + now.tv_nsec;
}
inline uint64_t monotonic_ns() { return read_ns(CLOCK_MONOTONIC); }
/// CLOCK_REALTIME minus CLOCK_MONOTONIC.
int64_t calendar_offset_ns();

inline uint64_t read_ticks(ClockKind kind) {
  return kind == ClockKind::kCounter ? read_counter() : monotonic_ns();
}

/// The counter, if it is the kernel's clock source.
ClockKind choose_clock();
ClockPair read_clock_pair(ClockKind kind);
/// Differs between boots, machines and architectures, as the clocks do. 0 if unknown.
uint64_t boot_identity();

}  // namespace shmtrace::shm
