// Applies a Selection to a feed's records.
#pragma once

#include <list>
#include <map>
#include <set>

#include "trace/query/containers.h"
#include "trace/query/in_force.h"
#include "trace/query/lookahead.h"

namespace shmtrace::trace {

class Selector {
 public:
  Selector(const Selection& selection, Feed& feed, bool clip);

  const Record* next();
  bool is_context() const { return is_context_; }
  /// Of the current record.
  uint32_t recording() const { return recording_; }
  /// How far the traces have been read, or --to if that is earlier.
  uint64_t reached() const { return std::min(now_, to_); }
  /// A message for each part of the selection that matched nothing, or that may have chosen too much.
  std::vector<std::string> misses();

 private:
  enum class Phase : uint8_t { kBefore, kWithin, kAfter };

  const Record* choose(const Record& record);
  bool takes(const Gap& gap);
  bool takes(const Event& event);
  bool takes_begin(const Event& begin, uint64_t number, const Criteria::Verdict& verdict);
  bool takes_other(const Event& event, const Criteria::Verdict& verdict, bool has_thread);
  /// Whether the slice that `begin` starts passes `criteria` and --min-duration, as far as can be told yet.
  bool passes_whole(const Event& begin, uint64_t number, Criteria& criteria);
  bool takes_from_other_thread(const Event& event, uint64_t number);
  bool takes_end(const Event& end, const CallTree::Slice& slice, bool passes);
  /// Forgets a slice that has ended. Returns whether its beginning was given out.
  bool note_end(const CallTree::Slice& slice);
  std::vector<std::string> unmet_criteria() const;
  /// Shows the criteria the events that the feed has skipped.
  void look_at_skipped();
  void advance_to(uint64_t time);
  void end_at_edge(const CallTree::Slice& slice);

  /// A slice's tag has the number of its beginning above these flags.
  enum Flag : uint8_t { kKept = 1, kContainer = 2, kPerNumber = 4 };

  Criteria criteria_;
  std::optional<Containers> containers_;  ///< With --within.
  std::set<uint32_t> container_subjects_;
  uint64_t depth_;
  bool needs_all_threads_;
  Feed& feed_;
  bool clip_;
  uint64_t from_;
  uint64_t to_;
  uint64_t min_duration_;
  bool waits_for_durations_;  ///< A live trace cannot be read ahead, so beginnings are held until they have
                              ///< lasted.
  std::unique_ptr<TraceReader> skipped_;  ///< Owns the classes that look_at_skipped() has seen.
  Lookahead lookahead_;
  CallTree tree_;
  uint64_t beginnings_ = 0;
  std::map<Origin, uint64_t> open_;  ///< The number of kept slices that each thread has open; never 0.
  uint64_t open_async_ = 0;          ///< The kept async spans that are open. They are not in `open_`.
  uint64_t now_ = 0;
  Phase phase_ = Phase::kBefore;
  bool reached_window_ = false;
  bool ending_at_edge_ = false;
  bool gave_unpaired_ =
      false;  ///< The current event has closed, unpaired, a span whose beginning was given out.

  InForce in_force_;
  std::map<uint64_t, Deferred> held_;       ///< By tag: beginnings that are kept, but not yet given out.
  std::map<uint64_t, Deferred> undecided_;  ///< The same in a live trace, if the filter needs their ends.
  std::list<Deferred> queue_;               ///< Events to give out before `waiting_`.
  EventClass stand_in_class_;
  Record stand_in_;
  const Record* waiting_ = nullptr;
  bool waiting_is_context_ = false;
  std::list<Deferred> given_;
  Record record_;
  bool is_context_ = false;
  uint32_t recording_ = 0;
};

}  // namespace shmtrace::trace
