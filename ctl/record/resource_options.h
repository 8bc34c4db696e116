// `record`'s options for allocations, locks and scheduling.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/command_line.h"
#include "collector/sched_feed.h"

namespace shmtrace::ctl {

struct ResourceOptions {
  bool malloc = false;
  bool locks = false;
  bool sched = false;
  uint64_t stack_depth = 0;

  void define(base::Command& command);
  bool wanted() const { return malloc || locks || sched; }

  /// The marker groups to switch on. Throws std::invalid_argument if the options make no sense together.
  std::vector<std::string> patterns() const;

  /// What will keep `program`'s own calls from being seen, if anything.
  std::vector<std::string> obstacles_in(const std::string& program) const;
  /// For one of patterns(), when a running process lacks it.
  static std::string explain_no_preload(const std::string& pattern, int32_t pid);

  /// Null, after a warning, if the kernel refuses.
  std::unique_ptr<collector::SchedFeed> open_sched(int32_t pid) const;

  /// Like "shmtrace report --malloc DIR", for each report that there is.
  std::string next_commands(const std::string& directory) const;

 private:
  std::string obstacle_to_preloads(const std::string& program) const;
};

}  // namespace shmtrace::ctl
