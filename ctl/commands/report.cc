#include "base/json_line.h"
#include "base/printable.h"
#include "base/table.h"
#include "base/units.h"
#include "base/words.h"
#include "ctl/commands/reading_arguments.h"
#include "ctl/commands/resource_reports.h"
#include "ctl/report/diff.h"
#include "ctl/report/time_report.h"
#include "trace/symbols/function_patterns.h"

namespace shmtrace::ctl {
namespace {

using base::format_count;
using base::format_duration;
using base::Table;

struct ReportArguments : ReadingArguments {
  std::string sort = "total";
  uint64_t top = UINT64_MAX;
  bool diff = false;
  bool malloc = false;
  bool locks = false;
  bool sched = false;
  std::optional<base::Argument> sort_option;
};

std::vector<const TimeRow*> sorted_rows(const TimeReport& report, const ReportArguments& arguments) {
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
    base::JsonLine line(out);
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

std::string as_text(const std::vector<const TimeRow*>& rows, const EventCounts& others,
                    const ReportArguments& arguments) {
  constexpr size_t kUsualMarkers = 10;
  const size_t most = arguments.top != UINT64_MAX ? arguments.top : kUsualMarkers;
  std::string out = as_table(rows);
  for (const bool of_counters : {false, true}) {
    const std::string table = others.table(of_counters, most, arguments.sort == "name");
    out += (out.empty() || table.empty() ? "" : "\n") + table;
  }
  return out;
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
    options += " --hide " + shell_quoted(trace::pattern_for(row->subject.name));
    events += 2 * row->calls;
  }
  if (options.empty()) return;
  log_info("tiny functions make " + std::to_string(100 * events / report.events) +
           "% of the events; to drop them, record with:" + options);
}

void tell_of_no_rows(const TimeReport& report, const trace::Selection& selection, const std::string& trace) {
  const std::string lack = selection.takes_everything() ? trace + " has no spans or functions"
                                                        : "no span or function of " + trace + " is selected";
  if (!report.others.empty()) {
    log_info(lack + "; 'shmtrace report' without --json or --diff counts the other events");
  } else {
    log_info(lack +
             (selection.takes_everything() ? "; see SHMTRACE_SCOPE and 'shmtrace record --functions'" : ""));
  }
}

void tell_of_lone_ends(const TimeReport& report, const std::string& trace) {
  constexpr size_t kMostNames = 5;
  const auto quoted = [](const std::string& name) { return "'" + base::printable(name) + "'"; };
  size_t mistakes = 0;
  std::vector<std::string> others;
  for (const LoneEnds::Finding& ends : report.lone_ends.findings(report.rows)) {
    if (ends.meant.empty()) {
      others.push_back(format_count(ends.count) + " of " + quoted(ends.name));
    } else if (++mistakes <= kMostNames) {
      log_warning(count_of(ends.count, "end", "ends") + " of " + quoted(ends.name) +
                  (ends.count == 1 ? " has" : " have") + " no beginning in " + trace +
                  (ends.is_misspelt ? "; did you mean " + quoted(ends.meant) + "?"
                                    : ", and " + quoted(ends.meant) + " was left open"));
    }
  }
  if (mistakes > kMostNames)
    log_warning("the same goes for " + count_of(mistakes - kMostNames, "more name", "more names"));
  if (others.empty()) return;
  if (others.size() > kMostNames) {
    others[kMostNames] = "those of " + count_of(others.size() - kMostNames, "more name", "more names");
    others.resize(kMostNames + 1);
  }
  log_info("ends of spans that began before " + trace +
           ", in a gap or on another thread are not counted: " + base::join(others, ", "));
}

void warn_of_shortfalls(const TimeReport& report, const std::string& trace) {
  tell_of_lone_ends(report, trace);
  if (report.lost != 0) {
    log_warning(count_of(report.lost, "event was", "events were") +
                " lost, so calls and times are too low in " + trace);
  }
}

int report_difference(const ReportArguments& arguments) {
  const std::vector<std::string>& directories = arguments.selection.directories;
  if (directories.size() != 2)
    throw std::invalid_argument("--diff compares two traces: shmtrace report --diff BEFORE AFTER");
  trace::Selection selection = arguments.selection;
  selection.directories = {directories[0]};
  trace::SelectedReader first(selection, {.stalls_by_name_only = true});
  selection.directories = {directories[1]};
  trace::SelectedReader second(selection, {.stalls_by_name_only = true});
  const TimeReport before = report_time(first);
  const TimeReport after = report_time(second);
  const TimeDiff diff(before, after, arguments.sort, arguments.top);
  write_output(arguments.json ? diff.json() : diff.table());
  const auto comment_on = [&](const TimeReport& report, const std::string& directory) {
    if (report.rows.empty()) tell_of_no_rows(report, selection, "'" + directory + "'");
    warn_of_shortfalls(report, "'" + directory + "'");
  };
  comment_on(before, directories[0]);
  const int status = first.finish();
  comment_on(after, directories[1]);
  return std::max(status, second.finish());
}

int report(const ReportArguments& arguments) {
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
  trace::SelectedReader reader(arguments.selection, {.stalls_by_name_only = true});
  const TimeReport report = report_time(reader);
  const std::vector<const TimeRow*> rows = sorted_rows(report, arguments);
  write_output(arguments.json ? as_json(rows) : as_text(rows, report.others, arguments));
  if (rows.empty() && (arguments.json || report.others.empty()))
    tell_of_no_rows(report, arguments.selection, "the trace");
  warn_of_shortfalls(report, "the trace");
  suggest_hiding(report);
  return reader.finish();
}

}  // namespace

void define_report(Command& tool) {
  const auto define = [](Command& command, ReportArguments& arguments) {
    arguments.selection.define(command);
    command.flag("--malloc", arguments.malloc,
                 "Each process's leaks with their call stacks, its peak heap and its busiest sites.");
    command.flag("--locks", arguments.locks, "Locks by the time waited, with who waited and who held.");
    command.flag("--sched", arguments.sched,
                 "Time on and off a processor, for spans, functions and threads.");
    arguments.sort_option = command.choice("--sort", {"total", "self", "calls", "p50", "p99", "max", "name"},
                                           arguments.sort, "The order of the rows. Default: total.");
    command.number_option("--top", "N", arguments.top, "Only the first N rows of each table.", {1});
    command.flag("--diff", arguments.diff,
                 "Compare two traces by the figure that --sort names, largest change first.");
    arguments.define_json(command);
    command.example("shmtrace report --sort self --top 20 trace");
    command.example("shmtrace report --malloc trace");
    command.example("shmtrace report --diff before after");
  };
  add_command<ReportArguments>(
      tool, "report", "Sum up time, events and counters, or memory, or waits for locks.", define, report);
}

}  // namespace shmtrace::ctl
