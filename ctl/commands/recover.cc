// shmtrace recover: turns segments into a trace, or mends a torn one.
#include "collector/drain/output.h"

#include <fmt/core.h>
#include "collector/drain/snapshot.h"
#include "collector/runtime_warnings.h"
#include "collector/stream_options.h"
#include "ctl/commands/common.h"
#include "ctl/forensics/sources.h"
#include "trace/ctf/trace_reader.h"

namespace shmtrace::ctl {
namespace {

struct RecoverArguments : CommonArguments {
  std::string output;
  bool force = false;
  bool mend = false;
  std::string only_session;
  std::vector<std::string> targets;
};

int mend(const RecoverArguments& arguments) {
  if (arguments.force || !arguments.targets.empty() || !arguments.only_session.empty())
    throw std::invalid_argument("--mend takes only -o DIR, the trace to mend");
  trace::mend_trace(arguments.output);
  // The writer's totals include the chunks that --keep has deleted, and shmtrace's own events.
  uint64_t events = 0;
  trace::TraceReader reader({arguments.output});
  while (const trace::Record* record = reader.next()) {
    const auto* event = std::get_if<trace::Event>(record);
    if (event != nullptr && trace::is_counted(*event->type)) ++events;
  }
  log_info(fmt::format("{} ends at its last commit, and holds {}", arguments.output,
                       count_of(events, "event", "events")));
  return 0;
}

int recover(const RecoverArguments& arguments) {
  if (arguments.mend) return mend(arguments);
  SegmentFinder finder(arguments.user, log_warning);
  std::vector<collector::RingSource> sources;
  for (auto& file : finder.find(arguments.targets)) {
    if (arguments.targets.empty() && file->alive_when_opened()) continue;
    const unsigned ring = choose_ring(*file, arguments.only_session, log_warning);
    if (ring != shm::kMaxRings) sources.push_back({std::move(file), ring});
  }
  if (sources.empty()) {
    require_all_read(finder.unreadable());
    throw std::runtime_error(
        "there are no events to recover; 'shmtrace inspect' lists what there is, and 'shmtrace snapshot -o "
        "snapshot' saves running processes' events");
  }
  collector::clear_output(arguments.output, arguments.force);
  collector::RuntimeWarnings warnings;
  for (const collector::RingSource& source : sources) {
    for (const std::string& warning : warnings.take_new(*source.file, source.ring, false))
      log_warning(warning);
  }
  const auto summary =
      collector::write_snapshot(std::move(sources), arguments.output, "recovered", {}, log_warning);
  log_info(fmt::format("{}: {}", count_of(summary.processes, "process", "processes"),
                       collector::summarise(summary.tally, summary.bytes, arguments.output)));
  require_all_read(finder.unreadable());
  return 0;
}

}  // namespace

void define_recover(Command& tool) {
  const auto define = [](Command& command, RecoverArguments& arguments) {
    command.positional("TARGET", arguments.targets,
                       "Pids, segments, or copies of a shared-memory directory. Default: all that is dead.");
    collector::define_output(command, arguments.output, arguments.force, "The trace directory.").required();
    command.option("-s,--session", "SESSION", arguments.only_session,
                   "Which ring, where a process has several.");
    command.flag("--mend", arguments.mend, "Instead, cut the torn tail off DIR, whose writer was killed.");
    command.example("SHMTRACE_ENABLE='*' ./app; shmtrace recover -o crash");
  };
  add_command<RecoverArguments>(tool, "recover", "Write dead processes' buffers as a trace.", define,
                                recover);
}

}  // namespace shmtrace::ctl
