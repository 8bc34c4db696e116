// The time spent in one span or function.
#pragma once

#include "trace/model/call_tree.h"
#include "trace/model/histogram.h"

namespace shmtrace::ctl {

struct TimeRow {
  trace::CallTree::Subject subject;
  uint64_t calls = 0;
  uint64_t guessed = 0;   ///< Calls whose end is a guess.
  uint64_t total_ns = 0;  ///< A call inside another of the same name adds nothing.
  uint64_t self_ns = 0;
  trace::Histogram durations;

  /// By the name that --sort gives it; 0 for "name".
  uint64_t figure(const std::string& name) const {
    if (name == "total") return total_ns;
    if (name == "self") return self_ns;
    if (name == "calls") return calls;
    if (name == "max") return durations.max();
    return name == "name" ? 0 : durations.percentile(name == "p50" ? 50 : 99);
  }
};

}  // namespace shmtrace::ctl
