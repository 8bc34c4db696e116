// How the probes time their workloads.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

namespace shmtrace::test {

inline double now_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

inline void require(bool ok, const char* what) {
  if (ok) return;
  std::fprintf(stderr, "probe: %s\n", what);
  _exit(1);
}

inline uint64_t read_counter() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#endif
}

// The barrier makes each iteration load its flag anew; unrolling keeps the loop's own cost out of the figure.
template <auto Body>
[[gnu::noinline, gnu::flatten]] double cpu_ns_each(int32_t count) {
  const double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
  const auto once = [](int32_t i) __attribute__((always_inline)) {
    Body(i);
    asm volatile("" : : : "memory");
  };
  int32_t i = 0;
  for (; i + 4 <= count; i += 4) once(i), once(i + 1), once(i + 2), once(i + 3);
  for (; i < count; ++i) once(i);
  return (now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / count;
}

// The times between readings of the counter that have one event between them, sorted.
struct Latencies {
  static constexpr int32_t kMost = 1'000'000;
  static inline uint32_t ticks[kMost];
  static inline int32_t count;
  static inline double ns_per_tick;

  template <auto Body>
  static double measure(int32_t wanted) {
    count = std::min(wanted, kMost);
    std::fill_n(ticks, count, 0);
    const double start = now_ns(CLOCK_MONOTONIC);
    const uint64_t first = read_counter();
    uint64_t last = first;
    for (int32_t i = 0; i < count; ++i) {
      Body(i);
      const uint64_t now = read_counter();
      ticks[i] = static_cast<uint32_t>(now - std::exchange(last, now));
    }
    ns_per_tick = (now_ns(CLOCK_MONOTONIC) - start) / static_cast<double>(last - first);
    std::sort(ticks, ticks + count);
    return at(5000);
  }

  static double at(int32_t per_ten_thousand) {
    const int64_t rank = (count - 1) * int64_t{per_ten_thousand} / 10000;
    return ticks[rank] * ns_per_tick;
  }
};

}  // namespace shmtrace::test
