// Debian's redis under load, as a subject for tracers.
#pragma once

#include <sched.h>

#include <string>

#include "test/bench/process.h"

namespace shmtrace::test {

/// Keeps this process, and those that it starts meanwhile, on one CPU. Otherwise a request's cost varies by a
/// fifth with where the scheduler has put the server and its client.
class OneCpu {
 public:
  OneCpu();
  ~OneCpu();
  OneCpu(const OneCpu&) = delete;
  OneCpu& operator=(const OneCpu&) = delete;

 private:
  cpu_set_t before_{};
};

/// A server of our own that saves nothing, and listens only on a socket in a private folder.
class Redis {
 public:
  /// The server's command line is added to `tracer`, which may be empty.
  explicit Redis(const Command& tracer);
  ~Redis();
  Redis(const Redis&) = delete;
  Redis& operator=(const Redis&) = delete;

  /// Returns the nanoseconds of CPU time for each request, that of the tracer's processes included.
  double serve(int requests, int pipeline);
  /// Waits until the tracer has ended too.
  void stop();

 private:
  std::string socket() const { return home_.path() + "/socket"; }
  Command command(const Command& tracer) const;

  Scratch home_{disk_directory()};
  Child child_;
  bool is_running_ = true;
};

}  // namespace shmtrace::test
