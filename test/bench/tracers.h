#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "test/bench/process.h"

namespace shmtrace::test {

/// A running probe; probe.h has its workloads.
class Probe {
 public:
  explicit Probe(const Command& command) : child_(command) {}

  /// Returns the cost of one iteration in nanoseconds.
  double run(const std::string& workload, int count);
  uint64_t emitted() const { return emitted_; }
  Child& child() { return child_; }

 private:
  Child child_;
  uint64_t emitted_ = 0;
};

/// Where the probes find libshmtrace.
std::string library_path();
inline constexpr const char* kLttng = "LTTng-UST";

Command untraced_probe();

/// A tracer with state of its own, so that it meets no other user of the machine.
class Tracer {
 public:
  Tracer() = default;
  virtual ~Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  virtual Command probe() const = 0;
  /// Starts a session that records the group `bench` to trace().
  virtual void start() = 0;
  /// Waits until the ring is empty, so that the next burst fits in it.
  virtual void drain() = 0;
  /// By the tracer's own count, for traces that babeltrace2 would take minutes over.
  virtual uint64_t lost() = 0;
  /// Ends the session and completes its trace.
  virtual void stop() = 0;

  std::string trace() const { return disk_.path() + "/trace"; }

 protected:
  Scratch disk_{disk_directory()};
};

struct SessionOptions {
  Words ring = {"--on-full", "discard"};
  Words rule = {};
  bool collector = true;
  std::string probe = "test/bench/probe_shmtrace";
  Words environment = {};
};

class Shmtrace : public Tracer {
 public:
  explicit Shmtrace(SessionOptions options = {}) : options_(std::move(options)) {}
  ~Shmtrace() override;

  Command probe() const override;
  void start() override;
  void drain() override;
  void stop() override;

  /// Runs the `shmtrace` command and returns its output.
  std::string command(Words words) const;
  /// A number from `shmtrace status --json`.
  uint64_t status(const std::string& key) const;
  uint64_t lost() override { return status("lost"); }
  pid_t collector_pid() const { return static_cast<pid_t>(status("collector_pid")); }
  const std::string& memory() const { return memory_.path(); }

 private:
  SessionOptions options_;
  Scratch memory_{"/dev/shm"};
  bool started_ = false;
};

class Lttng : public Tracer {
 public:
  explicit Lttng(Words channel = {"--subbuf-size=4M", "--num-subbuf=8"});

  Command probe() const override;
  void start() override;
  void drain() override;
  void stop() override;

  uint64_t lost() override;

  /// Runs a copy of the program, where LTTng's user can reach it.
  Command copy_of(const std::string& program) const;

 private:
  Command at_home(Words words) const;
  std::string command(const Words& words) const;

  Words channel_;

  std::optional<uid_t> user_;
  std::optional<Child> daemon_;
};

struct TraceCount {
  uint64_t events;
  uint64_t gaps;
};

/// What babeltrace2 finds in a trace. `options` go to babeltrace2.
TraceCount count_trace(const std::string& trace, const Words& options = {});

/// A probe under a started session.
class Recording {
 public:
  explicit Recording(Tracer& tracer);

  /// Runs a workload, then drains the ring. Returns nanoseconds per iteration.
  double run(const std::string& workload, int count);
  /// Ends the warm-up: the checks below count from here.
  void begin_timing();
  /// Stops the session and returns how many events its trace holds. Throws if the trace has a gap.
  uint64_t finish();
  /// As finish(), and throws unless every emitted event is there.
  void finish_lossless();
  /// The size of the trace's stream files over all emitted events.
  double bytes_per_event() const;

 private:
  Tracer& tracer_;
  std::optional<Probe> probe_;
  Words timed_part_;
  uint64_t untimed_events_ = 0;
};

}  // namespace shmtrace::test
