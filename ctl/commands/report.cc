#include "collector/cli/table.h"
#include "collector/cli/units.h"
#include "collector/symbols/function_patterns.h"
#include "ctl/commands/common.h"
#include "ctl/print/json_line.h"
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
};

uint64_t figure_of(const TimeRow& row, const std::string& name) {
  if (name == "total") return row.total_ns;
  if (name == "self") return row.self_ns;
  if (name == "calls") return row.calls;
  if (name == "max") return row.durations.max();
  return name == "name" ? 0 : row.durations.percentile(name == "p50" ? 50 : 99);
}

std::vector<const TimeRow*> sorted_rows(const TimeReport& report, const Arguments& arguments) {
  std::vector<std::pair<uint64_t, const TimeRow*>> keyed;
  keyed.reserve(report.rows.size());
  for (const TimeRow& row : report.rows) keyed.emplace_back(figure_of(row, arguments.sort), &row);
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

int report(const Arguments& arguments) {
  SelectedReader reader(arguments.selection);
  const TimeReport report = report_time(reader);
  const std::vector<const TimeRow*> rows = sorted_rows(report, arguments);
  write_output(arguments.json ? as_json(rows) : as_table(rows));
  if (report.rows.empty())
    log_info("the trace has no spans or functions; see SHMTRACE_SCOPE and 'shmtrace record --functions'");
  if (report.lost != 0)
    log_warning(count_of(report.lost, "event was", "events were") + " lost, so calls and times are too low");
  suggest_hiding(report);
  return reader.finish();
}

}  // namespace

void define_report(Command& tool) {
  const auto define = [](Command& command, Arguments& arguments) {
    arguments.selection.define(command);
    command.choice("--sort", {"total", "self", "calls", "p50", "p99", "max", "name"}, arguments.sort,
                   "The order of the rows. Default: total.");
    command.number_option("--top", "N", arguments.top, "Only the first N rows.", {1});
    arguments.define_json(command);
    command.example("shmtrace report --sort self --top 20 trace");
  };
  add_command<Arguments>(tool, "report", "Show the calls and the time of each span and function.", define,
                         report);
}

}  // namespace shmtrace::ctl
