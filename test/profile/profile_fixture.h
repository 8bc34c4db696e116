// Builds the workload, samples it, and reads the result.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "test/support/support.h"

namespace shmtrace::test {

inline constexpr double kMs = 1e6;

/// Nanoseconds by call path, as `export --format folded` gives them.
struct FoldedStacks {
  std::map<std::string, double> paths;

  /// The sum over the paths that have all the parts, in this order.
  double with(const Args& parts = {}) const {
    double sum = 0;
    for (const auto& [path, ns] : paths) {
      size_t at = 0;
      for (const std::string& part : parts) at = path.find(part, at);
      sum += at != std::string::npos ? ns : 0;
    }
    return sum;
  }
  double share(const Args& parts) const { return with(parts) / with(); }
};

inline std::ostream& operator<<(std::ostream& stream, const FoldedStacks& stacks) {
  for (const auto& [path, ns] : stacks.paths) stream << path << ' ' << ns << '\n';
  return stream;
}

/// Skips where the kernel refuses perf events. perf is the judge, so that a fault of ours fails the test.
class ProfileTest : public TracingTest {
 protected:
  void SetUp() override {
    static const Result probe = run({"perf", "stat", "-e", "task-clock:u", "true"});
    if (probe.status != 0) GTEST_SKIP() << probe.err;
  }

  /// Compiles workload.c, optimised and with no frame pointers unless `flags` say otherwise.
  std::string build(const Args& flags = {}, const std::string& name = "workload") {
    const std::string source = runfile("test/profile/workload.c");
    run_ok(concat({"cc", "-O2", "-g", "-fomit-frame-pointer", "-pthread", "-Wl,--build-id",
                   "-I" + source.substr(0, source.rfind("test/profile")), "-o", scratch(name), source},
                  flags));
    return scratch(name);
  }

  static FoldedStacks folded(const std::string& directory, const Args& options = {}) {
    FoldedStacks stacks;
    const Args command = concat({"export", "--profile", "--format", "folded", "-o", "-", directory}, options);
    for (const std::string& line : split_lines(shmtrace_ok(command).out))
      stacks.paths[line.substr(0, line.rfind(' '))] = std::stod(line.substr(line.rfind(' ')));
    return stacks;
  }
  FoldedStacks profile_of(const Args& command, const Args& options = {}) {
    return folded(record_ok(concat({"--profile"}, options), command).directory);
  }

  /// Starts `record --pid`, and returns once it is sampling. The trace is scratch("trace").
  Process start_profiling(pid_t pid, const Args& options = {}, bool as_user = false) {
    const Args args =
        concat({"record", "--profile", "-o", scratch("trace"), "--pid", std::to_string(pid)}, options);
    Process recorder = as_user ? Process(concat({tool_for_user()}, args), user()) : start_shmtrace(args);
    recorder.wait_for_stderr("recording process");
    return recorder;
  }

  static bool users_may_sample() { return std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) <= 2; }
  /// Whether the tests' own user may sample the kernel and its context switches.
  static bool may_sample_kernel() { return run({"perf", "stat", "-e", "task-clock:k", "true"}).status == 0; }
  static bool users_may_debug() {
    const std::string setting = "/proc/sys/kernel/yama/ptrace_scope";
    return !exists(setting) || std::stoi(read_file(setting)) == 0;
  }
  /// Runs as an ordinary user, who may write in the scratch directory.
  ProcessOptions user() const {
    chmod(scratch().c_str(), 0777);
    return {.env = {"SHMTRACE_DIR=" + scratch("memory"), "ASAN_OPTIONS=detect_leaks=0"},
            .before_exec = drop_root_to(kNobody)};
  }
  /// A copy of the command that any user can run.
  std::string tool_for_user() const {
    if (!exists(scratch("shmtrace"))) run_ok({"cp", "-L", installed("bin/shmtrace"), scratch()});
    return scratch("shmtrace");
  }
};

/// Has a program that prints "ready" handle one line.
inline void ask(Process& server, std::string_view line = "") {
  server.write_line(line);
  server.expect_line("ready");
}

}  // namespace shmtrace::test
