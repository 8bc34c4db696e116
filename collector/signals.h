// Turns the signals that end a long-running tool into a request that its loop can act on.
#pragma once

#include <csignal>
#include <map>

#include "shm/control.h"

namespace shmtrace::collector {

/// One at a time. It catches SIGINT, SIGQUIT, SIGTERM, SIGHUP and SIGCHLD, and ignores SIGPIPE and SIGXFSZ,
/// which become errors.
class Signals {
 public:
  Signals();
  ~Signals() { restore(); }
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  /// Puts back what the process started with. For a child, before it execs.
  void restore() const;

  static bool stop_asked();
  /// Wakes the collector, as a signal does.
  static void wake();

  /// While one lives, each signal wakes the session's collector.
  class Waking {
   public:
    explicit Waking(shm::SessionLive& live);
    ~Waking();
    Waking(const Waking&) = delete;
    Waking& operator=(const Waking&) = delete;
  };

 private:
  std::map<int, struct sigaction> before_;
  sigset_t mask_before_{};
};

}  // namespace shmtrace::collector
