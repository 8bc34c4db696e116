#include "ctl/top/frame.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <tuple>

#include "base/json_line.h"
#include "base/table.h"
#include "base/terminal.h"
#include "base/units.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

using base::format_count;
using base::Table;

std::string format_rate(double rate) {
  if (rate == 0 || rate >= 10) return format_count(uint64_t(std::llround(rate)));
  std::array<char, 8> text{};
  std::snprintf(text.data(), text.size(), "%.1f", rate);
  return text.data();
}

Table process_table(const Frame& frame, size_t limit) {
  Table table({{"PID", Table::kRight},
               {"EVENTS/S", Table::kRight},
               {"RING", Table::kRight},
               {"LOST", Table::kRight},
               {"MISSED", Table::kRight},
               {"PROCESS"}});
  for (size_t i = 0; i < std::min(limit, frame.processes.size()); ++i) {
    const Frame::Process& process = frame.processes[i];
    table.add_row({std::to_string(process.pid), format_rate(process.rate),
                   std::to_string(std::lround(100 * process.ring_fill)) + "%", format_count(process.lost),
                   format_count(process.missed), process.name + (process.running ? "" : " (ended)")});
  }
  return table;
}

Table marker_table(const Frame& frame, size_t limit) {
  Table table({{"PID", Table::kRight},
               {"EVENTS/S", Table::kRight},
               {"COUNT", Table::kRight},
               {"P50", Table::kRight},
               {"P99", Table::kRight},
               {"MAX", Table::kRight},
               {"MARKER"}});
  for (size_t i = 0; i < std::min(limit, frame.markers.size()); ++i) {
    const Frame::Marker& marker = frame.markers[i];
    const auto latency = [&](uint64_t ns) { return marker.ended != 0 ? base::format_duration(ns) : ""; };
    table.add_row({std::to_string(marker.pid), format_rate(marker.rate), format_count(marker.count),
                   latency(marker.p50_ns), latency(marker.p99_ns), latency(marker.max_ns), marker.name});
  }
  return table;
}

}  // namespace

void Frame::sort() {
  std::ranges::stable_sort(processes, std::greater<>(), &Process::rate);
  std::ranges::stable_sort(markers, [](const Marker& a, const Marker& b) {
    return std::tie(a.rate, a.count) > std::tie(b.rate, b.count);
  });
}

std::string Frame::json() const {
  std::string out;
  for (const Process& process : processes) {
    base::JsonLine line(out);
    line.add("time", time).add("kind", "process").add("pid", process.pid).add("process", process.name);
    line.add("rate", process.rate).add("running", process.running).add("ring_fill", process.ring_fill);
    line.add("lost", process.lost).add("missed", process.missed).end();
  }
  for (const Marker& marker : markers) {
    base::JsonLine line(out);
    line.add("time", time).add("kind", "marker").add("pid", marker.pid).add("process", marker.process);
    line.add("name", marker.name).add("rate", marker.rate).add("count", marker.count);
    if (marker.ended != 0)
      line.add("p50_ns", marker.p50_ns).add("p99_ns", marker.p99_ns).add("max_ns", marker.max_ns);
    line.end();
  }
  return out;
}

std::string Frame::text() const {
  return process_table(*this, SIZE_MAX).text() + "\n" + marker_table(*this, SIZE_MAX).text();
}

std::vector<std::string> Frame::lines(size_t width, size_t height) const {
  constexpr size_t kOtherLines = 5;  // A heading, and for each table a blank line and its titles.
  const size_t rows = height - std::min(height, kOtherLines);
  const size_t process_rows =
      std::min(processes.size(), std::max((rows + 2) / 3, rows - std::min(rows, markers.size())));
  const size_t marker_rows = std::min(markers.size(), rows - process_rows);
  const auto shown = [](size_t part, size_t whole) {
    return (part < whole ? format_count(part) + " of " : "") + format_count(whole);
  };
  std::vector<std::string> lines;
  const auto add = [&](std::string_view line, bool bold) {
    line = base::fit_to_width(line, width);
    if (lines.size() < height)
      lines.push_back(bold ? base::paint(STDOUT_FILENO, base::colour::kBold, line) : std::string(line));
  };
  add(processes.empty() ? "shmtrace top   waiting for a program with markers   q quits"
                        : "shmtrace top   processes: " + shown(process_rows, processes.size()) +
                              "   markers: " + shown(marker_rows, markers.size()) + "   q quits",
      false);
  for (const Table& table : {process_table(*this, process_rows), marker_table(*this, marker_rows)}) {
    add("", false);
    const std::string text = table.plain_text();
    for (std::string_view rest = text; !rest.empty();) {
      const bool is_titles = rest.size() == text.size();
      add(shm::take_until(rest, '\n'), is_titles);
    }
  }
  return lines;
}

}  // namespace shmtrace::ctl
