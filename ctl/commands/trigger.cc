// shmtrace trigger: takes a snapshot each time that a condition holds.
#include <fmt/core.h>
#include <deque>

#include "collector/drain/ring_decoder.h"
#include "collector/drain/snapshot.h"
#include "collector/signals.h"
#include "collector/sources/sources.h"
#include "collector/stream_options.h"
#include "collector/trace_command.h"
#include "ctl/commands/common.h"
#include "ctl/control/status.h"
#include "ctl/forensics/sources.h"
#include "ctl/forensics/watcher.h"
#include "shm/filter/glob.h"
#include "shm/filter/parser.h"
#include "shm/view/advice.h"
#include "trace/ctf/layout.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kMaxPending = 64;
// The watcher and the snapshot each date the firing event for themselves.
constexpr uint64_t kDatingMargin = 10'000;

struct TriggerArguments : CommonArguments {
  std::string output;
  std::string run;
  RuleRequest rule;
  uint64_t slower_than_ns = 0;
  bool on_crash = false;
  uint64_t before_ns = UINT64_MAX;
  uint64_t after_ns = UINT64_MAX;
  uint64_t count = UINT64_MAX;
  collector::Sources sources = collector::Sources::of_kernel();
};

using KernelFeeds = std::vector<std::unique_ptr<collector::KernelFeed>>;

KernelFeeds open_kernel_feeds(const TriggerArguments& arguments) {
  arguments.sources.check_options();
  if (arguments.pid == 0 && !arguments.sources.wanted().empty())
    throw std::invalid_argument("--sched and --profile need the process to follow: add --pid PID");
  return arguments.sources.open({static_cast<int32_t>(arguments.pid), {}});
}

// Whether the process is that of `root`, or one of its descendants. With no root, any will do.
bool is_in_tree(const shm::SegmentFile& file, shm::Scope root) {
  if (root.tag == 0 || file.process().identity.tag() == root.tag) return true;
  int32_t pid = file.find_pid();
  if (pid == 0) pid = file.process().parent_pid;
  while (pid > 1 && pid != root.pid) pid = shm::process_status(pid).proc_parent;
  return pid == root.pid;
}

Condition condition_of(Sessions& sessions, const TriggerArguments& arguments) {
  const RuleRequest& rule = arguments.rule;
  if (rule.patterns.empty() && !arguments.on_crash)
    throw std::invalid_argument("say when to fire, with --on GLOB or --on-crash");
  if (rule.patterns.empty() && (!rule.filter.empty() || arguments.slower_than_ns != 0)) {
    throw std::invalid_argument("--filter and --slower-than go with --on GLOB");
  }
  Condition condition{rule.patterns, rule.selector()->filter, arguments.slower_than_ns, arguments.on_crash};
  PatternCheck check(rule.patterns, condition.filter);
  check.accept_ends();
  for (const std::string& difference : shm::differences_from_lttng(rule.filter)) log_warning(difference);
  const auto running = sessions.running({});
  for (const auto& file : running) check.observe(*file);
  check.require_usable_filter();
  if (!check.difference_from_lttng().empty()) log_warning(check.difference_from_lttng());
  if (running.empty()) return condition;
  for (const std::string& warning :
       check.unmatched(" in any running process", suggest_markers("repeat --on")))
    log_warning(warning);
  return condition;
}

bool enables_anything(Sessions& sessions, uint64_t session) {
  for (const SessionStatus& status :
       read_status(sessions.directory(), session, [](const std::string&) {}).sessions) {
    for (const RuleStatus& rule : status.rules) {
      if (rule.enable) return true;
    }
    for (const ProcessRow& process : status.processes) {
      if (process.running && !process.own_rules.empty()) return true;
    }
  }
  return false;
}

// These are only warnings, since rules and processes may yet come.
void warn_if_futile(Sessions& sessions, const TriggerArguments& arguments, uint64_t session) {
  bool matched = false;
  bool on = false;
  bool span = false;
  for (const auto& file : sessions.running({})) {
    const unsigned ring = file->segment().ring_of(session);
    for (const shm::Marker& marker : shm::Catalogue(file->segment()).markers()) {
      const auto matches = [&](const std::string& pattern) { return shm::glob_match(pattern, marker.name); };
      if (std::none_of(arguments.rule.patterns.begin(), arguments.rule.patterns.end(), matches)) continue;
      const shm::MarkerKind kind = marker.shape.kind;
      matched = true;
      on |= (shm::Route{marker.entry->route.load()}.rings() >> ring & 1) != 0;
      span |= trace::is_begin(kind) || kind == shm::MarkerKind::kScope ||
              marker.format == shm::names::kAsyncBeginFormat;
    }
  }
  const uid_t owner = sessions.directory().owner();
  if (!enables_anything(sessions, session)) {
    log_warning(
        fmt::format("session '{}' enables no marker, so nothing can fire yet; run \"{}\", or start the "
                    "program with SHMTRACE_ENABLE",
                    arguments.session, shm::suggested_command(owner, "enable '*'", arguments.session)));
  } else if (matched && !on) {
    log_warning(fmt::format("no marker that --on matches is on in session '{}'; '{}' says why",
                            arguments.session, shm::suggested_command(owner, "status")));
  }
  if (matched && !span && arguments.slower_than_ns != 0)
    log_warning(
        "--slower-than needs a span or a function call, and --on matches none in any running process");
}

// Goes on from the snapshots that are there, so none is overwritten.
std::string next_directory(const std::string& output) {
  uint64_t last = 0;
  for (const std::string& entry :
       shm::list_directory(shm::Fd(open(output.c_str(), O_RDONLY | O_CLOEXEC)).get())) {
    std::string_view name = entry;
    if (shm::take_prefix(name, trace::kSnapshotPrefix)) last = std::max(last, shm::leading_number(name));
  }
  return fmt::format("{}/{}", output, trace::snapshot_name(last + 1));
}

// Returns its path.
std::string take_snapshot(const TriggerArguments& arguments, const shm::SharedDirectory& directory,
                          uint64_t session, const Firing& firing, const KernelFeeds& feeds) {
  collector::Window window;
  window.from =
      firing.began - std::min(firing.began, collector::sane_ns(arguments.before_ns) + kDatingMargin);
  if (arguments.after_ns != UINT64_MAX)
    window.until = firing.time + collector::sane_ns(arguments.after_ns) + kDatingMargin;
  std::string output = next_directory(arguments.output);
  auto sources = rings_of_session(directory, session, log_warning);
  const auto subject = std::find_if(sources.begin(), sources.end(), [&](const collector::RingSource& source) {
    return source.file->segment_name().id == firing.source.file->segment_name().id;
  });
  if (subject != sources.end()) {
    subject->is_subject = true;
  } else if (firing.source.file->segment().ring_of(session) == firing.source.ring) {
    sources.push_back(firing.source);
  }
  const auto add_kernel_events = [&](trace::TraceWriter& writer) {
    collector::Tally tally;
    for (const auto& feed : feeds) tally += feed->write_kept(writer, window);
    return tally;
  };
  const auto summary = collector::write_snapshot(std::move(sources), output, arguments.session, window,
                                                 log_warning, add_kernel_events);
  if (summary.subject_events == 0) {
    log_warning(
        fmt::format("{} has no event of process {}, which fired; a larger ring or a longer --before may help",
                    output, firing.source.file->process().identity.pid));
  }
  log_info(fmt::format("{}: {}", firing.reason, collector::summarise(summary.tally, summary.bytes, output)));
  return output;
}

int trigger(const TriggerArguments& arguments) {
  const collector::Signals signals;
  Sessions sessions = arguments.open();
  const Condition condition = condition_of(sessions, arguments);
  const shm::Scope scope = scope_of(static_cast<int32_t>(arguments.pid));
  const KernelFeeds feeds = open_kernel_feeds(arguments);
  prepare_folder(arguments.output);
  const shm::Session session = sessions.find_or_default(arguments.session);
  if (session.ring.on_full != shm::OnFull::kOverwrite) {
    throw std::runtime_error(fmt::format(
        "session '{}' keeps no history; a trigger needs one with --on-full overwrite", arguments.session));
  }
  if ((condition.filter.uses & shm::Filter::kUsesCpu) != 0 && session.ring.with_cpu == 0) {
    throw std::runtime_error(fmt::format(
        "the filter reads $ctx.cpu_id, which session '{}' does not record; create it with --context cpu",
        arguments.session));
  }
  warn_if_futile(sessions, arguments, session.id);
  if (arguments.pid != 0 && sessions.running(scope).empty())
    log_warning(
        fmt::format("process {} has no markers here, so only its descendants can fire", arguments.pid));
  collector::TraceCommand command("--run", arguments.run);
  Watcher watcher(sessions.directory(), session.id, condition, log_warning);
  log_info(
      fmt::format("watching session '{}'; only the markers that it enables are seen", arguments.session));

  const uint64_t delay = arguments.after_ns == UINT64_MAX ? 0 : collector::sane_ns(arguments.after_ns);
  std::deque<Firing> pending;
  uint64_t accepted = 0;
  uint64_t skipped = 0;
  for (bool ending = false; !ending && (accepted < arguments.count || !pending.empty());) {
    ending = collector::Signals::stop_asked() || !watcher.session_exists();
    for (const auto& feed : feeds) feed->keep();
    watcher.poll(ending, [&](Firing firing) {
      if (accepted == arguments.count || !is_in_tree(*firing.source.file, scope)) return;
      if (pending.size() == kMaxPending) return static_cast<void>(++skipped);
      ++accepted;
      pending.push_back(std::move(firing));
    });
    for (; !pending.empty() && (ending || pending.front().time + delay <= shm::monotonic_ns());
         pending.pop_front()) {
      const std::string snapshot =
          take_snapshot(arguments, sessions.directory(), session.id, pending.front(), feeds);
      if (!arguments.run.empty()) command.add(collector::StreamOptions{.output = snapshot}.absolute_output());
    }
    command.poll();
    watcher.pause();
  }
  if (skipped != 0)
    log_warning(fmt::format("{} came too fast to get a snapshot", count_of(skipped, "firing", "firings")));
  if (watcher.missed() != 0)
    log_warning(fmt::format("{} lost before the trigger could look; a larger ring helps",
                            count_of(watcher.missed(), "event was", "events were")));
  if (collector::Signals::stop_asked() && command.unfinished() != 0)
    log_info("waiting for the command of --run");
  signals.restore();  // A further signal ends the wait.
  signal(SIGCHLD, SIG_DFL);
  command.wait();
  sessions.repair();
  sessions.require_reached(session.scope);
  return 0;
}

}  // namespace

void define_trigger(Command& tool) {
  const auto define = [](Command& command, TriggerArguments& arguments) {
    command.option("-o,--output", "DIR", arguments.output, "Snapshots go in DIR/snapshot-000001 and so on.")
        .required();
    arguments.define_session(command);
    command.option("--on", "GLOB", arguments.rule.patterns, "Fire on these markers' events.");
    command.option("--filter", "EXPR", arguments.rule.filter,
                   "Only if the fields pass; for a span, its beginning's, or else its end's.");
    command.duration_option("--slower-than", "T", arguments.slower_than_ns,
                            "Only at the end of a span or call that took longer.", {1});
    command.flag("--on-crash", arguments.on_crash,
                 "Fire when a process ends with neither its exit handlers nor an exec.");
    command.duration_option("--before", "T", arguments.before_ns,
                            "Keep this much before the event or span. Default: all there is.");
    command.duration_option("--after", "T", arguments.after_ns, "Wait, and keep this much after it.");
    command.option("--run", "TEXT", arguments.run,
                   "Run this shell command for each snapshot, whose path is in $SHMTRACE_TRACE.");
    command.number_option("-n,--count", "N", arguments.count,
                          "Exit after N snapshots. Default: go on until interrupted.", {1});
    arguments.define_pid(
        command,
        "Fire only for this process and its descendants, and follow them with --sched and --profile.");
    arguments.sources.define(command);
    command.example(
        "shmtrace trigger -o slow --on http:request --slower-than 50ms --pid 4242 --sched --profile "
        "--off-cpu");
    command.example("shmtrace trigger -o slow --on http:request --slower-than 50ms --before 1s --count 3");
  };
  add_command<TriggerArguments>(
      tool, "trigger", "Take a snapshot each time a marker fires, a span is slow or a process crashes.",
      define, trigger);
}

}  // namespace shmtrace::ctl
