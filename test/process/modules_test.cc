// Programs that load and unload plugins: many of them, in a fork child, or faster than the collector reads.

#include <csignal>
#include <map>

#include "test/process/checks.h"

namespace shmtrace::test {
namespace {

class ModuleTest : public TracingTest {
 protected:
  std::string plugin(int size, const Args& options = {}) const {
    std::string path = scratch(std::to_string(size) + ".so");
    compile(concat(
        {"-shared", "-fPIC", "-DSIZE=" + std::to_string(size), "test/process/named_plugin.c", "-o", path},
        options));
    return path;
  }

  Process start_loader(const Args& args) const {
    Process recorder = start_shmtrace(
        concat({"record", "--malloc", "--force", "-o", scratch("trace"), "--", program("loader")}, args));
    recorder.expect_line("ready");
    return recorder;
  }

  /// How many blocks of that size each function is said to have allocated. An address counts as "unnamed".
  std::map<std::string, int> allocators_of(int size) const {
    std::map<std::string, int> counts;
    for (const Value& event : shmtrace_json({"print", "-e", "malloc:malloc", "--filter",
                                             "size == " + std::to_string(size), scratch("trace")})) {
      if (!event["fields"].has("stack")) continue;  // A gap.
      const std::string name = event["fields"]["stack"].at(0)["function"].string();
      if (name.starts_with("allocate_") || name.starts_with("0x"))
        ++counts[name[0] == '0' ? "unnamed" : name];
    }
    return counts;
  }
};

TEST_F(ModuleTest, ForkChildThatDropsAReferenceDoesNotWaitForTheLoadersLock) {
  const Args command = {program("loader"), "close-in-child", plugin(101)};
  for (const char* option : {"--functions", "--malloc"}) {
    const Recording recording = record_command({option}, command);
    EXPECT_EQ(recording.status, 0) << recording;
  }
}

TEST_F(ModuleTest, UnloadInAForkChildIsRecorded) {
  const std::string path = plugin(101);
  const Trace trace = record_ok({"--locks"}, {program("loader"), "unload-in-child", path}).trace();
  EXPECT_EQ(trace.only("shmtrace:module_unload").string("path"), path);
  EXPECT_NE(trace.only("shmtrace:module_unload").pid, trace.only("shmtrace:module_load").pid);
}

TEST_F(ModuleTest, LoadsThatTheSegmentHasForgottenGiveAddressesAndNoWrongNames) {
  Process recorder = start_loader({"alternate", "8400", plugin(101), plugin(103)});
  recorder.suspend();
  recorder.write_line();
  recorder.expect_line("done");
  recorder.signal(SIGCONT);
  ASSERT_EQ(recorder.finish().status, 0);
  for (const int size : {101, 103}) {
    std::map<std::string, int> counts = allocators_of(size);
    const int named = counts["allocate_" + std::to_string(size)];
    EXPECT_GT(named, 4000);
    EXPECT_GT(counts["unnamed"], 0);
    EXPECT_EQ(named + counts["unnamed"], 4200);
  }
}

TEST_F(ModuleTest, PluginWhoseLoadGoesUnnoticedIsNotNamedAfterTheOneBeforeIt) {
  Process recorder = start_loader({"alternate", "4", plugin(101), plugin(103, {"-nostartfiles"})});
  ASSERT_EQ(recorder.finish().status, 0);
  // The first load is noticed at its dlclose, and the last never.
  EXPECT_EQ(allocators_of(103), (std::map<std::string, int>{{"allocate_103", 1}, {"unnamed", 1}}));
  EXPECT_EQ(allocators_of(101), (std::map<std::string, int>{{"allocate_101", 2}}));
}

TEST_F(ModuleTest, NewBuildOfAPluginAtTheSamePathAndAddressHasItsOwnNames) {
  Process recorder = start_loader({"rebuild", plugin(101), plugin(103)});
  shmtrace_ok({"flush", "record-" + recorder.pid_text()});
  ASSERT_EQ(recorder.finish().status, 0);
  EXPECT_EQ(allocators_of(101), (std::map<std::string, int>{{"allocate_101", 1}}));
  EXPECT_EQ(allocators_of(103), (std::map<std::string, int>{{"allocate_103", 1}}));
}

// In instructions, which a busy machine cannot change.
TEST_F(ModuleTest, ManyLoadsCostLittleMoreThanTheLoaderItselfTakes) {
  if (run({"valgrind", "--version"}).status != 0) GTEST_SKIP() << "valgrind is not installed";
  const std::string bytes = read_file(plugin(101));
  Args command = {"valgrind", "--tool=callgrind", "--callgrind-out-file=" + scratch("out"), program("loader"),
                  "keep"};
  for (int i = 0; i < 300; ++i) write_file(command.emplace_back(scratch("copy" + std::to_string(i))), bytes);
  const auto instructions = [&](const std::string& setting) {
    const std::string said =
        run_ok(command, {.env = {"LD_PRELOAD=" + installed("lib/libshmtrace.so.1"), setting}}).err;
    const std::string label = "Collected : ";
    return std::stod(said.substr(said.find(label) + label.size()));
  };
  const double ratio = instructions("SHMTRACE_ENABLE=*") / instructions("SHMTRACE_OFF=1");
  EXPECT_GT(ratio, 1.01) << "the loads were not recorded";
  EXPECT_LT(ratio, 1.5);
}

}  // namespace
}  // namespace shmtrace::test
