// Fits a piecewise linear function to pairs of readings of the counter and CLOCK_MONOTONIC.
#include "collector/drain/timeline.h"

#include <cstdlib>

namespace shmtrace::collector {
namespace {

using shm::ClockPair;

// A smaller error than this is noise from reading two clocks, and starts no new line.
constexpr int64_t kNoiseNs = 250;
constexpr int64_t kDisagreementNs = 1500;
constexpr uint64_t kFirstBaselineNs = 200'000;
constexpr uint64_t kFullBaselineNs = 2 * shm::kSecond;
constexpr size_t kMaxLines = 65536;
constexpr double kSlopeUnit = 4294967296.0;
constexpr double kMaxNsPerTick = 1024;

ClockPair sample() { return shm::read_clock_pair(shm::ClockKind::kCounter); }

int64_t slope_between(ClockPair from, ClockPair to) {
  const auto ticks = static_cast<double>(static_cast<int64_t>(to.ticks - from.ticks));
  const auto ns = static_cast<double>(static_cast<int64_t>(to.ns - from.ns));
  return ticks == 0 ? 0 : static_cast<int64_t>(std::clamp(ns / ticks, 0.0, kMaxNsPerTick) * kSlopeUnit);
}

bool passes_within(const Line& line, ClockPair pair, int64_t ns) {
  return static_cast<uint64_t>(line(pair.ticks)) - pair.ns + ns <= static_cast<uint64_t>(2 * ns);
}

}  // namespace

Timeline::Timeline() : boot_(shm::boot_identity()), anchor_(sample()) {
  ClockPair now = sample();
  while (now.ns - anchor_.ns < kFirstBaselineNs) now = sample();
  slope_ = slope_between(anchor_, now);
  restart(now);
}

uint64_t Timeline::ticks_in(uint64_t ns) const {
  return static_cast<uint64_t>(std::min(
      static_cast<double>(ns) * kSlopeUnit / static_cast<double>(std::max<int64_t>(slope_, 1)), 1e18));
}

void Timeline::restart(ClockPair now) {
  lines_ = {Line{now, slope_}};
  reached_ = now.ticks;
}

void Timeline::advance() {
  const ClockPair now = sample();
  if (now.ticks == reached_) return;
  if (now.ticks < reached_) {
    anchor_ = now;
    return restart(now);
  }
  if (const uint64_t baseline = now.ns - anchor_.ns; baseline >= baseline_ns_) {
    slope_ = slope_between(anchor_, now);
    baseline_ns_ = std::min(baseline, kFullBaselineNs);
    if (baseline >= kFullBaselineNs) anchor_ = now;
  }
  if (!passes_within(lines_.back(), now, kNoiseNs)) {
    Line next{{reached_, static_cast<uint64_t>(lines_.back()(reached_))}, slope_};
    if (!passes_within(next, now, kNoiseNs)) next.slope = slope_between(next.origin, now);
    lines_.back().until = reached_;
    lines_.push_back(next);
    if (lines_.size() > kMaxLines) lines_.pop_front();
  }
  reached_ = now.ticks;
}

Line Timeline::shared_line(uint64_t ticks, const shm::ProcessInfo& process) const {
  const ClockPair first = lines_.front().origin;
  if (ticks < first.ticks) return {first, slope_between(process.started, first), first.ticks};
  Line line = *std::partition_point(lines_.begin(), lines_.end() - 1,
                                    [&](const Line& each) { return each.until < ticks; });
  line.until = std::min(line.until, std::max(reached_, ticks));
  return line;
}

Line Timeline::line_at(uint64_t ticks, ClockPair pair, const shm::ProcessInfo& process) const {
  if (process.clock == shm::ClockKind::kMonotonic) return {};
  const int64_t own_slope = slope_between(process.started, pair);
  if (process.boot != boot_ || boot_ == 0) return {pair, own_slope};

  // A slope that is off by more than NTP can explain means that the machine was suspended meanwhile.
  const auto plausible = [&](int64_t slope) { return std::abs(slope - slope_) < slope_ / 500; };
  const Line line = shared_line(ticks, process);
  const bool is_history = ticks < lines_.front().origin.ticks;
  if ((!is_history || plausible(line.slope)) &&
      passes_within(shared_line(pair.ticks, process), pair, kDisagreementNs))
    return line;
  return {pair, baseline_ns_ < kFullBaselineNs && plausible(own_slope) ? own_slope : slope_};
}

}  // namespace shmtrace::collector
