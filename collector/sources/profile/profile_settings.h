// What the profiler samples, and by which means.
#pragma once

#include <cstdint>

#include "shm/clock.h"

namespace shmtrace::collector {

inline constexpr char kProfileOption[] = "--profile";

struct ProfileSettings {
  enum class Sleeps : uint8_t {
    kIgnored,
    kBySwitches,  ///< The kernel copies the stack at each context switch.
    kBySampling,  ///< We read the stacks of those that are asleep, through /proc.
  };

  /// Not a round number, so as not to keep step with a program's timers.
  uint64_t rate_hz = 999;
  uint64_t stack_bytes = 16384;
  bool includes_kernel = false;  ///< Without it, time in system calls and page faults gives no samples.
  Sleeps sleeps = Sleeps::kIgnored;

  uint64_t period_ns() const { return shm::kSecond / rate_hz; }
};

}  // namespace shmtrace::collector
