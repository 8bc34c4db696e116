// The ends of spans that have no beginning, and which of them look like mistakes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ctl/report/time/time_row.h"
#include "trace/model/call_tree.h"

namespace shmtrace::ctl {

class LoneEnds {
 public:
  /// Takes an end that the tree has just failed to pair.
  void add(const trace::Event& end, const trace::CallTree& tree);

  struct Finding {
    std::string name;
    uint64_t count = 0;
    std::string meant;         ///< A span that was open at such an end, and lacks ends itself. May be empty.
    bool is_misspelt = false;  ///< The two names are alike.
  };
  /// The most frequent first. A name that also has whole spans is left out unless it looks like a mistake,
  /// since its first span may simply have begun before the trace.
  std::vector<Finding> findings(const std::vector<TimeRow>& rows) const;

 private:
  struct Ends {
    uint64_t count = 0;
    uint64_t inside_spans = 0;
    bool is_async = false;          ///< Such ends are always mentioned, since their ids may be wrong.
    std::vector<std::string> open;  ///< Some of the spans that were open on their threads, innermost first.
  };

  std::map<std::string, Ends> by_name_;
};

}  // namespace shmtrace::ctl
