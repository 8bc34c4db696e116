// Counts the events that are no part of a span or call, and follows the values of counters.
#pragma once

#include <unordered_map>

#include "ctl/report/time/counter_values.h"
#include "ctl/report/time/time_row.h"

namespace shmtrace::ctl {

class EventCounts {
 public:
  EventCounts(const Breakdown& breakdown, trace::Groups& groups) : breakdown_(breakdown), groups_(groups) {}

  /// A counter that is only context gives its value, but is not counted.
  void add(const trace::Event& event, bool is_context);

  bool empty() const { return names_.empty(); }
  /// The counts alone, for comparisons and rules.
  std::vector<TimeRow> as_time_rows() const;
  /// Adds a table of events and one of counters. The most frequent come first, unless `by_name`. Without
  /// `all`, the tables are short and JSON has none of their rows. Each row ends with what `finish_row` adds.
  void write(base::Rows& rows, bool by_name, bool all,
             const std::function<void(base::Row&)>& finish_row) const;

 private:
  struct Sum {
    uint64_t count = 0;
    CounterValues values;
  };
  struct Name {
    Sum ungrouped;
    std::unordered_map<uint32_t, Sum> by_group;
    bool has_ungrouped = false;
  };

  /// In the order of their keys.
  std::vector<std::pair<RowKey, const Sum*>> sums() const;

  const Breakdown& breakdown_;
  trace::Groups& groups_;
  std::map<RowKey, Name> names_;
  std::unordered_map<const trace::EventClass*, Name*> by_class_;
};

}  // namespace shmtrace::ctl
