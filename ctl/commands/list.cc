// `shmtrace list`: shows the markers of running processes.
#include <fmt/core.h>
#include "base/json_line.h"
#include "base/table.h"
#include "base/words.h"
#include "ctl/commands/list_code.h"

namespace shmtrace::ctl {
namespace {

int list(const ListArguments& arguments) {
  if (arguments.wants_code()) return list_code(arguments);
  Sessions sessions = arguments.open();
  const shm::Scope scope = scope_of(static_cast<int32_t>(arguments.pid));
  const std::vector<MarkerRow> rows = sessions.list(static_cast<int32_t>(arguments.pid));
  std::string out;
  const bool has_levels =
      std::any_of(rows.begin(), rows.end(), [](const MarkerRow& row) { return row.level != 0; });
  std::vector<base::Table::Column> columns = {
      {"PID", base::Table::kRight}, {"PROCESS"}, {"MARKER"}, {"STATE"}, {"FIELDS"}};
  if (has_levels) columns.insert(columns.end() - 1, {"LEVEL"});
  base::Table table(columns);
  for (const MarkerRow& row : rows) {
    if (arguments.json) {
      base::JsonLine line(out);
      line.add("pid", row.pid)
          .add("process", row.process)
          .add("name", row.name)
          .add("enabled", !row.sessions.empty());
      add_texts(line, "sessions", row.sessions);
      add_texts(line, "fields", row.fields);
      if (row.level != 0) line.add("level", shm::name_of_level(row.level));
      line.end();
    } else {
      const std::string state = row.sessions.empty() ? "off" : "on (" + base::join(row.sessions, ", ") + ")";
      std::vector<std::string> cells = {std::to_string(row.pid), row.process, row.name, state,
                                        base::join(row.fields, ", ")};
      if (has_levels) cells.insert(cells.end() - 1, row.level != 0 ? shm::name_of_level(row.level) : "-");
      table.add_row(cells);
    }
  }
  write_output(table.empty() ? out : table.text());
  sessions.require_reached(scope);
  if (rows.empty()) {
    const std::string who =
        arguments.pid != 0 ? fmt::format("process {} has no", arguments.pid) : "no running process has";
    log_info(who + " markers in " + sessions.directory().path());
  }
  return 0;
}

}  // namespace

void define_list(Command& tool) {
  const auto define = [](Command& command, ListArguments& arguments) {
    arguments.define_code_options(command);
    arguments.define_pid(command, "Only this process.");
    arguments.define_json(command);
    command.example("shmtrace list --pid 4242");
    command.example("shmtrace list --usdt /usr/bin/python3");
  };
  add_command<ListArguments>(tool, "list", "List running processes' markers, or what can be patched.", define,
                             list);
}

}  // namespace shmtrace::ctl
