// The table of report --diff.
#include "ctl/report/time/diff.h"

#include <fmt/core.h>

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
  const trace::CallTree::Subject* subject = nullptr;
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

Row& add_differences(Row& row, const TimeRow& from, const TimeRow& to) {
  for (const std::string figure : {"calls", "total", "self", "p50", "p99", "max"})
    row.add(figure == "calls" ? figure : figure + "_ns", int64_t(to.figure(figure) - from.figure(figure)));
  return row;
}

}  // namespace

void write_diff(Rows& rows, const std::vector<TimeRow>& before, const std::vector<TimeRow>& after,
                const std::string& figure) {
  std::map<trace::CallTree::Subject, Change> by_subject;
  for (const TimeRow& row : before) by_subject[row.subject].before = &row;
  for (const TimeRow& row : after) by_subject[row.subject].after = &row;
  std::vector<Change> changes;
  for (auto& [subject, change] : by_subject) {
    change.subject = &subject;
    change.distance = distance(change.before->figure(figure), change.after->figure(figure));
    changes.push_back(change);
  }
  std::ranges::stable_sort(changes, std::greater<>(), &Change::distance);

  const std::string shown = figure == "name" ? "total" : figure;
  std::string title = shown + " before";
  for (char& letter : title) letter = char(std::toupper(letter));
  // The table also has the figure that best explains the chosen one.
  const bool of_calls = shown == "calls";
  const std::string other = of_calls ? "total" : "calls";
  const Unit unit = of_calls ? Unit::kCount : Unit::kDuration;
  const Unit other_unit = of_calls ? Unit::kDuration : Unit::kCount;
  Rows::Section& section =
      rows.section({{title, "before", unit},
                    {"AFTER", "after", unit},
                    {"CHANGE", "change", unit},
                    {"%", "percent", Unit::kNumber},
                    {of_calls ? "TOTAL BEFORE" : "CALLS BEFORE", "other_before", other_unit},
                    {"AFTER", "other_after", other_unit},
                    {"NAME", "name"}});
  for (const Change& change : std::span(changes).first(section.limit(changes.size()))) {
    Row& row = section.row()
                   .add("name", change.subject->name)
                   .add("kind", change.subject->is_function ? "function" : "span");
    Row earlier;
    Row difference;
    add_differences(row, absent(), *change.after)
        .add("before", add_differences(earlier, absent(), *change.before));
    row.add("change", add_differences(difference, *change.before, *change.after));
    const uint64_t from = change.before->figure(shown);
    const uint64_t to = change.after->figure(shown);
    row.show("before", from).show("after", to).show("percent", percent_change(change, from, to));
    row.show("change", signed_change(from, to, of_calls ? base::format_count : base::format_duration));
    row.show("other_before", change.before->figure(other)).show("other_after", change.after->figure(other));
  }
}

}  // namespace shmtrace::ctl
