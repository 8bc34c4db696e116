#include "collector/trace/trace_reader.h"
#include "ctl/commands/common.h"
#include "ctl/print/event_printer.h"

namespace shmtrace::ctl {
namespace {

struct Arguments : CommonArguments {
  std::vector<std::string> directories;
};

int print(const Arguments& arguments) {
  collector::TraceReader reader(arguments.directories);
  EventPrinter printer(stdout, arguments.json);
  while (const collector::Record* record = reader.next())
    std::visit([&](const auto& item) { printer.print(item); }, *record);
  printer.end_calls();
  printer.flush();
  for (const std::string& warning : reader.warnings()) log_warning(warning);
  return reader.warnings().empty() ? 0 : 1;
}

}  // namespace

void define_print(Command& tool) {
  const auto define = [](Command& command, Arguments& arguments) {
    command.positional("DIR", arguments.directories, "Trace directories, which are merged by time.")
        .required();
    arguments.define_json(command);
    command.example("shmtrace print trace | less");
  };
  add_command<Arguments>(tool, "print", "Show a trace's events.", define, print);
}

}  // namespace shmtrace::ctl
