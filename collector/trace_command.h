// Runs the user's command for each finished trace: --on-chunk, and `trigger --run`.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <string>

#include "shm/system.h"

namespace shmtrace::collector {

/// Runs one at a time, in order, and never waits unless asked to. It logs a warning for one that fails or is
/// slow. The shell gets the command's text as it is, and the path in SHMTRACE_TRACE.
class TraceCommand {
 public:
  /// `option` names it in messages. It runs in what is now the working directory.
  TraceCommand(std::string option, std::string command);

  /// Appends what the command prints to that file, in place of our standard error.
  void log_to(std::string path) { log_ = std::move(path); }

  /// `on_success` may be null.
  void add(std::string trace, std::function<void()> on_success = {});
  /// Notices a command's end, and starts the next.
  void poll();
  /// Polls until all have ended, or `go_on()` is false.
  void wait(const std::function<bool()>& go_on = [] { return true; });

  uint32_t unfinished() const { return static_cast<uint32_t>(jobs_.size()); }
  uint32_t failed() const { return failed_; }

 private:
  struct Job {
    std::string trace;
    std::function<void()> on_success;
  };

  int spawn();
  void end_job(const std::string& failure);

  std::string option_;
  std::string command_;
  std::string log_;
  shm::Fd working_directory_;
  std::deque<Job> jobs_;
  pid_t running_ = 0;  // The first job's shell.
  uint64_t started_ns_ = 0;
  uint32_t failed_ = 0;
  bool is_behind_ = false;  // That has been said since the queue was last empty.
};

}  // namespace shmtrace::collector
