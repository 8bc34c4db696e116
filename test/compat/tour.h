// Builds tour.c against an installed shmtrace, and knows what its trace must hold.
#pragma once

#include <algorithm>
#include <map>

#include "test/support/support.h"

namespace shmtrace::test {

class TourTest : public TracingTest {
 protected:
  static Args shared_runtime(const std::string& prefix) {
    return {"-L" + prefix + "/lib", "-Wl,-rpath," + prefix + "/lib", "-lshmtrace"};
  }
  /// The plugin finds the runtime in the executable.
  static Args static_runtime(const std::string& prefix) {
    return {"-Wl,--whole-archive", prefix + "/lib/libshmtrace.a", "-Wl,--no-whole-archive", "-rdynamic"};
  }

  /// Returns the command that makes the tour. `options` name the runtime, and only the executable gets them.
  Args build_tour(const std::string& prefix, const Args& options, const Args& common = {}) {
    const std::string path = scratch("tour" + std::to_string(++tours_));
    const Args cc = concat({"cc", "-D_GNU_SOURCE", "-I" + prefix + "/include"}, common);
    run_ok(concat(cc, concat({runfile("test/compat/tour.c"), "-o", path}, options)));
    run_ok(concat(cc, {"-shared", "-fPIC", runfile("test/compat/plugin.c"), "-o", path + ".so"}));
    return {path, path + ".so"};
  }

  static void expect_whole_tour(const Trace& trace) {
    std::map<std::string, size_t> counts;
    for (const std::string& text : trace.strings("tour:n", "text")) ++counts[text];
    const std::map<std::string, size_t> expected = {
        {"main", 3000}, {"thread", 1200}, {"child", 10}, {"executed", 10}};
    EXPECT_EQ(counts, expected);
    EXPECT_EQ(trace.count("tour:large"), 1U);
    EXPECT_EQ(trace.count("tour:plugin"), 1U);
    EXPECT_EQ(trace.lost, 0U);
  }

  /// The tour calls count() eight times, which takes a lock and reallocates a block.
  static void expect_calls_and_resources(const std::string& directory) {
    const std::vector<Value> rows = shmtrace_json({"report", directory});
    EXPECT_EQ(rows_with(rows, "name", "count").at(0)["calls"].integer(), 8);
    const Trace trace = read_trace(directory);
    const Numbers sizes = trace.values("malloc:realloc", "size");
    EXPECT_EQ(std::count(sizes.begin(), sizes.end(), 4242), 8);
    EXPECT_GE(trace.count("lock:acquire"), 8U);
  }

 private:
  int tours_ = 0;
};

}  // namespace shmtrace::test
