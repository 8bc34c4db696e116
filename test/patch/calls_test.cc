// --patch: the program runs as it would untraced, and the trace has its calls.

#include <algorithm>
#include <csignal>

#include "test/patch/patch_fixture.h"

namespace shmtrace::test {
namespace {

class ControlFlowTest : public PatchBuildTest {
 protected:
  static std::string app() { return build("control_flow.cc", GetParam().command); }
  Recording record_scenario(const Args& scenario, const Args& options = {}) {
    return record_ok(concat({"--patch", "t_*"}, options), concat({app()}, scenario));
  }
  std::string tree_of(const Args& scenario, const Args& options = {}) {
    return tree(record_scenario(scenario, options).directory);
  }
};

INSTANTIATE_TEST_SUITE_P(, ControlFlowTest, ::testing::Values(kPlainGcc, kPlainClang, kFixedUnoptimised),
                         ::testing::PrintToStringParamName());

TEST_P(ControlFlowTest, AnExceptionEndsTheCallsThatItLeaves) {
  EXPECT_EQ(tree_of({"throw"}), "t_catch(t_pass(t_throw! t_clean)! t_leaf)");
}

TEST_P(ControlFlowTest, TheCallsThatAnExceptionLeavesEndWhereItIsCaught) {
  EXPECT_EQ(tree_of({"leave"}, {"--probe", "t_throw"}), "probe:t_throw(t_throw!)");
}

TEST_P(ControlFlowTest, CallsThatAJumpLeavesEndAsGuessed) {
  EXPECT_EQ(tree_of({"jump"}), "t_land(t_deep(t_jump!)! t_leaf)");
}

TEST_P(ControlFlowTest, ACancelledThreadRunsItsDestructors) {
  EXPECT_EQ(tree_of({"cancel"}), "t_thread(t_wait! t_clean)!");
}

TEST_P(ControlFlowTest, FibersGoOnInAnotherThread) {
  const Recording recording = record_scenario({"fibers"});
  EXPECT_EQ(reported(recording.directory), (Counts{{"t_fiber", 2}, {"t_yield", 20}}));
  EXPECT_TRUE(contains(recording.err, "fiber"));
}

TEST_P(ControlFlowTest, ASignalHandlerNestsInTheCallThatItInterrupts) {
  EXPECT_EQ(tree_of({"raise"}), "t_outer(t_inner(t_handler(t_leaf)))");
}

TEST_P(ControlFlowTest, SignalsThatUnwindFromAnywhereLoseNoCall) {
  const Recording recording = record_scenario({"signals"});
  const Args counts = words(recording.out);
  const int64_t calls = std::stol(counts[0]);
  const int64_t signals = std::stol(counts[1]);
  EXPECT_EQ(
      reported(recording.directory),
      (Counts{{"t_outer", calls}, {"t_inner", calls}, {"t_handler", signals}, {"t_leaf", calls + signals}}));
  EXPECT_EQ(reported(recording.directory, "guessed"), Counts{});
}

TEST_P(ControlFlowTest, AChildKeepsThePatchesAndANewProgramGetsItsOwn) {
  const Counts counts = reported(record_scenario({"fork"}).directory);
  EXPECT_EQ(counts, (Counts{{"t_fork", 1}, {"t_outer", 1}, {"t_inner", 1}, {"t_leaf", 2}}));
}

TEST_P(ControlFlowTest, BacktraceFindsEveryCaller) {
  EXPECT_EQ(record_scenario({"backtrace"}).out, run_ok({app(), "backtrace"}).out);
}

TEST_P(ControlFlowTest, TheStacksOfAllocationsPassThroughStubs) {
  const std::string directory = record_scenario({"allocate"}, {"--malloc"}).directory;
  std::string stack;
  for (const std::string& line : split_lines(shmtrace_ok({"print", "--json", directory}).out)) {
    if (line.find("\"size\":12345") != std::string::npos) stack = line;
  }
  size_t at = 0;
  for (const char* name : {"t_allocate", "t_inner", "t_outer", "main"})
    EXPECT_NE(at = stack.find(name, at), std::string::npos) << stack;
  EXPECT_FALSE(contains(stack, "stub"));
}

class CallsTest : public PatchTest {
 protected:
  static std::string app() { return build("control_flow.cc"); }
  static std::string plugin() { return build("plugin.c", "gcc -O2 -shared -fPIC"); }
};

TEST_F(CallsTest, TailCallsNestButALoopOfThemDoesNot) {
  EXPECT_EQ(tree(record_ok({"--patch", "t_*"}, {app(), "tail", "4"}).directory),
            "t_even(t_odd) t_even(t_odd) t_even");
  const std::string many = record_ok({"--patch", "t_*"}, {app(), "tail", "2000000"}).directory;
  EXPECT_EQ(reported(many), (Counts{{"t_even", 1000001}, {"t_odd", 1000000}}));
}

TEST_F(CallsTest, TheFiltersApplyToWhatIsPatched) {
  const auto tree_with = [&](const Args& options) {
    const Recording recording = record_ok(concat({"--patch", "t_*"}, options), {app(), "throw"});
    EXPECT_FALSE(contains(recording.err, "warning"));
    return tree(recording.directory);
  };
  EXPECT_EQ(tree_with({"--hide", "t_pass"}), "t_catch(t_throw! t_clean t_leaf)");
  EXPECT_EQ(tree_with({"--only", "t_pass"}), "t_pass(t_throw! t_clean)!");
  EXPECT_EQ(tree_with({"--depth", "2"}), "t_catch(t_pass! t_leaf)");
  EXPECT_EQ(tree_with({"--min-duration", "10s"}), "");
  EXPECT_EQ(tree(record_ok({"--patch", "t_catch", "-e", "nothing:*"}, {app(), "throw"}).directory),
            "t_catch");
}

TEST_F(CallsTest, AnInstrumentedBuildGivesEachCallOnce) {
  const std::string hooked = build("control_flow.cc", "gcc -O0 -finstrument-functions");
  EXPECT_EQ(tree(record_ok({"--patch", "t_inner"}, {hooked, "leaf"}).directory), "t_inner");
  EXPECT_EQ(
      tree(record_ok({"--patch", "t_*", "--functions", "--only", "t_outer"}, {hooked, "leaf"}).directory),
      "t_outer(t_inner(t_leaf))");
}

TEST_F(CallsTest, APatchedCallNestsInAnInstrumentedOne) {
  const std::string hooked = build("control_flow.cc", "gcc -O0 -finstrument-functions");
  const std::string directory =
      record_ok({"--patch", "t_plain", "--functions"}, {hooked, "repeat"}).directory;
  EXPECT_EQ(reported(directory)["t_plain"], 20000);
  EXPECT_EQ(reported(directory, "guessed"), Counts{});
}

TEST_F(CallsTest, AHandlerThrowsFromAFaultInAMovedInstruction) {
  const std::string faults = build("faults.cc", "gcc -O2 -fnon-call-exceptions");
  const Recording recording = record_ok({"--patch", "t_*", "--usdt", "faults:*"}, {faults});
  EXPECT_EQ(recording.out, "11 42\n11 42\n11 42\n11 42\n");
  EXPECT_EQ(tree(recording.directory), "t_first! t_after_usdt(faults:before)! t_after_push! t_call!");
}

TEST_F(CallsTest, AProcessThatStopsWaitingForItsPatchesIsReported) {
  Process tool =
      start_shmtrace({"record", "-o", scratch("calls"), "--patch", "t_*", "--", app(), "wait", plugin()});
  tool.expect_line("up");
  kill(tool.pid(), SIGSTOP);
  tool.write("x");
  tool.read_line();
  kill(tool.pid(), SIGCONT);
  EXPECT_TRUE(
      contains(tool.wait().err, "2 of the functions of plugin: a process did not ask for its patches"));
}

TEST_F(CallsTest, APluginIsPatchedBeforeItsConstructorEachTimeItIsLoaded) {
  const auto load = [&](const char* times) {
    return record_ok({"--patch", "t_*"}, {app(), "plugin", plugin(), times});
  };
  const Recording twice = load("2");
  EXPECT_EQ(tree(twice.directory), "t_construct t_plugin t_construct t_plugin");
  const Recording often = load("100");
  EXPECT_EQ(reported(often.directory), (Counts{{"t_construct", 100}, {"t_plugin", 100}}));
  EXPECT_LT(std::stoi(often.out), std::stoi(twice.out) + 20) << "its pads pile up";
}

TEST_F(CallsTest, AFunctionThatJumpsToDlopenKeepsItsSearchPath) {
  const std::string folder = plugin().substr(0, plugin().rfind('/'));
  const std::string searching = build("control_flow.cc", "gcc -O2 -Wl,--enable-new-dtags,-rpath," + folder);
  EXPECT_EQ(tree(record_ok({"--patch", "t_*"}, {searching, "runpath", "plugin"}).directory), "t_construct");
  EXPECT_EQ(reported(record_ok({"--patch", "t_*"}, {searching, "pointer", "plugin"}).directory),
            (Counts{{"t_open_by_pointer", 1}, {"t_construct", 1}}));
}

TEST_F(CallsTest, AStrippedProgramIsPatchedByItsUnwindTablesAndNamedByItsDebugFile) {
  const std::string source = runfile("test/patch/programs/control_flow.cc");
  run_ok({"g++", "-O2", "-Wl,--build-id", source, "-o", scratch("app")});
  run_ok({"objcopy", "--only-keep-debug", scratch("app"), scratch("names.debug")});
  run_ok({"strip", scratch("app")});
  const std::string bare = record_ok({"--patch", "module:app"}, {scratch("app"), "throw"}).directory;
  EXPECT_EQ(reported(bare).size(), 7U) << tree(bare);
  const Recording named = record_ok({"--patch", "t_*"}, {scratch("app"), "throw"},
                                    {.env = {"SHMTRACE_DEBUG_PATH=" + scratch("names.debug")}});
  EXPECT_EQ(tree(named.directory), "t_catch(t_pass(t_throw! t_clean)! t_leaf)");
}

TEST_F(CallsTest, ACrashShowsThePatchedCallsAndGdbUnwindsThem) {
  const Recording crash = record_command({"--patch", "t_*"}, {app(), "stop"});
  EXPECT_EQ(crash.status, 128 + SIGTRAP);
  EXPECT_EQ(tree(crash.directory), "t_outer(t_inner(t_stop...");

  const Recording debugged = record_ok(
      {"--patch", "t_*"}, {"gdb", "-nx", "-batch", "-ex", "run", "-ex", "bt", "--args", app(), "stop"});
  size_t at = 0;
  for (const char* frame : {" t_stop ", " shmtrace_return_stub ", " t_inner ", " t_outer ", " main "})
    EXPECT_NE(at = debugged.out.find(frame, at), std::string::npos) << frame << debugged;
}

TEST_F(CallsTest, EachUnwinderEitherPassesAStubOrKeepsTheProcessUnpatched) {
  const auto throw_with = [&](const std::string& program, const std::string& preload) {
    return record_ok({"--patch", "module:control_flow"}, {program, "throw"},
                     {.env = {"LD_PRELOAD=" + preload}});
  };
  const std::string expected = "t_catch(t_pass(t_throw! t_clean)! t_leaf)";
  const auto traced_part = [&](const Recording& recording) {
    return reported(recording.directory)["t_clean"];
  };
  EXPECT_EQ(traced_part(throw_with(build("control_flow.cc", "g++ -O2 -static-libgcc -static-libstdc++"), "")),
            1);
  if (exists("/usr/lib/x86_64-linux-gnu/libunwind.so.1")) {
    EXPECT_TRUE(contains(tree(throw_with(app(), "libunwind.so.1").directory), expected));
  }
  run_ok({"cp", "/usr/lib/x86_64-linux-gnu/libunwind.so.8", scratch("librenamed.so")});
  for (const std::string& library : {std::string("libunwind.so.8"), scratch("librenamed.so")}) {
    const Recording refused = throw_with(app(), library);
    EXPECT_EQ(tree(refused.directory), "");
    EXPECT_TRUE(contains(refused.err, "which cannot unwind a patched call"));
  }
  // That another process took the patches must not hide it.
  EXPECT_TRUE(contains(
      record_ok({"--patch", "t_*"},
                {"sh", "-c", R"("$0" throw && LD_PRELOAD="$LD_PRELOAD libunwind.so.8" "$0" throw)", app()})
          .err,
      "which cannot unwind a patched call"));
}

TEST_F(CallsTest, TheProgramRunsOnWhenTheRecordingEndsFirst) {
  const Recording recording = record_ok({"--patch", "t_*", "--duration", "20ms"},
                                        {"sh", "-c", R"("$0" signals && "$0" throw)", app()});
  expect_whole(recording.directory);
}

}  // namespace
}  // namespace shmtrace::test
