// Puts the ends of spans that cross threads in time order, for those who read a live ring.
#pragma once

#include <algorithm>
#include <vector>

#include "trace/model/call_tree.h"

namespace shmtrace::trace {

/// A ring is read one thread at a time, so an end may come before its beginning. One queue serves one image.
class CrossingQueue {
 public:
  /// Takes an event that crosses_threads() accepts. `tag` is for CallTree::add().
  void add(const Event& event, uint64_t tag) { entries_.push_back({EventCopy(event), tag, 0}); }
  /// No async span is paired across the gap.
  void add(const Gap& gap) {
    if (gap.breaks_pairs())
      entries_.push_back({EventCopy({gap.origin, gap.begin, nullptr, {}}), gap.end, gap.count});
  }

  /// Gives the tree all that is older than `until`, a time before the ring was last read in full. Calls
  /// `on_end(event, tag, slice)` for each end; the slice is null if it has no beginning.
  template <class OnEnd>
  void release(uint64_t until, CallTree& tree, OnEnd on_end) {
    std::stable_sort(entries_.begin(), entries_.end(),
                     [](const Entry& a, const Entry& b) { return a.event.time < b.event.time; });
    auto entry = entries_.begin();
    for (; entry != entries_.end() && entry->event.time < until; ++entry) {
      if (entry->event.type == nullptr) {
        tree.cut_async({entry->event.origin, entry->event.time, entry->tag, entry->lost, ""});
        continue;
      }
      const CallTree::Slice* slice = tree.add(entry->event, entry->tag);
      if (is_end(entry->event.type->kind)) on_end(entry->event, entry->tag, slice);
    }
    entries_.erase(entries_.begin(), entry);
  }

 private:
  struct Entry {
    EventCopy event;  ///< A gap has no type.
    uint64_t tag;     ///< For a gap, its end.
    uint64_t lost;
  };

  std::vector<Entry> entries_;
};

}  // namespace shmtrace::trace
