// What the rows that time events share.
#pragma once

#include "test/bench/figure.h"
#include "test/bench/tracers.h"

namespace shmtrace::test {

inline constexpr int kRepetitions = 11;
/// Long enough for the collector to write while we measure, and short enough to fit in a ring.
inline constexpr int kBurst = 400'000;
inline constexpr int kLttngBurst = 100'000;

/// Warms a workload up and returns its measurement.
inline std::function<double()> warmed(Recording& recording, const char* workload, int count,
                                      int warm_ups = 1) {
  for (int i = 0; i < warm_ups; ++i) recording.run(workload, count);
  recording.begin_timing();
  return [&recording, workload, count] { return recording.run(workload, count); };
}

}  // namespace shmtrace::test
