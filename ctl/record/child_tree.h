// Runs the command that `record` was given, and reaps it and the orphans that it leaves.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "collector/signals.h"
#include "ctl/record/signal_relay.h"
#include "shm/view/shared_directory.h"

namespace shmtrace::ctl {

/// The path that a shell would run for `name`. Throws if there is none.
std::string find_program(const std::string& name);

class ChildTree {
 public:
  /// Runs it as the directory's owner, with the signal settings that we were started with. `relay` serves it
  /// until it ends. Throws if the exec fails.
  ChildTree(const std::string& program, const std::vector<std::string>& arguments,
            const std::vector<std::string>& environment, const shm::SharedDirectory& directory,
            shm::Scope scope, const collector::Signals& signals, SignalRelay& relay);

  /// Reaps the children that have ended, and reports each by its tag and wait status. Returns false if no
  /// child is left.
  bool reap(const std::function<void(uint64_t, int)>& on_end);
  /// Once the command has ended: its status, as a shell would give it.
  std::optional<int> status() const { return status_; }
  /// The signal that ended the command, or 0.
  int signal() const { return signal_; }
  /// The signal that has stopped the command since the last call, or 0.
  int take_stop() const;
  /// Sleeps for a moment.
  static void pause();

 private:
  SignalRelay& relay_;
  pid_t command_ = 0;
  int signal_ = 0;
  std::optional<int> status_;
};

}  // namespace shmtrace::ctl
