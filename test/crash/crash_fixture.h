// What the tests of crashes and faults share. They all trace actor.c.
#pragma once

#include <csignal>

#include "test/support/support.h"

namespace shmtrace::test {

/// A tmpfs over a directory, seen only by the test and its children.
class SmallDisk {
 public:
  static constexpr char kNoRight[] = "mounting a small tmpfs needs root or a user namespace";

  SmallDisk(std::string path, int kibibytes);
  ~SmallDisk();
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;

  bool mounted() const { return mounted_; }
  /// Takes all the room that is left, until make_room().
  void fill() const;
  void make_room() const;

 private:
  std::string path_;
  bool mounted_ = false;
};

class CrashTest : public TracingTest {
 protected:
  static ProcessOptions flight_recorder() { return {.env = {"SHMTRACE_ENABLE=*"}}; }
  /// Returns once the actor has obeyed its arguments.
  static Process start_actor(const Args& commands = {}, const ProcessOptions& options = {});
  static void tell(Process& actor, const std::string& command);
  /// Starts `default`, with all markers on and `count` sub-buffers of `size`.
  static void start_session(const std::string& on_full, int count = 4, const std::string& size = "4K");
  static Value status() { return shmtrace_json({"status"}).at(0); }

  /// These write to a new directory and read it with babeltrace2.
  Trace snapshot();
  Trace recover(const Args& targets = {});
  /// Ends the collector, which must succeed, and reads output().
  Trace end_collector(Process& collector) const;
  std::string output() const { return scratch("trace"); }

  std::vector<std::string> segments() const;
  std::string segment_of(pid_t pid) const;

 private:
  int traces_ = 0;
};

/// The numbers of the `app:n` events. Throws if one is torn.
Numbers numbers(const TraceEvents& events);
inline Numbers numbers(const Trace& trace) { return numbers(trace.events); }
/// Whether these are the last of the numbers below `end`, and at least one.
::testing::AssertionResult are_last_before(const Numbers& found, int64_t end);
/// What the actor's `witness` file says.
int64_t witnessed(const std::string& path);
/// Changes a file in place.
void overwrite(const std::string& path, uint64_t offset, std::string_view bytes);
/// Waits until the process has stopped itself.
void wait_until_stopped(const Process& process);

}  // namespace shmtrace::test
