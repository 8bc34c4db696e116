// Converts the writers' ticks to CLOCK_MONOTONIC nanoseconds.
#pragma once

#include <algorithm>
#include <deque>

#include "shm/segment.h"

namespace shmtrace::collector {

/// Bounds a time read from a segment, so that nothing downstream can overflow.
inline uint64_t sane_ns(uint64_t ns) { return std::min(ns, uint64_t{1} << 61); }

/// A straight line through one ClockPair.
struct Line {
  shm::ClockPair origin;
  int64_t slope = int64_t{1} << 32;  ///< Nanoseconds per tick, times 2^32.
  uint64_t until = UINT64_MAX;       ///< Later ticks need another line.

  int64_t operator()(uint64_t ticks) const {
    __extension__ using Wide = __int128;
    return static_cast<int64_t>(
        origin.ns + static_cast<uint64_t>(Wide{static_cast<int64_t>(ticks - origin.ticks)} * slope >> 32));
  }
};

/// Converts all processes' ticks with one function, so that their events keep their order. The function is
/// made of straight lines that follow the kernel's clock as NTP adjusts it. Once a tick has been converted,
/// its time never changes.
class Timeline {
 public:
  Timeline();

  /// Roughly how many ticks of the counter pass in that time.
  uint64_t ticks_in(uint64_t ns) const;

  /// Extends the function up to now. Call it after finding events and before converting them.
  void advance();

  /// Returns the line for an event at `ticks`, whose sub-buffer has the readings `pair`. If the shared
  /// function does not reach back that far or disagrees with the pair (another boot, a suspend, a time
  /// namespace), the line goes through the pair itself.
  Line line_at(uint64_t ticks, shm::ClockPair pair, const shm::ProcessInfo& process) const;

 private:
  void restart(shm::ClockPair now);
  Line shared_line(uint64_t ticks, const shm::ProcessInfo& process) const;

  uint64_t boot_;
  std::deque<Line> lines_;
  uint64_t reached_ = 0;  // Ticks.
  shm::ClockPair anchor_;
  uint64_t baseline_ns_ = 0;
  int64_t slope_ = 0;
};

}  // namespace shmtrace::collector
