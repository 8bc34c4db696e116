// Runs the user's command for each finished trace: --on-chunk, and `trigger --run`.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

namespace shmtrace::collector {

/// Runs one at a time, in order, and never waits unless asked to. It logs a warning for one that fails or is
/// slow. The shell gets the command's text as it is, and the path in SHMTRACE_TRACE.
class TraceCommand {
 public:
  /// `option` names it in messages.
  TraceCommand(std::string option, std::string command);

  /// Appends what the command prints to that file, in place of our standard error.
  void log_to(std::string path) { log_ = std::move(path); }
  /// Puts NAME=VALUE in the command's environment.
  void set_variable(std::string variable) { variables_.push_back(std::move(variable)); }
  /// Leaves that descriptor open in the command.
  void pass_descriptor(int descriptor) { passed_ = descriptor; }

  /// `on_success` may be null.
  void add(std::string trace, std::function<void()> on_success = {});
  /// Notices a command's end, and starts the next.
  void poll();
  /// Polls until all have ended.
  void wait();
  /// Sleeps between two polls.
  static void pause();
  /// Forgets those that have not started.
  void drop_waiting() { jobs_.resize(running_ != 0 ? 1 : 0); }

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
  std::vector<std::string> variables_;
  int passed_ = -1;
  std::deque<Job> jobs_;
  pid_t running_ = 0;  // The first job's shell.
  uint64_t started_ns_ = 0;
  uint32_t failed_ = 0;
  bool is_behind_ = false;  // That has been said since the queue was last empty.
};

}  // namespace shmtrace::collector
