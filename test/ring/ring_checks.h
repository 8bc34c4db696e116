// The checks that the native and the emulated programs share. A `command` runs one of those programs.
#pragma once

#include "test/support/support.h"

namespace shmtrace::test {

class RingTest : public TracingTest {
 protected:
  struct SizeCase {
    std::string on_full;
    uint32_t seed = 1;
    Args ring = {"--subbuf-size", "4K", "--num-subbuf", "1"};
  };

  /// Creates and starts session "s", with every marker on and no collector.
  static void start_session(const Args& ring);

  /// Has emit_lines write events of all sizes, and checks that each is in the trace, whole, or counted as
  /// lost by its own thread.
  void check_sizes(const Args& command, const SizeCase& size_case);

  /// Checks the trace of `scenarios ticks` with that many gaps against the program's own readings.
  static void check_times(const Trace& trace, size_t gaps, int64_t tolerance_ns);

  /// What `shmtrace recover` makes of a dead process.
  Trace recover(pid_t pid);
};

}  // namespace shmtrace::test
