// The options with which print, report and export choose a part of some traces.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "trace/ctf/event.h"

namespace shmtrace::trace {

struct Selection {
  std::vector<std::string> directories;
  std::vector<std::string> patterns;
  std::vector<std::string> pids;  ///< Each is a number, or several with commas between them.
  std::vector<std::string> tids;
  std::string from;
  std::string to;
  uint64_t min_duration = 0;
  std::string filter;
  std::vector<std::string>
      within;  ///< If not empty, `filter` and `min_duration` judge the slices that these name.
  std::vector<std::string> hidden;
  uint64_t depth = 0;  ///< 0 is no limit.

  // An analysis sets these two, for the events that it needs in order to explain the selected ones.
  /// Selects all context switches of the chosen threads in the window.
  bool with_switches = false;
  /// The classes whose events come as context if they are not selected, from all threads of the chosen
  /// processes. It must not accept beginnings or ends.
  bool (*is_needed)(const EventClass&) = nullptr;

  /// Adds DIR and the options.
  void define(base::Command& command);

  /// Whether -e or --within asks for stalls by their name or their group. A plain `*` does not.
  bool names_stalls() const;

  /// For a command that sums the profiler's samples. Throws std::invalid_argument if an option could only
  /// choose among spans and calls.
  void require_fit_for_samples() const;

  /// Whether it leaves out some of the events of a thread within the window.
  bool chooses_events() const {
    return !patterns.empty() || min_duration != 0 || !filter.empty() || !within.empty() || !hidden.empty() ||
           depth != 0;
  }
  bool takes_everything() const {
    return !chooses_events() && pids.empty() && tids.empty() && from.empty() && to.empty();
  }
};

}  // namespace shmtrace::trace
