// The table of report --diff.
#include "ctl/report/time/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "ctl/report/analysis.h"

namespace shmtrace::ctl {
namespace {

const TimeRow& absent() {
  static const TimeRow kAbsent;
  return kAbsent;
}

struct Change {
  const RowKey* key = nullptr;
  const TimeRow* before = &absent();
  const TimeRow* after = &absent();
  uint64_t distance = 0;
};

uint64_t distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

std::string signed_change(uint64_t before, uint64_t after, std::string (*format)(uint64_t)) {
  if (before == after) return "0";
  return fmt::format("{}{}", after > before ? '+' : '-', format(distance(before, after)));
}

std::string percent_change(const Change& change, uint64_t before, uint64_t after) {
  if (change.before == &absent()) return "new";
  if (change.after == &absent()) return "gone";
  if (before == after) return "0%";
  return before == 0 ? "-" : fmt::format("{:+.1f}%", 100 * (double(after) - double(before)) / double(before));
}

// A percentile that a saved report lacks is null.
Row& add_differences(Row& row, const TimeRow& from, const TimeRow& to, const Breakdown& breakdown) {
  for (const std::string figure : kUsualFigures)
    row.add(json_key_of(figure), int64_t(to.figure(figure) - from.figure(figure)));
  breakdown.add_percentiles(row, [&](trace::Percentile percentile) {
    const std::optional<uint64_t> earlier = from.find("p" + name_of(percentile));
    const std::optional<uint64_t> later = to.find("p" + name_of(percentile));
    return base::Json{earlier && later ? fmt::format("{}", int64_t(*later - *earlier)) : "null"};
  });
  return row;
}

std::string key_of(const char* side, const std::string& figure) { return fmt::format("{} {}", figure, side); }

void add_columns(std::vector<base::Column>& columns, const std::string& figure) {
  const Unit unit = figure == "calls" ? Unit::kCount : Unit::kDuration;
  std::string title = key_of("before", figure);
  for (char& letter : title) letter = char(std::toupper(letter));
  columns.insert(columns.end(),
                 {{title, key_of("before", figure), unit}, {"AFTER", key_of("after", figure), unit}});
}

/// Shows both runs' counts for each bin. The bars are the later run's.
void show_histograms(Row& row, const Change& change) {
  const trace::Histogram::Octaves before = change.before->durations.octaves();
  const trace::Histogram::Octaves after = change.after->durations.octaves();
  for (size_t octave = 0; octave < after.size(); ++octave) {
    if (before[octave] + after[octave] == 0) continue;
    Row& bin = row.detail().show("name", octave_text(octave, after[octave], std::ranges::max(after)));
    bin.show(key_of("before", "calls"), before[octave]).show(key_of("after", "calls"), after[octave]);
  }
}

std::vector<Change> largest_changes(const RunFigures& before, const RunFigures& after,
                                    const std::string& figure, bool all) {
  std::map<RowKey, Change> by_key;
  for (const TimeRow& row : before.rows) by_key[row.key] = {&row.key, &row};
  for (const TimeRow& row : after.rows) {
    by_key[row.key].key = &row.key;
    by_key[row.key].after = &row;
  }
  std::vector<Change> changes;
  for (auto& [key, change] : by_key) {
    change.distance = distance(change.before->figure(figure), change.after->figure(figure));
    if (all || key.has_durations()) changes.push_back(change);
  }
  std::ranges::stable_sort(changes, std::greater<>(), &Change::distance);
  return changes;
}

}  // namespace

RunFigures median_of(std::span<const RunFigures> runs, const Breakdown& breakdown) {
  if (runs.size() == 1) return runs[0];
  std::set<std::string> figures(kUsualFigures.begin(), kUsualFigures.end());
  for (const trace::Percentile percentile : breakdown.percentiles())
    figures.insert("p" + name_of(percentile));
  RunFigures median;
  std::map<RowKey, std::map<std::string, std::vector<uint64_t>>> values;
  for (const RunFigures& run : runs) {
    median.lost += run.lost;
    median.is_incomplete |= run.is_incomplete;
    for (const TimeRow& row : run.rows) {
      for (const std::string& figure : figures) {
        if (const std::optional<uint64_t> value = row.find(figure)) values[row.key][figure].push_back(*value);
      }
    }
  }
  for (auto& [key, by_figure] : values) {
    TimeRow& row = median.rows.emplace_back(TimeRow{key});
    for (auto& [figure, each] : by_figure) {
      std::ranges::sort(each);
      row.given[figure] = each[(each.size() - 1) / 2];
    }
  }
  return median;
}

void write_diff(Rows& rows, const RunFigures& before, const RunFigures& after, const std::string& figure,
                const Breakdown& breakdown, bool all) {
  // The table has the chosen figure, then the one that best explains it, then the percentiles.
  const std::string chosen = figure == "name" ? "total" : figure;
  std::vector<std::string> shown = {chosen, chosen == "calls" ? "total" : "calls"};
  for (const trace::Percentile percentile : breakdown.percentiles()) {
    if ("p" + name_of(percentile) != chosen) shown.push_back("p" + name_of(percentile));
  }
  std::vector<base::Column> columns;
  for (const std::string& each : shown) add_columns(columns, each);
  columns.insert(columns.begin() + 2, {{"CHANGE", "change", Unit::kNumber}, {"%", "percent", Unit::kNumber}});
  columns.push_back({"NAME", "name"});
  Rows::Section& section = rows.section(columns);

  const std::vector<Change> changes = largest_changes(before, after, figure, all);
  for (const Change& change : std::span(changes).first(section.limit(changes.size()))) {
    Row& row = section.row().add("name", change.key->name).add("kind", change.key->kind_name());
    breakdown.add_group(row, change.key->name, change.key->group);
    Row earlier;
    Row difference;
    add_differences(row, absent(), *change.after, breakdown).add("lost", after.lost);
    add_differences(earlier, absent(), *change.before, breakdown).add("lost", before.lost);
    if (breakdown.wants_histogram() && change.key->has_durations()) {
      earlier.add("histogram", bins_of(change.before->durations));
      show_histograms(row.add("histogram", bins_of(change.after->durations)), change);
    }
    row.add("before", earlier)
        .add("change", add_differences(difference, *change.before, *change.after, breakdown));

    for (const std::string& each : shown) {
      for (const auto& [side, figures] :
           {std::pair("before", change.before), std::pair("after", change.after)}) {
        if (const std::optional<uint64_t> value = figures->find(each)) row.show(key_of(side, each), *value);
      }
    }
    if (chosen != "calls" && !change.key->has_durations()) continue;
    const uint64_t from = change.before->figure(chosen);
    const uint64_t to = change.after->figure(chosen);
    row.show("percent", percent_change(change, from, to));
    row.show("change",
             signed_change(from, to, chosen == "calls" ? base::format_count : base::format_duration));
  }
}

}  // namespace shmtrace::ctl
