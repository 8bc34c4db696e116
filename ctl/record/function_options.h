// `record`'s options for function tracing, and what they need done.
#pragma once

#include "base/command_line.h"
#include "ctl/control/pattern_check.h"
#include "trace/symbols/function_patterns.h"

namespace shmtrace::ctl {

struct FunctionOptions {
  bool functions = false;
  std::vector<std::string> only;
  std::vector<std::string> hide;
  uint64_t depth = 0;
  uint64_t min_duration_ns = 0;

  void define(base::Command& command);
  /// Any of the filters implies --functions.
  bool wanted() const {
    return functions || !only.empty() || !hide.empty() || depth != 0 || min_duration_ns != 0;
  }
  shm::FunctionSettings settings() const;
};

/// Whether the file was built with -finstrument-functions, and leaves the hooks to a library.
bool calls_hooks(const std::string& program);

/// Says what is missing when no process has called a hook. `program` is empty for a running process.
std::string explain_no_hooks(const std::string& program);

std::vector<std::string> unmatched_warnings(const trace::FunctionPatterns& patterns, const Suggest& suggest);

}  // namespace shmtrace::ctl
