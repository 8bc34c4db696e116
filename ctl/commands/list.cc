#include "collector/cli/table.h"
#include "ctl/commands/common.h"
#include "ctl/print/json_line.h"

namespace shmtrace::ctl {
namespace {

std::string joined(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

void add_list(JsonLine& line, const char* key, const std::vector<std::string>& items) {
  std::string& out = line.key(key) += '[';
  for (const std::string& item : items) append_json(&item == items.data() ? out : out += ',', item);
  out += ']';
}

int list(const CommonArguments& arguments) {
  Sessions sessions = arguments.open();
  const std::vector<MarkerRow> rows = sessions.list(static_cast<int32_t>(arguments.pid));
  std::string out;
  collector::Table table({{"PID", collector::Table::kRight}, {"PROCESS"}, {"MARKER"}, {"STATE"}, {"FIELDS"}});
  for (const MarkerRow& row : rows) {
    if (arguments.json) {
      JsonLine line(out);
      line.add("pid", row.pid)
          .add("process", row.process)
          .add("name", row.name)
          .add("enabled", !row.sessions.empty());
      add_list(line, "sessions", row.sessions);
      add_list(line, "fields", row.fields);
      line.end();
    } else {
      const std::string state = row.sessions.empty() ? "off" : "on (" + joined(row.sessions) + ")";
      table.add_row({std::to_string(row.pid), row.process, row.name, state, joined(row.fields)});
    }
  }
  write_output(table.empty() ? out : table.text());
  if (rows.empty()) {
    const std::string who = arguments.pid != 0 ? "process " + std::to_string(arguments.pid) + " has no"
                                               : "no running process has";
    log_info(who + " markers in " + sessions.directory().path());
  }
  return 0;
}

}  // namespace

void define_list(Command& tool) {
  const auto define = [](Command& command, CommonArguments& arguments) {
    arguments.define_pid(command, "Only this process.");
    arguments.define_json(command);
    command.example("shmtrace list --pid 4242");
  };
  add_command<CommonArguments>(tool, "list", "List running processes' markers, on or off.", define, list);
}

}  // namespace shmtrace::ctl
