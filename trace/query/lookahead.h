// Finds out how a span or call ends while the main pass is still at its beginning.
#pragma once

#include <deque>

#include "trace/model/call_tree.h"
#include "trace/query/criteria.h"
#include "trace/query/feed.h"

namespace shmtrace::trace {

/// It reads only as far ahead as it must, and remembers three bits for each beginning on the way.
class Lookahead {
 public:
  Lookahead(const Selection& selection, Feed& feed, uint64_t from);

  /// Whether the slice that `begin` starts lasts for --min-duration and until `from`, and with `by_end`
  /// whether its end passes the filter. A slice with no end lasts until a gap, or the end of its process or
  /// of the traces. `number` counts all of the feed's beginnings from 0, and must grow from call to call.
  bool keeps(const Event& begin, uint64_t number, bool by_end);

 private:
  static constexpr uint64_t kPerWord = 64;
  struct Verdicts {
    uint64_t known = 0;
    uint64_t lasts = 0;
    uint64_t end_passes = 0;
  };

  void judge(const CallTree::Slice& slice, bool end_passes);
  void add(const Event& event);

  Criteria criteria_;  ///< Not shared with the main pass, since threads may be renamed in between.
  Feed& feed_;
  uint64_t min_duration_;
  uint64_t from_;
  CallTree tree_;
  uint64_t now_ = 0;
  uint64_t beginnings_ = 0;
  uint64_t first_word_ = 0;
  std::deque<Verdicts> words_;
};

}  // namespace shmtrace::trace
