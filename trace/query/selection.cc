// Defines the options that select events.
#include "trace/query/selection.h"

#include <algorithm>
#include <stdexcept>

#include "shm/event_names.h"
#include "shm/filter/glob.h"

namespace shmtrace::trace {

void Selection::define(base::Command& command) {
  command.positional("DIR", directories, "Trace directories, which are merged by time.").required();
  command.option("-e,--event", "GLOB", patterns, "Only these markers or functions. May be repeated.");
  command.option("-p,--pid", "PID", pids, "Only these processes. May be repeated.");
  command.option("--tid", "TID", tids, "Only these threads. May be repeated.");
  command.option("--from", "TIME", from,
                 "Start here: 1.5s into the trace, -2s from its end, or a time as 'print' shows it.");
  command.option("--to", "TIME", to, "Stop here.");
  command.duration_option("--min-duration", "T", min_duration, "Leave out shorter spans and calls.");
  command.option("--filter", "EXPR", filter,
                 "Only the events whose fields pass, as in 'bytes > 100 && peer == \"db*\"'.");
  command.option("--within", "GLOB", within,
                 "Only these spans or calls, with all that happened in them. --filter and --min-duration "
                 "then judge them. May be repeated.");
  command.option("--hide", "GLOB", hidden,
                 "Leave out these markers or functions, but not what is inside them. May be repeated.");
  command.number_option("--depth", "N", depth, "Only N levels of the selected spans and calls.", {1});
}

bool Selection::names_stalls() const {
  const auto names = [](const std::string& pattern) {
    return pattern.starts_with(shm::names::kNoteGroup) && shm::glob_match(pattern, shm::names::kStall);
  };
  return std::ranges::any_of(patterns, names) || std::ranges::any_of(within, names);
}

void Selection::require_fit_for_samples() const {
  if (!hidden.empty() || depth != 0)
    throw std::invalid_argument("--hide and --depth act on samples only in 'shmtrace report --profile'");
  if (patterns.empty() && (min_duration == 0 || !within.empty())) return;
  throw std::invalid_argument(
      "-e and --min-duration do not choose among samples; to profile some spans only, give --within GLOB, "
      "and with "
      "it --min-duration or --filter");
}

}  // namespace shmtrace::trace
