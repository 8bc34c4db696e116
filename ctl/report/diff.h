// Compares the spans and functions of two runs.
#pragma once

#include "ctl/report/time_report.h"

namespace shmtrace::ctl {

class TimeDiff {
 public:
  /// Keeps the `top` rows whose `figure` has changed most, either way. The reports must outlive it.
  TimeDiff(const TimeReport& before, const TimeReport& after, const std::string& figure, uint64_t top);

  std::string table() const;
  std::string json() const;

 private:
  struct Row {
    const trace::CallTree::Subject* subject = nullptr;
    const TimeRow* before = nullptr;  ///< All zero if that run lacks it.
    const TimeRow* after = nullptr;
    uint64_t distance = 0;
  };

  std::string figure_;
  std::vector<Row> rows_;
};

}  // namespace shmtrace::ctl
