#include <algorithm>

#include "base/json_line.h"
#include "base/table.h"
#include "base/units.h"
#include "ctl/commands/common.h"
#include "ctl/commands/resource_reports.h"
#include "ctl/report/sched_report.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

using base::format_duration;
using base::Table;

constexpr size_t kUsualRows = 30;

void add_json(std::string& out, const SchedRow& row) {
  base::JsonLine line(out);
  line.add("name", row.name).add("kind", row.kind);
  if (row.tid != 0) {
    line.add("pid", row.pid).add("tid", row.tid).add("switches", row.calls);
  } else {
    line.add("calls", row.calls).add("self_ns", row.self_ns);
  }
  line.add("total_ns", row.total_ns).add("on_cpu_ns", row.on_cpu_ns()).add("off_cpu_ns", row.off_cpu_ns());
  line.add("preempted_ns", row.off.preempted_ns).add("asleep_ns", row.off.asleep_ns).end();
}

void add_rows(std::string& out, std::vector<SchedRow>& rows, const char* count_title, const char* title,
              const ResourceRequest& request) {
  std::stable_sort(rows.begin(), rows.end(),
                   [](const SchedRow& a, const SchedRow& b) { return a.total_ns > b.total_ns; });
  Table table({{"TOTAL", Table::kRight},
               {"ON CPU", Table::kRight},
               {"OFF CPU", Table::kRight},
               {"PREEMPTED", Table::kRight},
               {"ASLEEP", Table::kRight},
               {count_title, Table::kRight},
               {title}});
  const size_t shown = std::min(rows.size(), request.rows(kUsualRows));
  for (const SchedRow& row : std::span(rows).first(shown)) {
    if (request.json) {
      add_json(out, row);
      continue;
    }
    table.add_row({format_duration(row.total_ns), format_duration(row.on_cpu_ns()),
                   format_duration(row.off_cpu_ns()), format_duration(row.off.preempted_ns),
                   format_duration(row.off.asleep_ns), base::format_count(row.calls),
                   (row.tid != 0 ? std::to_string(row.tid) + " " : "") + row.name});
  }
  if (!request.json && shown < rows.size())
    table.add_row({"", "", "", "", "", "", "(" + base::format_count(rows.size() - shown) + " more)"});
  if (!table.empty()) out += (out.empty() ? "" : "\n") + table.text();
}

}  // namespace

int report_sched(const ResourceRequest& request) {
  trace::Selection selection = request.selection;
  if (!selection.filter.empty() || selection.min_duration != 0)
    throw std::invalid_argument(
        "--sched needs the scheduler's events, which --filter and --min-duration would drop");
  selection.with_switches = true;
  trace::SelectedReader reader(selection, {.stalls_by_name_only = true});
  SchedReport report(reader);
  // With none, all time would pass for time on a processor.
  if (report.threads.empty()) {
    const int status = reader.finish();
    trace::explain_absence(trace::Resource::kScheduling, reader);
    return status;
  }
  std::string out;
  add_rows(out, report.subjects, "CALLS", "NAME", request);
  add_rows(out, report.threads, "SWITCHES", "THREAD", request);
  write_output(out);
  if (report.lost != 0)
    log_warning(count_of(report.lost, "event was", "events were") +
                " lost, so time may be in the wrong column");
  return reader.finish();
}

}  // namespace shmtrace::ctl
