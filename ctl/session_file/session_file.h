// Sessions as a TOML file has them. Its keys are the names of the options of `create` and `enable`.
#pragma once

#include <string>
#include <vector>

#include "ctl/control/sessions.h"

namespace shmtrace::ctl {

struct SavedRule {
  std::string place;  ///< Like "web.toml:7".
  bool enable = true;
  RuleRequest request;
};

struct SavedSession {
  std::string place;
  std::string name;
  bool started = true;
  shm::RingSettings ring;
  Output output;  ///< Its paths are absolute.
  std::vector<SavedRule> rules;
};

/// Reads and checks files, and the *.toml files of folders. Throws std::invalid_argument, and names the line,
/// for a mistake. `shared` is the shared-memory directory, from which no command is taken.
std::vector<SavedSession> read_session_files(const std::vector<std::string>& paths,
                                             const std::string& shared);

/// Creates all of the sessions, or throws and leaves everything as it was.
void load_sessions(Sessions& sessions, const std::vector<SavedSession>& saved);

/// The text of a file with the session `only`, or with all if that is empty. Throws if a setting cannot be
/// known.
std::string save_sessions(Sessions& sessions, const std::string& only);

}  // namespace shmtrace::ctl
