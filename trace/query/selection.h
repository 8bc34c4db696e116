// The options with which print, report and export choose a part of some traces.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/command_line.h"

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
  bool with_switches = false;  ///< The scheduler's events pass whatever the patterns are.

  /// Adds DIR and the options.
  void define(base::Command& command);

  /// Whether -e asks for stalls by their name or their group. A plain `*` does not.
  bool names_stalls() const;

  /// Whether it leaves out some of the events of a thread within the window.
  bool chooses_events() const { return !patterns.empty() || min_duration != 0 || !filter.empty(); }
  bool takes_everything() const {
    return !chooses_events() && pids.empty() && tids.empty() && from.empty() && to.empty();
  }
};

}  // namespace shmtrace::trace
