// Counts the async spans that have no end, which no report gives a duration.
#pragma once

#include <map>

#include "trace/model/call_tree.h"

namespace shmtrace::ctl {

/// Logs a warning if the tree has had spans that were suspended.
void warn_of_coroutines(const trace::CallTree& tree);

class UnpairedSpans {
 public:
  /// Counts the slice if it is one, and returns whether it was.
  bool add(const trace::CallTree::Slice& slice) {
    if (slice.unpaired == trace::CallTree::Unpaired::kNo) return false;
    count(slice);
    return true;
  }
  /// Logs a warning for each name and cause.
  void warn_of_ids(const trace::CallTree& tree) const;
  /// The same, and one more if the tree has had spans of coroutines.
  void warn(const trace::CallTree& tree) const;

 private:
  void count(const trace::CallTree::Slice& slice);

  std::map<std::pair<uint32_t, trace::CallTree::Unpaired>, uint64_t> counts_;
};

}  // namespace shmtrace::ctl
