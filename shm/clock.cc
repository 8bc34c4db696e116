// Chooses the clock, and reads both clocks at once.
#include "shm/clock.h"

#include "shm/system.h"
#include "shm/text.h"

namespace shmtrace::shm {

int64_t calendar_offset_ns() { return static_cast<int64_t>(read_ns(CLOCK_REALTIME) - monotonic_ns()); }

ClockKind choose_clock() {
  char buffer[32];
  const std::string_view source(
      buffer,
      read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", buffer, sizeof buffer));
#if defined(__x86_64__)
  return source == "tsc\n" ? ClockKind::kCounter : ClockKind::kMonotonic;
#else
  return source == "arch_sys_counter\n" ? ClockKind::kCounter : ClockKind::kMonotonic;
#endif
}

ClockPair read_clock_pair(ClockKind kind) {
  if (kind == ClockKind::kMonotonic) {
    const uint64_t now = monotonic_ns();
    return {now, now};
  }
  // An interrupt or a cache miss can come between the readings, so keep the tightest of a few.
  ClockPair best;
  uint64_t best_spread = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t before = read_counter();
    const uint64_t ns = monotonic_ns();
    const uint64_t spread = read_counter() - before;
    if (spread <= best_spread) {
      best_spread = spread;
      best = {before + spread / 2, ns};
    }
  }
  return best;
}

uint64_t boot_identity() {
  char buffer[40];
  const size_t size = read_file("/proc/sys/kernel/random/boot_id", buffer, sizeof buffer);
  // An emulated program shares the boot of its host, and not the counter.
  return size == 0 ? 0 : hash_word(kCounterType, hash_bytes({buffer, size}));
}

}  // namespace shmtrace::shm
