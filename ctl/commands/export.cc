#include "ctl/commands/common.h"
#include "ctl/select/selected_reader.h"

namespace shmtrace::ctl {
namespace {

struct Arguments : CommonArguments {
  Selection selection;
};

int export_traces(const Arguments& arguments) { return SelectedReader(arguments.selection).finish(); }

}  // namespace

void define_export(Command& tool) {
  const auto define = [](Command& command, Arguments& arguments) { arguments.selection.define(command); };
  add_command<Arguments>(tool, "export", "Write a trace in another tool's format.", define, export_traces);
}

}  // namespace shmtrace::ctl
