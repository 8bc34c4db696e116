// --by, --percentiles and --histogram, which `report` and `top` share: the options, and their part of a row.
#pragma once

#include <map>
#include <set>

#include "base/command_line.h"
#include "base/rows.h"
#include "ctl/report/figure_names.h"
#include "trace/model/histogram.h"
#include "trace/query/groups.h"

namespace shmtrace::ctl {

/// The values that a row stands for. Labels from different traces and saved reports compare equal if those
/// do.
struct GroupLabel {
  GroupLabel() = default;
  GroupLabel(const trace::Groups& groups, uint32_t group);

  std::map<std::string, std::string> values;  ///< In JSON, by field.
  bool is_rest = false;                       ///< It is trace::Groups::kRest.
  std::string text;                           ///< Like `  cmd="GET"`, to follow a name; empty without values.

  auto operator<=>(const GroupLabel& other) const {
    return std::tie(is_rest, values) <=> std::tie(other.is_rest, other.values);
  }
  bool operator==(const GroupLabel& other) const {
    return is_rest == other.is_rest && values == other.values;
  }
};

class Breakdown {
 public:
  /// Returns the options that it adds.
  std::vector<base::Argument> define(base::Command& command);
  /// Call it once the command line has been read. Throws std::invalid_argument for a bad value.
  void parse();

  const std::vector<std::string>& fields() const { return fields_; }
  /// Empty unless --percentiles was given.
  const std::vector<trace::Percentile>& percentiles() const { return percentiles_; }
  bool wants_histogram() const { return wants_histogram_; }

  /// A column for each of --percentiles, or else for `p50_ns` and `p99_ns`.
  std::vector<base::Column> duration_columns() const;
  /// Adds `by`, and shows it after the name.
  void add_group(base::Row& row, const std::string& name, const GroupLabel& group) const;
  /// Adds `percentiles`, with the values that `value_of(percentile)` gives, and shows each as "p99.9".
  template <class ValueOf>
  void add_percentiles(base::Row& row, ValueOf value_of) const {
    base::Row object;
    for (const trace::Percentile percentile : percentiles_) {
      const auto value = value_of(percentile);
      object.add(name_of(percentile), value);
      row.show("p" + name_of(percentile), value);
    }
    if (!percentiles_.empty()) row.add("percentiles", object);
  }
  /// Adds `histogram`, and shows a line for each of its bins, with the count in the column `count_key`.
  void add_histogram(base::Row& row, const trace::Histogram& durations, const std::string& count_key) const;

  /// A message for each field of --by that is not among `fields_seen`.
  std::vector<std::string> unknown_fields(const std::set<std::string>& fields_seen) const;
  /// The warning for trace::Groups::has_overflowed().
  static std::string overflow_warning();

 private:
  std::vector<std::string> fields_;
  std::vector<std::string> percentile_lists_;
  std::vector<trace::Percentile> percentiles_;
  bool wants_histogram_ = false;
};

/// The value of `histogram` in JSON.
std::vector<base::Row> bins_of(const trace::Histogram& durations);
/// The text of one bin in a histogram: its range, and a bar that is longest if `count` is `most`.
std::string bin_text(std::string_view from, std::string_view to, uint64_t count, uint64_t most);
/// The same for an entry of trace::Histogram::Octaves.
std::string octave_text(size_t octave, uint64_t count, uint64_t most);

}  // namespace shmtrace::ctl
