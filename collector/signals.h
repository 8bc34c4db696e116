// Turns the signals that end a long-running tool into a request that its loop can act on.
#pragma once

#include <csignal>
#include <map>

#include "shm/control.h"

namespace shmtrace::collector {

/// Only one may exist at a time. It catches SIGINT, SIGQUIT, SIGTERM, SIGHUP and SIGCHLD. It ignores SIGPIPE
/// and SIGXFSZ, so that the failed write returns an error instead.
class Signals {
 public:
  Signals();
  ~Signals() { restore(); }
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  /// Restores the handlers and the mask that the process started with. A child calls it before exec.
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
