// Keeps other threads from forking while a request runs.
//
// A child that is forked in the middle of a dlopen has a loader in disarray. One that is forked while changes
// are being undone could be born after the tool has looked for children.
#pragma once

namespace shmtrace::lib {

/// Puts the gate ahead of all fork handlers that are registered so far. It may be called more than once.
void install_fork_gate();

/// While one lives, a fork waits, though for at most 1 s.
class ClosedForkGate {
 public:
  ClosedForkGate();
  ~ClosedForkGate();
  ClosedForkGate(const ClosedForkGate&) = delete;
  ClosedForkGate& operator=(const ClosedForkGate&) = delete;

  /// False if a fork that was under way has not ended soon. It may be waiting for a lock of this thread's.
  bool is_quiet() const { return is_quiet_; }

 private:
  bool is_quiet_;
};

}  // namespace shmtrace::lib
