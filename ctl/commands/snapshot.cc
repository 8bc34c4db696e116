// shmtrace snapshot: writes what a session's rings hold as a trace.
#include "collector/drain/snapshot.h"

#include <fmt/core.h>

#include "collector/drain/output.h"
#include "collector/stream_options.h"
#include "ctl/commands/common.h"
#include "ctl/forensics/sources.h"
#include "shm/view/advice.h"

namespace shmtrace::ctl {
namespace {

struct SnapshotArguments : CommonArguments {
  std::string output;
  bool force = false;
};

int snapshot(const SnapshotArguments& arguments) {
  Sessions sessions = arguments.open();
  size_t unreadable = 0;
  auto sources =
      rings_of_session(sessions.directory(), sessions.find(arguments.session).id, log_warning, &unreadable);
  if (sources.empty() && unreadable == 0)
    log_warning(fmt::format("session '{}' has traced no process; '{}' says why", arguments.session,
                            shm::suggested_command(sessions.directory().owner(), "status")));
  collector::clear_output(arguments.output, arguments.force);
  const auto summary =
      collector::write_snapshot(std::move(sources), arguments.output, arguments.session, {}, log_warning);
  log_info(collector::summarise(summary.tally, summary.bytes, arguments.output));
  require_all_read(unreadable);
  return 0;
}

}  // namespace

void define_snapshot(Command& tool) {
  const auto define = [](Command& command, SnapshotArguments& arguments) {
    collector::define_output(command, arguments.output, arguments.force, "The trace directory.").required();
    arguments.define_session(command);
    command.example("shmtrace enable '*'; sleep 60; shmtrace snapshot -o now");
  };
  add_command<SnapshotArguments>(
      tool, "snapshot", "Write what a session's rings hold now. It consumes nothing.", define, snapshot);
}

}  // namespace shmtrace::ctl
