// shmtrace top: shows live rates and latencies, on a screen or as a series of tables.
#include <fmt/core.h>

#include "base/terminal.h"
#include "collector/signals.h"
#include "ctl/commands/common.h"
#include "ctl/top/guardian.h"
#include "ctl/top/monitor.h"
#include "ctl/top/screen.h"
#include "shm/view/advice.h"

namespace shmtrace::ctl {
namespace {

using collector::Signals;

struct TopArguments : CommonArguments {
  std::vector<std::string> patterns;
  uint64_t interval_ns = shm::kSecond;
  uint64_t count = 0;
  Breakdown breakdown;
};

/// Returns whether it saw any process.
bool show_frames(const TopArguments& arguments, shm::Scope scope, Monitor& monitor, Screen* screen) {
  const uint64_t count = screen != nullptr ? UINT64_MAX : std::max<uint64_t>(arguments.count, 1);
  bool saw_any = false;
  bool going_on = true;
  for (uint64_t shown = 0; going_on && shown < count; ++shown) {
    // A screen should not stay empty for long.
    const uint64_t interval = screen != nullptr && shown == 0
                                  ? std::min(arguments.interval_ns, shm::kSecond / 4)
                                  : arguments.interval_ns;
    const uint64_t deadline = shm::monotonic_ns() + collector::sane_ns(interval);
    while (going_on && shm::monotonic_ns() < deadline)
      going_on = monitor.step(deadline) && !Signals::stop_asked() && (screen == nullptr || screen->attend());
    const bool ended = scope.tag != 0 && has_ended(scope);
    Frame frame = monitor.take_frame();
    saw_any = saw_any || !frame.processes.empty();
    if (screen == nullptr) {
      write_output(
          fmt::format("{}{}", shown != 0 && !arguments.json ? "\n" : "", frame.output(arguments.json)));
    } else if (going_on) {
      screen->show(std::move(frame));
    }
    if (ended && !monitor.has_processes()) {
      if (screen != nullptr) screen->leave();
      log_info(fmt::format("process {} has ended", scope.pid));
      break;
    }
  }
  return saw_any;
}

int top(TopArguments& arguments) {
  arguments.breakdown.parse();
  const shm::Scope scope = scope_of(static_cast<int32_t>(arguments.pid));
  std::optional<Screen> screen;
  if (base::is_terminal(STDOUT_FILENO) && !arguments.json && arguments.count == 0) screen.emplace();
  const Guardian guardian(
      [&] {
        if (screen) screen->rescue();
      },
      [&](uint64_t session) { Monitor::clear_up(arguments.open().directory(), session); });
  const Signals signals;
  Sessions sessions = arguments.open();
  PatternCheck check(arguments.patterns, {});
  Monitor monitor(
      sessions, scope, arguments.patterns, arguments.breakdown,
      [&](uint64_t session) { guardian.tell(session); },
      [&](const shm::SegmentFile& file) { check.observe(file); });
  const bool saw_any = show_frames(arguments, scope, monitor, screen ? &*screen : nullptr);
  screen.reset();
  sessions.repair();
  sessions.require_reached(scope);
  if (saw_any) {
    for (const std::string& warning :
         check.unmatched(" in the running processes", suggest_markers("repeat -e")))
      log_warning(warning);
    for (const std::string& warning : arguments.breakdown.unknown_fields(monitor.metering().fields_seen))
      log_warning(warning);
    if (monitor.metering().has_overflowed) log_warning(Breakdown::overflow_warning());
    monitor.metering().reused_ids.warn_of_ids(monitor.metering().tree);
  } else if (scope.tag != 0) {
    log_warning(fmt::format("process {} has no markers in {}; '{}' shows the processes that do", scope.pid,
                            sessions.directory().path(),
                            shm::suggested_command(sessions.directory().owner(), "list")));
  } else {
    log_info(fmt::format("no program with markers was running in {}", sessions.directory().path()));
  }
  return 0;
}

}  // namespace

void define_top(Command& tool) {
  const auto define = [](Command& command, TopArguments& arguments) {
    arguments.define_pid(command, "Only this process, and the children that it starts.");
    command.option("-e,--event", "GLOB", arguments.patterns,
                   "Markers to watch. Default: all but function:*, malloc:* and lock:*.");
    command.duration_option("--interval", "T", arguments.interval_ns, "Between tables. Default: 1s.",
                            {10 * shm::kMillisecond});
    command.number_option("-n,--count", "N", arguments.count,
                          "Print N tables, one after another. Default: 1, unless on a terminal.", {1});
    arguments.breakdown.define(command);
    arguments.define_json(command);
    command.example("shmtrace top --pid 4242");
  };
  add_command<TopArguments>(tool, "top", "Watch event rates, span latencies and losses as they happen.",
                            define, top);
}

}  // namespace shmtrace::ctl
