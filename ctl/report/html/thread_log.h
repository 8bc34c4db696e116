// What a thread has done inside the slices that it has open, so that a waterfall can be drawn when one turns
// out to be slow. Its memory is bounded: when it is full, it merges narrow bars that lie close together, and
// if need be drops the narrowest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "trace/model/cpu_clock.h"

namespace shmtrace::ctl::html {

/// A stretch of time in a waterfall.
struct Bar {
  enum class Kind : uint8_t { kSlice, kPreempted, kAsleep, kLockWait, kHolding, kStall, kSample };

  uint64_t begin = 0;
  uint64_t end = 0;
  uint32_t name = 0;  ///< A slice's subject; else a number from Waterfalls::text_id(), or 0.
  int32_t tid = 0;
  uint32_t depth = 0;
  Kind kind = Kind::kSlice;
  uint32_t count = 1;    ///< How many neighbours have been merged into it.
  uint64_t idle_ns = 0;  ///< The time between those.

  uint64_t busy_ns() const { return end - begin - std::min(idle_ns, end - begin); }
};

/// Shortens the bars of a waterfall from `begin` to `end`, by merging neighbours. If that is not enough, it
/// drops the narrowest and returns false.
bool fit_bars(std::vector<Bar>& bars, uint64_t begin, uint64_t end);

struct ThreadLog {
  struct Open {
    uint64_t begin;
    uint32_t tag;
    uint32_t subject;
  };
  /// Sums since the thread's start.
  struct Delays {
    trace::OffCpu off;
    uint64_t lock_wait_ns = 0;
    uint64_t stall_ns = 0;
  };

  /// Bars come in the order of their ends. One outside all slices is of no use.
  void add(const Bar& bar) {
    if (open.empty()) return;
    if (bars.size() >= kMostBars) [[unlikely]]
      thin_out(bar.end);
    bars.push_back(bar);
  }
  /// Appends the slices that began at `from` or later and lie deeper than `depth`, and the parts of other
  /// bars after `from`. Returns false if some may have been forgotten.
  bool copy_since(uint64_t from, uint32_t depth, std::vector<Bar>& out) const;
  Delays delays_until(uint64_t time) const { return {clock.off_until(time), lock_wait_ns, stall_ns}; }

  uint32_t recording = 0;
  int32_t pid = 0;
  int32_t tid = 0;
  std::vector<Open> open;  ///< Outermost first.
  std::vector<Bar> bars;
  uint64_t thinned_until = 0;  ///< The latest end of a bar that was forgotten.
  trace::CpuClock clock;
  uint64_t first_switch = 0;
  uint64_t last_switch = 0;
  uint64_t switches = 0;  ///< How often it left its processor.
  Bar::Kind off_kind = Bar::Kind::kAsleep;
  uint64_t lock_wait_ns = 0;
  uint64_t stall_ns = 0;
  uint64_t stall_begin = 0;  ///< 0 unless it is stalled.
  uint32_t flame_root = 0;   ///< Its process's path in the graph of time; 0 until it is needed.

 private:
  static constexpr size_t kMostBars = 2048;

  void thin_out(uint64_t now);
  void drop_narrowest(uint64_t now);
};

}  // namespace shmtrace::ctl::html
