// Weighs each sleep, so that a thread's weights add up to the time that it slept.
#include "collector/sources/profile/sleep_clock.h"

#include <algorithm>
#include <utility>

namespace shmtrace::collector {

void SleepClock::set_stack(SampledStack stack, uint64_t seen_until) {
  stack_ = std::move(stack);
  seen_until_ = seen_until;
}

void SleepClock::fall_asleep(uint64_t time) {
  // A stack that was read through /proc is left over from an earlier sleep, whose wake-up record was lost.
  if (seen_until_ != 0) set_stack({}, 0);
  since_ = reported_until_ = time;
}

void SleepClock::forget() {
  since_ = 0;
  set_stack({}, 0);
}

void SleepClock::wake(uint64_t time, uint64_t look_interval_ns, const Report& report) {
  // Nearly always, one of this many intervals' worth of short sleeps is caught.
  constexpr uint64_t kMostMissedIntervals = 16;
  if (!is_asleep() || time < reported_until_) return forget();
  const uint64_t longest_short = 2 * look_interval_ns;
  const bool is_short = time - since_ < longest_short;
  const uint64_t duration = time - reported_until_;
  // If it woke during the look, the stack may have been read as it changed.
  if (time < seen_until_) stack_ = {};
  if (stack_.callers == nullptr && is_short) {
    missed_ns_ += duration;
    if (missed_ns_ > kMostMissedIntervals * look_interval_ns) report_missed(time, report);
  } else {
    const uint64_t stands_for = is_short ? std::min(missed_ns_, longest_short) : 0;
    missed_ns_ -= stands_for;
    report(time, duration + stands_for, stack_);
  }
  forget();
}

void SleepClock::report_so_far(uint64_t time, uint64_t least_ns, const Report& report) {
  if (!is_asleep() || time <= reported_until_ + least_ns || time < seen_until_) return;
  report(time, time - std::exchange(reported_until_, time), stack_);
}

void SleepClock::report_missed(uint64_t time, const Report& report) {
  if (missed_ns_ != 0) report(time, std::exchange(missed_ns_, 0), {});
}

}  // namespace shmtrace::collector
