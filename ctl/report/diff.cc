#include "ctl/report/diff.h"

#include <array>
#include <cctype>
#include <cstdio>
#include <map>

#include "base/json_line.h"
#include "base/table.h"
#include "base/units.h"

namespace shmtrace::ctl {
namespace {

using base::format_count;
using base::format_duration;
using base::Table;

const TimeRow& absent() {
  static const TimeRow kAbsent;
  return kAbsent;
}

uint64_t distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

std::string change(uint64_t before, uint64_t after, std::string (*format)(uint64_t)) {
  if (before == after) return "0";
  return (after > before ? "+" : "-") + format(distance(before, after));
}

std::string percent_change(uint64_t before, uint64_t after) {
  if (before == after) return "0%";
  if (before == 0) return "-";
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%+.1f%%", 100 * (double(after) - double(before)) / double(before));
  return text.data();
}

}  // namespace

TimeDiff::TimeDiff(const TimeReport& before, const TimeReport& after, const std::string& figure, uint64_t top)
    : figure_(figure == "name" ? "total" : figure) {
  std::map<trace::CallTree::Subject, Row> by_subject;
  for (const TimeRow& row : before.rows) by_subject[row.subject] = {&row.subject, &row, &absent()};
  for (const TimeRow& row : after.rows)
    by_subject.try_emplace(row.subject, Row{&row.subject, &absent()}).first->second.after = &row;
  for (auto& [subject, row] : by_subject) {
    row.distance = distance(row.before->figure(figure), row.after->figure(figure));
    rows_.push_back(row);
  }
  std::ranges::stable_sort(rows_, std::greater<>(), &Row::distance);
  rows_.resize(std::min<uint64_t>(rows_.size(), top));
}

std::string TimeDiff::table() const {
  std::string title = figure_;
  for (char& letter : title) letter = char(std::toupper(letter));
  // Beside the chosen figure, the one that best explains it.
  const std::string other = figure_ == "calls" ? "total" : "calls";
  const auto format = figure_ == "calls" ? format_count : format_duration;
  const auto format_other = figure_ == "calls" ? format_duration : format_count;
  Table table({{title + " BEFORE", Table::kRight},
               {"AFTER", Table::kRight},
               {"CHANGE", Table::kRight},
               {"%", Table::kRight},
               {other == "calls" ? "CALLS BEFORE" : "TOTAL BEFORE", Table::kRight},
               {"AFTER", Table::kRight},
               {"NAME"}});
  for (const Row& row : rows_) {
    const uint64_t before = row.before->figure(figure_);
    const uint64_t after = row.after->figure(figure_);
    std::string percent = percent_change(before, after);
    if (row.before == &absent()) percent = "new";
    if (row.after == &absent()) percent = "gone";
    table.add_row({format(before), format(after), change(before, after, format), percent,
                   format_other(row.before->figure(other)), format_other(row.after->figure(other)),
                   row.subject->name});
  }
  return table.empty() ? "" : table.text();
}

std::string TimeDiff::json() const {
  std::string out;
  for (const Row& row : rows_) {
    base::JsonLine line(out);
    line.add("name", row.subject->name).add("kind", row.subject->is_function ? "function" : "span");
    const auto add_figures = [&](const TimeRow& from, const TimeRow& to) {
      for (const std::string figure : {"calls", "total", "self", "p50", "p99", "max"})
        line.add(figure == "calls" ? figure : figure + "_ns",
                 int64_t(to.figure(figure) - from.figure(figure)));
    };
    add_figures(absent(), *row.after);
    line.open("before");
    add_figures(absent(), *row.before);
    line.close().open("change");
    add_figures(*row.before, *row.after);
    line.close().end();
  }
  return out;
}

}  // namespace shmtrace::ctl
