// Gives the command that `record` runs shmtrace's libraries, with no relinking.
#pragma once

#include <string>
#include <vector>

namespace shmtrace::ctl {

struct Preloads {
  bool runtime = false;
  bool malloc = false;
  bool locks = false;

  /// The variables, each "NAME=value", for `program` and its descendants. The user's own preloads stay.
  std::vector<std::string> environment(const std::string& program) const;
};

/// Why the loader will preload nothing in `program`, as in "it is static"; empty if it will.
std::string why_no_preload(const std::string& program);

}  // namespace shmtrace::ctl
