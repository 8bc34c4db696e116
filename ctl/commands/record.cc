// `shmtrace record`: traces a command or a running process, with a session and a collector of its own.

#include <fmt/core.h>
#include <sys/prctl.h>

#include <cstring>
#include <ctime>

#include "collector/drain/output.h"
#include "collector/signals.h"
#include "collector/sources/preloads.h"
#include "collector/stream_options.h"
#include "ctl/commands/common.h"
#include "ctl/record/attaching.h"
#include "ctl/record/child_tree.h"
#include "ctl/record/recording.h"
#include "ctl/record/review.h"
#include "shm/filter/parser.h"
#include "shm/view/output_path.h"

namespace shmtrace::ctl {
namespace {

using collector::Signals;

struct RecordArguments : CommonArguments, RecordOptions {
  collector::StreamOptions stream;
  RingArguments ring;
  AttachArguments attach;
  uint64_t duration_ns = UINT64_MAX;
  bool no_follow = false;
};

std::string fresh_directory() {
  const time_t now = time(nullptr);
  tm parts{};
  char stem[40];
  strftime(stem, sizeof stem, "trace-%Y%m%d-%H%M%S", localtime_r(&now, &parts));
  for (int number = 1;; ++number) {
    std::string name = number == 1 ? stem : fmt::format("{}-{}", stem, number);
    // Any other failure is the trace writer's to explain.
    if (mkdir(name.c_str(), 0777) == 0 || errno != EEXIST) return name;
  }
}

RecordingRequest request_of(const RecordArguments& arguments) {
  if (arguments.command.empty() == (arguments.pid == 0)) {
    throw std::invalid_argument(
        arguments.pid != 0
            ? "give a command or --pid, not both"
            : "the command to record is missing: shmtrace record [OPTIONS] -- COMMAND, or --pid PID");
  }
  arguments.attach.check(arguments.pid);
  RecordingRequest request;
  request.rule = arguments.full_rule();
  request.rule.selector();
  request.rule.require_selectable();
  shm::refuse_url(arguments.stream.output);
  for (const std::string& difference : shm::differences_from_lttng(request.rule.filter))
    log_warning(difference);
  arguments.sources.check_options();
  request.narrowing = arguments.narrowing();
  request.ring =
      arguments.ring.request().settings(arguments.pid != 0 ? shm::OnFull::kDiscard : shm::OnFull::kWait);
  for (const collector::MarkerGroup* group : arguments.sources.groups())
    request.groups.emplace_back(group->pattern);
  request.rotation = arguments.stream.rotation();
  request.scope = scope_of(arguments.pid != 0 ? static_cast<int32_t>(arguments.pid) : getpid());
  request.reaps = arguments.pid == 0;
  return request;
}

uint64_t deadline_of(const RecordArguments& arguments) {
  return shm::monotonic_ns() + collector::sane_ns(arguments.duration_ns);
}

void follow_process(const RecordArguments& arguments, Recording& recording, shm::Scope scope) {
  log_info(fmt::format("recording process {}{}", scope.pid,
                       arguments.duration_ns == UINT64_MAX ? " until it ends, or Ctrl-C" : ""));
  const uint64_t deadline = deadline_of(arguments);
  while (!Signals::stop_asked() && recording.step(deadline)) {
    if (has_ended(scope) && (arguments.no_follow || !recording.has_live_processes())) break;
  }
}

// The command is never cut short: if the recording ends first, it runs on untraced.
int follow_command(const RecordArguments& arguments, Recording& recording, ChildTree& children,
                   SignalRelay& relay) {
  // How long descendants get to finish, if the command was asked to: the same signal may be ending them.
  constexpr uint64_t kTimeToFinish = shm::kSecond;
  const uint64_t deadline = deadline_of(arguments);
  for (uint64_t ended_ns = 0;;) {
    const bool any_left =
        children.reap([&](uint64_t tag, int status) { recording.note_reaped(tag, status); });
    const bool finishing = children.status() && (relay.asked_to_finish() || children.signal() == SIGHUP);
    if (!children.status()) {
      if (const int signal = children.take_stop()) relay.follow_stop(signal);
    } else if (!any_left || arguments.no_follow || Signals::stop_asked() || !recording.running() ||
               (finishing && ended_ns != 0 && shm::monotonic_ns() - ended_ns > kTimeToFinish)) {
      return *children.status();
    } else if (ended_ns == 0) {
      ended_ns = shm::monotonic_ns();
      if (!finishing)
        log_info(
            "the command has ended; waiting for the processes that it left running (Ctrl-C stops, "
            "--no-follow does not wait)");
    }
    if (recording.running() && recording.step(deadline)) continue;
    recording.end();
    ChildTree::pause();
  }
}

// A shell script that got the same Ctrl-C goes on to its next command, unless this one dies of it.
void interrupt_calling_script() {
  if (getpgid(getppid()) != getpgrp()) return;
  signal(SIGINT, SIG_DFL);
  raise(SIGINT);
}

int record(const RecordArguments& arguments) {
  RecordingRequest request = request_of(arguments);
  const std::string executable = arguments.pid == 0 ? find_program(arguments.command[0]) : "";
  const collector::Sources& sources = arguments.sources;
  const collector::Target target{
      static_cast<int32_t>(arguments.pid), collector::program_behind_loader(executable, arguments.command),
      request.rule.is_selective(), request.rule.takes_every_call(), arguments.attach.wanted};
  const collector::Plan plan = sources.plan(target);
  auto environment = arguments.pid == 0
                         ? collector::preload_environment(target.program, sources.interposers(),
                                                          plan.needs_runtime, plan.patcher != nullptr)
                         : std::vector<std::string>();
  for (const collector::Source* source : sources.wanted()) source->add_environment(environment);
  for (const std::string& obstacle : plan.obstacles) log_warning(obstacle);
  request.function_settings = plan.function_settings;
  request.patterns = plan.function_patterns;
  request.patcher = plan.patcher;
  request.rule.patterns.insert(request.rule.patterns.end(), plan.included.begin(), plan.included.end());
  request.excluded = plan.excluded;
  request.sample_bytes = plan.sample_bytes;
  const Signals signals;
  std::optional<SignalRelay> relay;
  if (arguments.pid == 0) relay.emplace(arguments.command);
  Sessions sessions = arguments.open();
  std::unique_ptr<Attachment> attachment;
  if (arguments.attach.wanted) {
    // A mistake on the command line must not cost the process anything.
    if (!arguments.stream.force && !arguments.stream.output.empty())
      collector::clear_output(arguments.stream.output, false);
    attachment = attach_to(request.scope, arguments.attach, sources, plan, sessions);
  }
  Review review(arguments, target, suggest_markers("repeat -e"));
  if (arguments.pid != 0) review.check_process(sessions.directory(), sessions.running(request.scope));
  review.warn_of_options(plan);
  const auto kernel_feeds = sources.open(target);
  review.tell_of_reach();
  request.kernel_feeds = kernel_feeds;
  request.output = arguments.stream.output.empty() ? fresh_directory() : arguments.stream.output;
  collector::clear_output(request.output, arguments.stream.force);

  const std::atomic<uint32_t>& untraced = sessions.directory().control().live.untraced;
  const uint32_t untraced_before = untraced.load();
  Recording recording(sessions, request, [&](const shm::SegmentFile& file) { review.observe(file); });
  int status = 0;
  bool interrupted = false;
  const auto abandon = [&] {
    recording.end();
    trace::remove_trace(request.output);
    if (arguments.stream.output.empty()) rmdir(request.output.c_str());
  };
  if (arguments.pid != 0) {
    try {
      if (plan.patcher != nullptr)
        patch_attached(*attachment, request.scope, *plan.patcher, sessions, recording);
    } catch (const std::exception&) {
      abandon();
      throw;
    }
    if (attachment != nullptr) attachment->report();
    follow_process(arguments, recording, request.scope);
  } else {
    if (!arguments.no_follow) prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (plan.patcher != nullptr) plan.patcher->add_variables(recording.session(), environment);
    std::optional<ChildTree> children;
    try {
      children.emplace(executable, arguments.command, environment, sessions.directory(), request.scope,
                       signals, *relay);
    } catch (const std::exception&) {
      abandon();
      throw;
    }
    status = follow_command(arguments, recording, *children, *relay);
    interrupted = children->signal() == SIGINT && relay->group_was_interrupted();
    // As a shell would say, which now sees only our status.
    if (const int signal = children->signal(); signal != 0 && signal != SIGINT && signal != SIGPIPE)
      log_info(
          fmt::format("{} was killed by signal {} ({})", arguments.command[0], signal, strsignal(signal)));
  }
  recording.end();
  attachment.reset();

  // A recording that failed has not shown its processes to the review.
  if (!recording.failed()) review.warn_of_outcome(recording.empty());
  if (const uint32_t count = untraced.load() - untraced_before) {
    log_warning(
        fmt::format("{} ran untraced meanwhile, for want of a segment in {} (no access after chroot or "
                    "setuid, no space, a ulimit, or a fork inside an event)",
                    count_of(count, "process", "processes"), sessions.directory().path()));
  }
  log_info(recording.summary());
  if (!recording.empty())
    log_info(fmt::format("to see it: {}", sources.next_commands(collector::path_argument(request.output))));
  if (interrupted && !recording.failed()) interrupt_calling_script();
  return recording.failed() ? 1 : status;
}

}  // namespace

void define_record(Command& tool) {
  const auto define = [](Command& command, RecordArguments& arguments) {
    arguments.stream.define(command, "The trace directory. Default: trace-DATE-TIME.");
    command.option("-e,--event", "GLOB", arguments.rule.patterns, "Markers to record. Default: all.");
    define_selector(command, arguments.rule);
    command.option("--level", "L", arguments.rule.level,
                   "Only markers at least this severe, such as warning or 4.");
    arguments.sources.define(command);
    arguments.define_pid(command, "Record this running process instead of a command.");
    arguments.attach.define(command);
    command.duration_option("--duration", "T", arguments.duration_ns, "Stop recording after this long.", {1});
    command.flag("--no-follow", arguments.no_follow, "Do not wait for descendants that outlive the command.");
    arguments.ring.define(command, "wait; discard with --pid");
    command.trailing_command("COMMAND", arguments.command, "What to run, with its arguments.");
    command.example("shmtrace record -o trace -e 'net:*' -- ./server --port 80");
    command.example("shmtrace record --patch 'module:app' --probe 'open(path: str) -> i32' -- ./app");
    command.example("shmtrace record --functions --hide 'std::*' -- ./app");
    command.example("shmtrace record --pid 4242 --attach --malloc --duration 1min");
    command.example("shmtrace record --malloc --locks --sched -- git status");
    command.example("shmtrace record --profile --off-cpu --pid 4242 --duration 10s");
  };
  add_command<RecordArguments>(tool, "record", "Trace a command and its descendants, or a running process.",
                               define, record);
}

}  // namespace shmtrace::ctl
