#include "ctl/commands/common.h"
#include "ctl/print/event_printer.h"
#include "ctl/select/selected_reader.h"

namespace shmtrace::ctl {
namespace {

struct Arguments : CommonArguments {
  Selection selection;
};

int print(const Arguments& arguments) {
  SelectedReader reader(arguments.selection);
  EventPrinter printer(stdout, arguments.json);
  while (const collector::Record* record = reader.next())
    if (!reader.is_context()) std::visit([&](const auto& item) { printer.print(item); }, *record);
  printer.end_calls();
  printer.flush();
  return reader.finish();
}

}  // namespace

void define_print(Command& tool) {
  const auto define = [](Command& command, Arguments& arguments) {
    arguments.selection.define(command);
    arguments.define_json(command);
    command.example("shmtrace print trace | less");
  };
  add_command<Arguments>(tool, "print", "Show a trace's events.", define, print);
}

}  // namespace shmtrace::ctl
