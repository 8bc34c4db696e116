// Adds up the time spent in each span and function of a trace, and counts its other events.
#pragma once

#include "ctl/report/time/event_counts.h"
#include "ctl/report/time/lone_ends.h"
#include "ctl/report/time/time_row.h"
#include "ctl/report/unpaired_spans.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

class TimeReport {
 public:
  TimeReport(const trace::SelectedReader& reader, const Breakdown& breakdown)
      : groups(breakdown.fields()), others(breakdown, groups), reader_(reader) {}

  void add(const trace::Record& record);
  void finish();
  void warn_of_unpaired() const { unpaired_.warn(tree_); }

  trace::Groups groups;
  std::vector<TimeRow> rows;  ///< Of spans and functions. Until finish(), it is indexed by subject.
  EventCounts others;
  LoneEnds lone_ends;
  uint64_t events = 0;
  uint64_t lost = 0;
  bool has_gaps = false;

 private:
  void add_slice(const trace::CallTree::Slice& slice, uint32_t group);

  const trace::SelectedReader& reader_;
  UnpairedSpans unpaired_;
  uint64_t now_ = 0;
  /// A slice's tag is the group of its beginning.
  trace::CallTree tree_{
      [this](const trace::CallTree::Slice& slice) { add_slice(slice, uint32_t(slice.tag)); }};
  std::vector<uint64_t> nested_ns_;                ///< By subject: the time of slices inside another of it.
  std::unordered_map<uint64_t, TimeRow> grouped_;  ///< The key has the subject above the group, 32 bits each.
};

}  // namespace shmtrace::ctl
