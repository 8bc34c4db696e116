// Adds up the time spent in each span and function of a trace, and counts its other events.
#pragma once

#include "ctl/report/time/event_counts.h"
#include "ctl/report/time/lone_ends.h"
#include "ctl/report/time/time_row.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

class TimeReport {
 public:
  explicit TimeReport(const trace::SelectedReader& reader) : reader_(reader) {}

  void add(const trace::Record& record);
  void finish();

  std::vector<TimeRow> rows;
  EventCounts others;
  LoneEnds lone_ends;
  uint64_t events = 0;
  uint64_t lost = 0;

 private:
  void add_slice(const trace::CallTree::Slice& slice);

  const trace::SelectedReader& reader_;
  trace::CallTree tree_{[this](const trace::CallTree::Slice& slice) { add_slice(slice); }};
};

}  // namespace shmtrace::ctl
