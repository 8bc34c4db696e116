// Notes which of a ring's numbered events a snapshot has written.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "collector/drain/event_sink.h"
#include "trace/ctf/event_ranges.h"

namespace shmtrace::collector {

class RangeLog {
 public:
  /// Adds to `ranges`. `ring` is for EventRange::ring.
  RangeLog(std::vector<trace::EventRange>& ranges, uint64_t ring) : ranges_(ranges), ring_(ring) {}

  /// The next events are this writer's, from `number` on.
  void begin_run(trace::Origin origin, uint32_t writer, uint64_t number) {
    origin_ = origin;
    writer_ = writer;
    number_ = number;
    lists_times_ = usual_writers_.try_emplace(origin.tid, writer).first->second != writer;
  }
  /// Whether add() must get this run's events one at a time.
  bool lists_times() const { return lists_times_; }

  /// The next `count` events, from the time `begin` to `end`, are in the trace.
  void add(uint64_t count, uint64_t begin, uint64_t end) {
    if (count == 0) return;
    const auto [last, is_new] = last_ranges_.try_emplace(writer_);
    if (is_new || ranges_[last->second].origin != origin_ ||
        ranges_[last->second].first + ranges_[last->second].count != number_) {
      last->second = ranges_.size();
      ranges_.push_back({origin_, ring_, writer_, number_, 0, begin});
    }
    trace::EventRange& range = ranges_[last->second];
    range.count += count;
    range.end = end;
    if (lists_times_) range.times.push_back(end);
    number_ += count;
  }
  /// The next event is not in the trace.
  void skip() { ++number_; }
  void add(const Loss& loss) {
    const trace::Gap gap = loss.gap();
    ranges_.push_back({gap.origin, ring_, loss.writer, loss.first, gap.count, gap.begin, gap.end, gap.cause});
  }

 private:
  std::vector<trace::EventRange>& ranges_;
  uint64_t ring_;
  std::map<int32_t, uint32_t> usual_writers_;  ///< By tid: the writer whose events need no times.
  std::map<uint32_t, size_t> last_ranges_;     ///< By writer: an index into `ranges_`.
  trace::Origin origin_;
  uint32_t writer_ = 0;
  uint64_t number_ = 0;
  bool lists_times_ = false;
};

}  // namespace shmtrace::collector
