// What the tests of sessions share.
#pragma once

#include "test/support/support.h"

namespace shmtrace::test {

/// A running puppet.c.
class Puppet : public Process {
 public:
  explicit Puppet(const ProcessOptions& options = {}) : Puppet({program("puppet")}, options) {}
  Puppet(const Args& command, const ProcessOptions& options) : Process(command, options) {
    expect_line("ready");
  }

  /// Returns, once the order is carried out, the pid of the process that did it.
  int32_t order(const std::string& line) {
    write_line(line);
    return std::stoi(read_line());
  }
};

class SessionFixture : public TracingTest {
 protected:
  /// Creates and starts a session that writes to scratch(name). `rule` has the arguments of `enable`.
  void begin(const std::string& name, const Args& rule, const Args& options = {}) {
    shmtrace_ok(concat({"create", name, "-o", scratch(name)}, options));
    shmtrace_ok(concat({"enable", "-s", name}, rule));
    shmtrace_ok({"start", name});
  }
  Trace end(const std::string& name) {
    shmtrace_ok({"destroy", name});
    return read_trace(scratch(name));
  }

  static Value status(const std::string& session) { return shmtrace_json({"status", session}).at(0); }

  /// The names of the markers that `list` shows as on.
  static Args enabled(pid_t pid, const Args& options = {}) {
    Args names;
    for (const Value& row : shmtrace_json(concat({"list", "--pid", std::to_string(pid)}, options))) {
      if (row["enabled"].boolean()) names.push_back(row["name"].string());
    }
    return names;
  }

  static ::testing::AssertionResult fails(const Result& result, int status, std::string_view message) {
    if (result.status == status && result.out.empty() && contains(result.err, message))
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure()
           << "wanted status " << status << " and '" << message << "', got " << result;
  }
};

}  // namespace shmtrace::test
