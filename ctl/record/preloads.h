// Gives the command that `record` runs shmtrace's libraries, with no relinking.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::ctl {

struct Preloads {
  bool runtime = false;
  bool malloc = false;
  bool locks = false;

  /// The variables, each "NAME=value", for `program` and its descendants. The user's own preloads stay.
  std::vector<std::string> environment(const std::string& program) const;
};

/// Markers that a program has only with one of the libraries.
struct HookGroup {
  std::string_view prefix;  ///< Of the markers' names.
  const char* option;       ///< Of `record`.
  const char* library;

  /// Like "start the program with LD_PRELOAD=/usr/lib/libshmtrace-locks.so".
  std::string how_to_start() const;
};

/// The group that `pattern` names, unless one of the markers' `names` is in it. Null if there is none.
const HookGroup* missing_group(std::string_view pattern, const std::vector<std::string>& names = {});

/// Why the loader will preload nothing in `program`, as in "it is static"; empty if it will.
std::string why_no_preload(const std::string& program);
/// Like "it is setuid or setgid"; empty if running it changes no privilege.
std::string why_privileged(const std::string& program);

}  // namespace shmtrace::ctl
