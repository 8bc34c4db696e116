// Lays out top's two tables.
#include "ctl/top/frame.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/rows.h"
#include "base/terminal.h"
#include "base/units.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

using base::format_count;
using base::Rows;
using base::Unit;

std::string format_rate(double rate) {
  return rate == 0 || rate >= 10 ? format_count(uint64_t(std::llround(rate))) : fmt::format("{:.1f}", rate);
}

Rows::Section& add_processes(Rows& rows, const Frame& frame, size_t count) {
  Rows::Section& section = rows.section({{"PID", "pid", Unit::kNumber},
                                         {"EVENTS/S", "rate", Unit::kNumber},
                                         {"RING", "ring_fill", Unit::kNumber},
                                         {"LOST", "lost", Unit::kCount},
                                         {"MISSED", "missed", Unit::kCount},
                                         {"PROCESS", "process"}});
  for (const Frame::Process& process : std::span(frame.processes).first(count)) {
    base::Row& row = section.row().add("time", frame.time).add("kind", "process");
    row.add("pid", process.pid)
        .add("process", process.name)
        .add("rate", process.rate)
        .add("running", process.running);
    row.add("ring_fill", process.ring_fill).add("lost", process.lost).add("missed", process.missed);
    row.show("rate", format_rate(process.rate))
        .show("ring_fill", fmt::format("{}%", std::lround(100 * process.ring_fill)));
    if (!process.running) row.show("process", fmt::format("{} (ended)", process.name));
  }
  return section;
}

Rows::Section& add_markers(Rows& rows, const Frame& frame, size_t count) {
  std::vector<base::Column> columns = frame.breakdown->duration_columns();
  columns.insert(
      columns.begin(),
      {{"PID", "pid", Unit::kNumber}, {"EVENTS/S", "rate", Unit::kNumber}, {"COUNT", "count", Unit::kCount}});
  columns.insert(columns.end(), {{"MAX", "max_ns", Unit::kDuration}, {"MARKER", "name"}});
  Rows::Section& section = rows.section(columns);
  for (const Frame::Marker& marker : std::span(frame.markers).first(count)) {
    base::Row& row = section.row().add("time", frame.time).add("kind", "marker");
    row.add("pid", marker.pid).add("process", marker.process).add("name", marker.name);
    row.add("rate", marker.rate).show("rate", format_rate(marker.rate)).add("count", marker.count);
    frame.breakdown->add_group(row, marker.name, marker.group);
    if (marker.ended == 0) continue;
    const trace::Histogram& durations = marker.durations;
    row.add("p50_ns", durations.percentile(trace::kP50))
        .add("p99_ns", durations.percentile(trace::kP99))
        .add("max_ns", durations.max());
    frame.breakdown->add_percentiles(row,
                                     [&](trace::Percentile share) { return durations.percentile(share); });
    frame.breakdown->add_histogram(row, durations, "count");
  }
  return section;
}

}  // namespace

void Frame::sort() {
  std::ranges::stable_sort(processes, std::greater<>(), &Process::rate);
  std::ranges::stable_sort(markers, [](const Marker& a, const Marker& b) {
    return std::tie(a.rate, a.count) > std::tie(b.rate, b.count);
  });
}

std::string Frame::output(bool json) const {
  Rows rows(json);
  const Rows::Section& upper = add_processes(rows, *this, processes.size());
  const Rows::Section& lower = add_markers(rows, *this, markers.size());
  // Unlike Rows::output(), this shows the titles of an empty table.
  return json ? rows.output() : fmt::format("{}\n{}", upper.table().text(), lower.table().text());
}

std::vector<std::string> Frame::lines(size_t width, size_t height) const {
  constexpr size_t kOtherLines = 5;  // A heading, and for each table a blank line and its titles.
  const size_t rows = height - std::min(height, kOtherLines);
  const size_t process_rows =
      std::min(processes.size(), std::max((rows + 2) / 3, rows - std::min(rows, markers.size())));
  const size_t marker_rows = std::min(markers.size(), rows - process_rows);
  const auto shown = [](size_t part, size_t whole) {
    return part < whole ? fmt::format("{} of {}", format_count(part), format_count(whole))
                        : format_count(whole);
  };
  std::vector<std::string> lines;
  const auto add = [&](std::string_view line, bool bold) {
    line = base::fit_to_width(line, width);
    if (lines.size() < height)
      lines.push_back(bold ? base::paint(STDOUT_FILENO, base::colour::kBold, line) : std::string(line));
  };
  add(processes.empty()
          ? "shmtrace top   waiting for a program with markers   q quits"
          : fmt::format("shmtrace top   processes: {}   markers: {}   q quits",
                        shown(process_rows, processes.size()), shown(marker_rows, markers.size())),
      false);
  Rows tables(false);
  for (const Rows::Section* section :
       {&add_processes(tables, *this, process_rows), &add_markers(tables, *this, marker_rows)}) {
    add("", false);
    const std::string text = section->table().plain_text();
    for (std::string_view rest = text; !rest.empty();) {
      const bool is_titles = rest.size() == text.size();
      add(shm::take_until(rest, '\n'), is_titles);
    }
  }
  return lines;
}

}  // namespace shmtrace::ctl
