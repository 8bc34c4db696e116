// Shares out the time that one thread spends asleep among the stacks that it is seen in.
//
// The context switches give each sleep's exact length. Its stack comes with the switch, or from a look at the
// sleeper some time later. Looks miss most short sleeps, and catch one the more often the longer it is. So a
// short sleep that was caught also stands for those that were missed just before it.
#pragma once

#include <cstdint>
#include <functional>

#include "collector/sources/perf/kernel_event.h"

namespace shmtrace::collector {

class SleepClock {
 public:
  /// Takes time that ends at `end`.
  using Report = std::function<void(uint64_t end, uint64_t duration_ns, SampledStack)>;

  /// `seen_until` is when the look ended; 0 for a stack from the context switch that is about to follow.
  void set_stack(SampledStack stack, uint64_t seen_until);
  void fall_asleep(uint64_t time);
  /// Drops the current sleep, if there is one.
  void forget();
  /// `look_interval_ns` is the time between looks, or 0 if stacks come with the switches.
  void wake(uint64_t time, uint64_t look_interval_ns, const Report& report);
  /// Reports a sleep that goes on, if at least `least_ns` of it are new. All switches before `time` are
  /// known.
  void report_so_far(uint64_t time, uint64_t least_ns, const Report& report);
  /// Reports the short sleeps that no other has stood for.
  void report_missed(uint64_t time, const Report& report);

  bool is_asleep() const { return since_ != 0; }
  bool needs_look() const { return is_asleep() && seen_until_ == 0 && stack_.callers == nullptr; }

 private:
  uint64_t since_ = 0;  // 0 while it is awake.
  uint64_t reported_until_ = 0;
  SampledStack stack_;
  uint64_t seen_until_ = 0;
  uint64_t missed_ns_ = 0;
};

}  // namespace shmtrace::collector
