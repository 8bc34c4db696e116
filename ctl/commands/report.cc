#include "collector/cli/table.h"
#include "collector/cli/units.h"
#include "collector/symbols/function_patterns.h"
#include "ctl/commands/common.h"
#include "ctl/commands/resource_reports.h"
#include "ctl/print/json_line.h"
#include "ctl/report/diff.h"
#include "ctl/report/time_report.h"

namespace shmtrace::ctl {
namespace {

using collector::format_count;
using collector::format_duration;
using collector::Table;

struct Arguments : CommonArguments {
  Selection selection;
  std::string sort = "total";
  uint64_t top = UINT64_MAX;
  bool diff = false;
  bool malloc = false;
  bool locks = false;
  bool sched = false;
  std::optional<collector::Argument> sort_option;
};

std::vector<const TimeRow*> sorted_rows(const TimeReport& report, const Arguments& arguments) {
  std::vector<std::pair<uint64_t, const TimeRow*>> keyed;
  keyed.reserve(report.rows.size());
  for (const TimeRow& row : report.rows) keyed.emplace_back(row.figure(arguments.sort), &row);
  std::sort(keyed.begin(), keyed.end(), [](const auto& a, const auto& b) {
    return std::tie(b.first, a.second->subject) < std::tie(a.first, b.second->subject);
  });
  std::vector<const TimeRow*> rows;
  for (size_t i = 0; i < keyed.size() && i < arguments.top; ++i) rows.push_back(keyed[i].second);
  return rows;
}

std::string as_json(const std::vector<const TimeRow*>& rows) {
  std::string out;
  for (const TimeRow* row : rows) {
    JsonLine line(out);
    line.add("name", row->subject.name)
        .add("kind", row->subject.is_function ? "function" : "span")
        .add("calls", row->calls);
    line.add("total_ns", row->total_ns)
        .add("self_ns", row->self_ns)
        .add("p50_ns", row->durations.percentile(50));
    line.add("p99_ns", row->durations.percentile(99))
        .add("max_ns", row->durations.max())
        .add("guessed", row->guessed)
        .end();
  }
  return out;
}

std::string as_table(const std::vector<const TimeRow*>& rows) {
  Table table({{"TOTAL", Table::kRight},
               {"SELF", Table::kRight},
               {"CALLS", Table::kRight},
               {"P50", Table::kRight},
               {"P99", Table::kRight},
               {"MAX", Table::kRight},
               {"NAME"}});
  for (const TimeRow* row : rows) {
    table.add_row(
        {format_duration(row->total_ns), format_duration(row->self_ns), format_count(row->calls),
         format_duration(row->durations.percentile(50)), format_duration(row->durations.percentile(99)),
         format_duration(row->durations.max()),
         row->subject.name +
             (row->guessed != 0 ? "  (" + count_of(row->guessed, "end", "ends") + " guessed)" : "")});
  }
  return table.empty() ? "" : table.text();
}

std::string shell_quoted(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) c == '\'' ? quoted += "'\\''" : quoted += c;
  return quoted + "'";
}

// A name with no symbol behind it cannot be matched.
void suggest_hiding(const TimeReport& report) {
  std::string options;
  uint64_t events = 0;
  for (const TimeRow* row : report.flooders()) {
    if (row->subject.name.find("+0x") != std::string::npos || row->subject.name.starts_with("0x")) continue;
    options += " --hide " + shell_quoted(collector::pattern_for(row->subject.name));
    events += 2 * row->calls;
  }
  if (options.empty()) return;
  log_info("tiny functions make " + std::to_string(100 * events / report.events) +
           "% of the events; to drop them, record with:" + options);
}

void warn_of_shortfalls(const TimeReport& report, const Selection& selection, const std::string& trace) {
  if (report.rows.empty()) {
    log_info(selection.takes_everything()
                 ? trace + " has no spans or functions; see SHMTRACE_SCOPE and 'shmtrace record --functions'"
                 : "no span or function of " + trace + " is selected");
  }
  if (report.lost != 0) {
    log_warning(count_of(report.lost, "event was", "events were") +
                " lost, so calls and times are too low in " + trace);
  }
}

int report_difference(const Arguments& arguments) {
  const std::vector<std::string>& directories = arguments.selection.directories;
  if (directories.size() != 2)
    throw std::invalid_argument("--diff compares two traces: shmtrace report --diff BEFORE AFTER");
  Selection selection = arguments.selection;
  selection.directories = {directories[0]};
  SelectedReader first(selection);
  selection.directories = {directories[1]};
  SelectedReader second(selection);
  const TimeReport before = report_time(first);
  const TimeReport after = report_time(second);
  const TimeDiff diff(before, after, arguments.sort, arguments.top);
  write_output(arguments.json ? diff.json() : diff.table());
  warn_of_shortfalls(before, selection, "'" + directories[0] + "'");
  const int status = first.finish();
  warn_of_shortfalls(after, selection, "'" + directories[1] + "'");
  return std::max(status, second.finish());
}

int report(const Arguments& arguments) {
  const int resources = int{arguments.malloc} + int{arguments.locks} + int{arguments.sched};
  if (resources + int{arguments.diff} > 1)
    throw std::invalid_argument("give only one of --malloc, --locks, --sched and --diff");
  if (resources != 0 && arguments.sort_option->given())
    throw std::invalid_argument("--sort is for the report of spans and functions");
  const ResourceRequest request{arguments.selection, arguments.json, arguments.top};
  if (arguments.malloc) return report_malloc(request);
  if (arguments.locks) return report_locks(request);
  if (arguments.sched) return report_sched(request);
  if (arguments.diff) return report_difference(arguments);
  SelectedReader reader(arguments.selection);
  const TimeReport report = report_time(reader);
  const std::vector<const TimeRow*> rows = sorted_rows(report, arguments);
  write_output(arguments.json ? as_json(rows) : as_table(rows));
  warn_of_shortfalls(report, arguments.selection, "the trace");
  suggest_hiding(report);
  return reader.finish();
}

}  // namespace

void define_report(Command& tool) {
  const auto define = [](Command& command, Arguments& arguments) {
    arguments.selection.define(command);
    command.flag("--malloc", arguments.malloc, "Leaks, the peak heap and the busiest sites of each process.");
    command.flag("--locks", arguments.locks, "Locks by the time waited, with who waited and who held.");
    command.flag("--sched", arguments.sched,
                 "Time on and off a processor, for spans, functions and threads.");
    arguments.sort_option = command.choice("--sort", {"total", "self", "calls", "p50", "p99", "max", "name"},
                                           arguments.sort, "The order of the rows. Default: total.");
    command.number_option("--top", "N", arguments.top, "Only the first N rows.", {1});
    command.flag("--diff", arguments.diff,
                 "Compare two traces by the figure that --sort names, largest change first.");
    arguments.define_json(command);
    command.example("shmtrace report --sort self --top 20 trace");
    command.example("shmtrace report --malloc trace");
    command.example("shmtrace report --diff before after");
  };
  add_command<Arguments>(tool, "report", "Show where the time went, or the memory, or who waited for locks.",
                         define, report);
}

}  // namespace shmtrace::ctl
