// The spans and calls that --within chooses, and which threads are inside one.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "trace/query/criteria.h"

namespace shmtrace::trace {

class Containers {
 public:
  explicit Containers(const Selection& selection) : criteria_(choosing(selection), "span or function") {}

  /// The part of a selection that judges slices by --filter and --min-duration. With --within, those are the
  /// containers.
  static Selection choosing(const Selection& selection) {
    if (selection.within.empty()) return selection;
    Selection outer;
    outer.patterns = selection.within;
    outer.filter = selection.filter;
    outer.min_duration = selection.min_duration;
    return outer;
  }
  /// The part that judges each event.
  static Selection contents(Selection selection) {
    if (!selection.within.empty()) selection.filter.clear();
    return selection;
  }

  Criteria& criteria() { return criteria_; }
  const Criteria& criteria() const { return criteria_; }

  void enter(Origin thread) { ++open_[thread]; }
  void leave(Origin thread) {
    if (const auto open = open_.find(thread); --open->second == 0) open_.erase(open);
  }
  /// An async span is on no one thread. It holds the flows and the async spans that have its id.
  void enter_async(Origin origin, uint64_t id) { ids_.insert({origin.pid, origin.image, id}); }
  void leave_async(Origin origin, uint64_t id) { ids_.erase(ids_.find({origin.pid, origin.image, id})); }

  bool holds(const Event& event) const {
    const bool has_id = event.type->role == Role::kAsyncBegin || event.type->role == Role::kFlow;
    if (has_id && ids_.contains({event.origin.pid, event.origin.image, event.values[0].bits})) return true;
    if (!is_of_kernel(*event.type)) return open_.contains(event.origin);
    // A context switch or a sample has no image, so any with its pid and tid will do.
    const auto next = open_.lower_bound({event.origin.pid, event.origin.tid, 0});
    return next != open_.end() && next->first.pid == event.origin.pid && next->first.tid == event.origin.tid;
  }

 private:
  Criteria criteria_;
  std::map<Origin, uint64_t> open_;  ///< How many containers each thread has open; never 0.
  std::multiset<std::tuple<int32_t, uint32_t, uint64_t>> ids_;  ///< Of the async containers that are open.
};

}  // namespace shmtrace::trace
