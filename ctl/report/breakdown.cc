// Defines the options, labels groups and draws histograms.
#include "ctl/report/breakdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/json_line.h"
#include "base/suggest.h"
#include "base/units.h"
#include "ctl/print/field_format.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

uint64_t octave_start(size_t octave) {
  return octave == 0 ? 0 : octave > 64 ? UINT64_MAX : uint64_t{1} << (octave - 1);
}

/// The first octave that has values, and the one after the last.
std::pair<size_t, size_t> used_range(const trace::Histogram::Octaves& octaves) {
  size_t first = 0;
  size_t last = octaves.size();
  while (first < last && octaves[first] == 0) ++first;
  while (first < last && octaves[last - 1] == 0) --last;
  return {first, last};
}

std::vector<std::string> split_lists(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (std::string_view list : lists) {
    do items.emplace_back(shm::take_until(list, ','));
    while (!list.empty());
  }
  return items;
}

}  // namespace

GroupLabel::GroupLabel(const trace::Groups& groups, uint32_t group) : is_rest(group == trace::Groups::kRest) {
  if (is_rest) text = "  (other values)";
  for (const auto& [field, value] : groups.values(group)) {
    if (field == nullptr) continue;
    append_field_json(values[field->name], field->type, value);
    append_field_text(text += fmt::format("{} {}=", text.empty() ? " " : "", field->name), *field, value);
  }
}

std::vector<base::Argument> Breakdown::define(base::Command& command) {
  return {
      command.option("--by", "FIELD", fields_,
                     "A row for each value of this field, or of $pid or $tid. May be repeated."),
      command.option("--percentiles", "LIST", percentile_lists_,
                     "Show these, as in 50,99,99.9. Default: 50,99."),
      command.flag("--histogram", wants_histogram_, "Show how each row's durations or values are spread.")};
}

void Breakdown::parse() {
  fields_ = split_lists(fields_);
  if (fields_.size() > trace::Groups::kMaxFields)
    throw std::invalid_argument(fmt::format("--by takes at most {} fields", trace::Groups::kMaxFields));
  for (const std::string& text : split_lists(percentile_lists_)) {
    const trace::Percentile percentile = parse_percentile(text);
    if (std::ranges::count(percentiles_, percentile.per_million, &trace::Percentile::per_million) == 0)
      percentiles_.push_back(percentile);
  }
}

std::vector<base::Column> Breakdown::duration_columns() const {
  if (percentiles_.empty())
    return {{"P50", "p50_ns", base::Unit::kDuration}, {"P99", "p99_ns", base::Unit::kDuration}};
  std::vector<base::Column> columns;
  columns.reserve(percentiles_.size());
  for (const trace::Percentile percentile : percentiles_)
    columns.push_back({"P" + name_of(percentile), "p" + name_of(percentile), base::Unit::kDuration});
  return columns;
}

void Breakdown::add_group(base::Row& row, const std::string& name, const GroupLabel& group) const {
  row.show("name", name + group.text);
  if (fields_.empty() && group.values.empty()) return;
  base::Row by;
  for (const auto& [field, json] : group.values) by.add(field, base::Json{json});
  row.add("by", by);
  if (group.is_rest) row.add("other_values", true);
}

void Breakdown::add_histogram(base::Row& row, const trace::Histogram& durations,
                              const std::string& count_key) const {
  if (!wants_histogram_) return;
  const trace::Histogram::Octaves octaves = durations.octaves();
  row.add("histogram", bins_of(durations));
  const auto [first, last] = used_range(octaves);
  for (size_t octave = first; octave < last; ++octave)
    row.detail()
        .show(count_key, octaves[octave])
        .show("name", octave_text(octave, octaves[octave], std::ranges::max(octaves)));
}

std::vector<std::string> Breakdown::unknown_fields(const std::set<std::string>& fields_seen) const {
  std::vector<std::string> known;
  std::ranges::copy(fields_seen, std::back_inserter(known));
  std::vector<std::string> messages;
  for (const std::string& field : fields_) {
    if (fields_seen.contains(field)) continue;
    messages.push_back(fmt::format("--by: no selected event has the field '{}'{}", field,
                                   base::did_you_mean(base::nearest_names(field, known))));
  }
  return messages;
}

std::string Breakdown::overflow_warning() {
  return fmt::format(
      "--by found more than {} groups; the later ones are summed as '(other values)'. Narrow it with -e or "
      "--filter",
      base::format_count(trace::Groups::kMaxGroups));
}

std::vector<base::Row> bins_of(const trace::Histogram& durations) {
  const trace::Histogram::Octaves octaves = durations.octaves();
  const auto [first, last] = used_range(octaves);
  std::vector<base::Row> bins;
  for (size_t octave = first; octave < last; ++octave)
    bins.emplace_back()
        .add("from_ns", octave_start(octave))
        .add("to_ns", octave_start(octave + 1))
        .add("count", octaves[octave]);
  return bins;
}

std::string bin_text(std::string_view from, std::string_view to, uint64_t count, uint64_t most) {
  constexpr double kLongestBar = 40;
  if (count == 0) return fmt::format("  {:>8} to {}", from, to);
  const std::string bar(size_t(std::ceil(kLongestBar * double(count) / double(most))), '#');
  return fmt::format("  {:>8} to {:<8} {}", from, to, bar);
}

std::string octave_text(size_t octave, uint64_t count, uint64_t most) {
  return bin_text(base::format_duration(octave_start(octave)),
                  base::format_duration(octave_start(octave + 1)), count, most);
}

}  // namespace shmtrace::ctl
