// Defines the options that select events.
#include "trace/query/selection.h"

#include <algorithm>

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
}

bool Selection::names_stalls() const {
  return std::ranges::any_of(patterns, [](const std::string& pattern) {
    return pattern.starts_with(shm::names::kNoteGroup) && shm::glob_match(pattern, shm::names::kStall);
  });
}

}  // namespace shmtrace::trace
