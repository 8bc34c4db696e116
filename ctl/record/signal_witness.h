// A second process in `record`'s process group, which tells a signal to the group from one to `record` alone.
#pragma once

#include <sys/signalfd.h>

#include <string>
#include <vector>

#include "shm/system.h"

namespace shmtrace::ctl {

/// The kernel does not say whether a signal was sent to one process or to its group. But it signals a group's
/// newest members first: so by the time we have a signal that went to the group, the witness has it too.
class SignalWitness {
 public:
  /// The caller must have all signals blocked. `ps` shows the witness with `command` as its arguments, so a
  /// `pkill -f` that matches both us and the command also matches the witness.
  explicit SignalWitness(const std::vector<std::string>& command);
  /// Ends and reaps it.
  ~SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  pid_t pid() const { return pid_; }
  /// Some of the signals that it has received and not yet told of. Empty if there are none.
  std::vector<signalfd_siginfo> take_signals() const;
  /// Until the next take_signals(), it sends us SIGCONT whenever it finds that `process` is not stopped.
  void wake_us_with(pid_t process) const;

 private:
  shm::Fd socket_;
  pid_t pid_ = 0;
};

}  // namespace shmtrace::ctl
