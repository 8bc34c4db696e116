// Records a command, and reads the resource reports.
#pragma once

#include <map>
#include <string>

#include "test/support/support.h"

namespace shmtrace::test {

/// Blocks and bytes, by function.
using Leaks = std::map<std::string, std::pair<int64_t, int64_t>>;

/// What leaks.cc plants when it is given no option.
inline const Leaks kPlanted = {{"leak_malloc", {1, 1001}},     {"leak_calloc", {1, 1002}},
                               {"leak_realloc", {1, 100003}},  {"leak_reallocarray", {1, 1004}},
                               {"leak_strdup", {1, 5}},        {"leak_aligned_alloc", {1, 1024}},
                               {"leak_memalign", {1, 1007}},   {"posix_aligned", {1, 1008}},
                               {"leak_valloc", {1, 1009}},     {"leak_new", {1, 8}},
                               {"leak_new_array", {1, 1011}},  {"leak_new_nothrow", {1, 1012}},
                               {"leak_new_aligned", {1, 512}}, {"leak_vector", {2, 1024}},
                               {"leak_in_thread", {3, 6003}},  {"leak_in_child", {1, 3001}}};

class ResourceTest : public TracingTest {
 protected:
  /// Throws unless the status is 0.
  std::string trace_of(const Args& options, const Args& command, const ProcessOptions& process = {}) {
    const Recording recording = record_ok(options, command, process);
    EXPECT_TRUE(contains(recording.err, " 0 lost"));
    return recording.directory;
  }

  static Leaks leaks_in(const std::string& directory) {
    Leaks leaks;
    for (const Value& row : shmtrace_json({"report", "--malloc", directory})) {
      if (row["leaked_blocks"].integer() == 0) continue;
      const std::string& name = row["name"].string();
      auto& [blocks, bytes] = leaks[name.find("posix_aligned") != std::string::npos ? "posix_aligned" : name];
      blocks += row["leaked_blocks"].integer();
      bytes += row["leaked_bytes"].integer();
    }
    return leaks;
  }

  static Value row_named(const std::vector<Value>& rows, const std::string& name) {
    for (const Value& row : rows) {
      if (row["name"].string() == name) return row;
    }
    throw std::runtime_error("no row is named " + name);
  }
};

/// Skips where the kernel refuses perf events. perf is the judge, so that a fault of ours fails the test.
class SchedTest : public ResourceTest {
 protected:
  void SetUp() override {
    const Result probe = run({"perf", "stat", "-e", "task-clock:u", "true"});
    if (probe.status != 0) GTEST_SKIP() << probe.err;
  }
};

}  // namespace shmtrace::test
