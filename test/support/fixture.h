// The fixtures that keep tests apart.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "test/support/files.h"
#include "test/support/process.h"
#include "test/support/trace.h"
#include "test/support/value.h"

namespace shmtrace::test {

/// Gives a test its own SHMTRACE_DIR and scratch directory, and fails it if any descendant writes a
/// sanitizer's report. The variable is set in the test's own environment, for its children and for libraries
/// in it.
class IsolatedTest : public ::testing::Test {
 protected:
  IsolatedTest();
  ~IsolatedTest() override;

  const std::string& shm_dir() const { return shm_.path(); }
  const std::string& scratch() const { return scratch_.path(); }
  /// A path in the scratch directory, which is not created.
  std::string scratch(std::string_view name) const { return scratch_.path(name); }

  /// Start or run one of the suite's programs.
  static Process start(const std::string& name, const Args& args = {}, const ProcessOptions& options = {});
  static Result run_program(const std::string& name, const Args& args = {},
                            const ProcessOptions& options = {});

 private:
  TempDir shm_{"/dev/shm"};
  TempDir scratch_;
  TempDir reports_;
};

struct Recording : Result {
  std::string directory;
  Trace trace() const { return read_trace(directory); }
};

/// Adds the installed tools, and ends the collectors that a test leaves behind.
class TracingTest : public IsolatedTest {
 protected:
  ~TracingTest() override;

  /// A path in the installed tree, such as "bin/shmtrace".
  static std::string installed(const std::string& path) { return runfile("prefix/" + path); }

  static Result shmtrace(const Args& args, const ProcessOptions& options = {});
  /// Throws unless the status is 0.
  static Result shmtrace_ok(const Args& args, const ProcessOptions& options = {});
  /// Adds `--json` and returns the rows. Throws unless the status is 0.
  static std::vector<Value> shmtrace_json(const Args& args);
  static Process start_shmtrace(const Args& args, const ProcessOptions& options = {});

  /// Starts `shmtrace-collector -o DIRECTORY ARGS...`, and returns when `status` shows it or it has ended.
  static Process start_collector(const std::string& directory, const Args& args = {},
                                 const ProcessOptions& options = {});

  /// Runs `shmtrace record -o NEW_DIRECTORY OPTIONS... -- COMMAND...`.
  Recording record_command(const Args& options, const Args& command,
                           const ProcessOptions& process_options = {});
  /// The same, but throws unless the status is 0.
  Recording record_ok(const Args& options, const Args& command, const ProcessOptions& process_options = {});
  /// Records one of the suite's programs.
  Recording record(const Args& options, const std::string& name, const Args& args = {},
                   const ProcessOptions& process_options = {});
  /// The same, read by babeltrace2. Throws unless the status is 0.
  Trace record_trace(const Args& options, const std::string& name, const Args& args = {},
                     const ProcessOptions& process_options = {});

 private:
  void end_collectors() const;

  int recordings_ = 0;
};

}  // namespace shmtrace::test
