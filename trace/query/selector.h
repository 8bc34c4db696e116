// Applies a Selection to a feed's records.
#pragma once

#include <list>
#include <map>

#include "trace/query/criteria.h"
#include "trace/query/in_force.h"
#include "trace/query/lookahead.h"

namespace shmtrace::ctl {

class Selector {
 public:
  Selector(const Selection& selection, Feed& feed, bool clip);

  const collector::Record* next();
  bool is_context() const { return is_context_; }
  /// Of the current record.
  uint32_t recording() const { return recording_; }
  /// How far the traces have been read, or --to if that is earlier.
  uint64_t reached() const { return std::min(now_, to_); }
  /// What was asked for and not met, as messages.
  std::vector<std::string> misses() const;

 private:
  enum class Phase : uint8_t { kBefore, kWithin, kAfter };

  const collector::Record* choose(const collector::Record& record);
  bool takes(const collector::Gap& gap);
  bool takes(const collector::Event& event);
  bool takes_begin(const collector::Event& begin, uint64_t number, const Criteria::Verdict& verdict);
  bool takes_end(const collector::Event& end, const CallTree::Slice& slice, bool passes);
  /// Returns whether its beginning was given out.
  bool note_end(const CallTree::Slice& slice);
  void advance_to(uint64_t time);
  void end_at_edge(const CallTree::Slice& slice);

  Criteria criteria_;
  Feed& feed_;
  bool clip_;
  uint64_t from_;
  uint64_t to_;
  uint64_t min_duration_;
  bool waits_for_durations_;  ///< Since a live trace cannot be read ahead.
  Lookahead lookahead_;
  CallTree tree_;  ///< A tag is twice the beginning's number, plus one if it is kept.
  uint64_t beginnings_ = 0;
  std::map<collector::Origin, uint64_t> open_;  ///< How many are kept and not yet ended; never 0.
  uint64_t now_ = 0;
  Phase phase_ = Phase::kBefore;
  bool reached_window_ = false;
  bool ending_at_edge_ = false;

  InForce in_force_;
  std::map<uint64_t, Deferred> held_;       ///< By tag: beginnings that are kept, but not yet given out.
  std::map<uint64_t, Deferred> undecided_;  ///< The same in a live trace, if the filter needs their ends.
  std::list<Deferred> queue_;               ///< Comes before `waiting_`.
  collector::EventClass stand_in_class_;
  collector::Record stand_in_;
  const collector::Record* waiting_ = nullptr;
  bool waiting_is_context_ = false;
  std::list<Deferred> given_;
  collector::Record record_;
  bool is_context_ = false;
  uint32_t recording_ = 0;
};

}  // namespace shmtrace::ctl
