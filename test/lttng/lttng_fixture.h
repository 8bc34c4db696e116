// What the tests of LTTng-UST's interface share: real LTTng as the judge, and a way to build the programs.
#pragma once

#include <unistd.h>

#include <csignal>
#include <optional>

#include "test/support/support.h"

namespace shmtrace::test {

/// A session of a private LTTng daemon.
class LttngSession {
 public:
  LttngSession() {
    // Root's daemon would ignore LTTNG_HOME and take the system's place.
    if (geteuid() == 0 && chown(home_.path().c_str(), kNobody, kNobody) != 0)
      throw std::runtime_error("cannot give away " + home_.path());
    daemon_.emplace(Args{"lttng-sessiond", "--no-kernel", "--quiet"}, options());
    wait_until([&] { return exists(path(".lttng/lttng-sessiond.pid")); }, "lttng-sessiond");
    command({"create", "test", "--output", path("trace")});
    command({"enable-event", "--userspace", "modern:*,legacy:*,puppet:*,lttng_ust_trace*"});
    command({"start"});
  }
  ~LttngSession() { daemon_->stop(SIGTERM); }

  std::string path(const std::string& name) const { return home_.path(name); }

  /// For the programs that it is to trace.
  ProcessOptions options() const {
    return {.env = {"HOME=" + home_.path(), "LTTNG_HOME=" + home_.path(), "LTTNG_UST_REGISTER_TIMEOUT=-1"},
            .directory = home_.path(),
            .before_exec = drop_root_to(kNobody)};
  }

  /// Returns the trace's directory.
  std::string finish() const {
    command({"destroy"});
    return path("trace");
  }

  // With a group that does not exist, a member of `tracing` is not sent to the system's daemon.
  void command(const Args& args) const {
    run_ok(concat({"lttng", "--no-sessiond", "--quiet", "--group=shmtrace-test"}, args), options());
  }

 private:
  TempDir home_;
  std::optional<Process> daemon_;
};

/// babeltrace2's line for each of the program's events: level, URI, name and payload.
inline Args shown_events(const Args& directories) {
  Args events;
  const Result shown = run_ok(concat({"babeltrace2", "--no-delta", "--fields=loglevel,emf"}, directories));
  EXPECT_EQ(shown.err, "");
  for (const std::string& line : split_lines(shown.out)) {
    const size_t time_end = line.find("] ") + 2;
    const size_t context = line.find(": { ");
    const std::string head = line.substr(time_end, context - time_end);
    if (!head.starts_with("shmtrace:")) events.push_back(head + line.substr(line.find('}', context) + 1));
  }
  return events;
}

class LttngTest : public TracingTest {
 protected:
  static constexpr const char* kOurs = "shmtrace-lttng";

  /// Runs a compiler's command line in the folder of the programs, with the package's --cflags and --libs in
  /// $C and $L, the scratch directory in $S, and any warning an error.
  Result compile(const std::string& line, const std::string& package = kOurs) const {
    const std::string script =
        "C=\"$(pkg-config --cflags $P) -I. -Wall -Wextra -Wpedantic -Werror\" && "
        "L=$(pkg-config --libs $P) && " +
        line;
    return run({"sh", "-c", script},
               {.env = {"PKG_CONFIG_PATH=" + installed("lib/pkgconfig"), "P=" + package, "S=" + scratch()},
                .directory = runfile("test/lttng/programs")});
  }
  void build(const std::string& line, const std::string& package = kOurs) const {
    const Result result = compile(line, package);
    if (result.status != 0 || !result.err.empty()) throw std::runtime_error(line + "\n" + result.err);
  }

  /// Gives the puppet those lines, and returns the numbers in its trace.
  Numbers steps_of(const Args& puppet, const std::string& lines) {
    write_file(scratch("input"), lines);
    return record_ok({}, puppet, {.stdin_file = scratch("input")}).trace().values("puppet:step", "n");
  }

  static constexpr const char* kWholePuppet =
      "gcc $C -DTRACEPOINT_CREATE_PROBES -DTRACEPOINT_DEFINE puppet.c $L -o ";
};

}  // namespace shmtrace::test
