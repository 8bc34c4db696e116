// Adds up the time spent in each span and function of a trace, and counts its other events.
#pragma once

#include "ctl/report/event_counts.h"
#include "ctl/report/lone_ends.h"
#include "trace/model/call_tree.h"
#include "trace/model/histogram.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

struct TimeRow {
  trace::CallTree::Subject subject;
  uint64_t calls = 0;
  uint64_t guessed = 0;   ///< Calls whose end is a guess.
  uint64_t total_ns = 0;  ///< A call inside another of the same name adds nothing.
  uint64_t self_ns = 0;
  trace::Histogram durations;

  /// By the name that --sort gives it; 0 for "name".
  uint64_t figure(const std::string& name) const;
};

struct TimeReport {
  std::vector<TimeRow> rows;
  EventCounts others;
  LoneEnds lone_ends;
  uint64_t events = 0;
  uint64_t lost = 0;

  /// The few tiny functions, if there are such, that make most of a large trace's events; most called first.
  std::vector<const TimeRow*> flooders() const;
};

TimeReport report_time(trace::SelectedReader& reader);

}  // namespace shmtrace::ctl
