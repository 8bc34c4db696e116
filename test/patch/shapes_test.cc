// What --patch moves, what it leaves alone, and how it says so.

#include <filesystem>
#include <random>

#include "test/patch/patch_fixture.h"

namespace shmtrace::test {
namespace {

using ShapesTest = PatchTest;

constexpr int64_t kTurns = 5000;

TEST_F(ShapesTest, EveryKindOfFirstInstructionIsMovedAndNoRegisterChanges) {
  for (const char* compiler : {"gcc -O2", "gcc -O2 -fno-pie -no-pie"}) {
    const std::string app = build("shapes.c", compiler);
    Counts counts = reported(record_ok({"--patch", "module:shapes"}, {app}).directory);
    EXPECT_EQ(counts["s_tiny"], 4 * kTurns);
    EXPECT_EQ(counts["s_branch"], 2 * kTurns);
    for (const char* name : {"s_endbr", "s_relative", "s_jump", "s_call", "s_call_pointer", "s_nothing",
                             "s_stack", "s_x87", "s_variadic"})
      EXPECT_EQ(counts[name], kTurns) << name;
    for (const char* name : {"r_spin", "r_reads", "r_forwards", "r_bare", "_start"})
      EXPECT_EQ(counts[name], 0) << name;
    // These two need one-byte jumps.
    for (const char* name : {"s_loop", "s_switch"}) EXPECT_EQ(counts[name], kTurns) << name;
    // A filter sends every call down the slow path.
    record_ok({"--patch", "module:shapes", "--min-duration", "1ns"}, {app});
  }
}

TEST_F(ShapesTest, TheSummaryCountsAndListSaysWhyNot) {
  const std::string app = build("shapes.c");
  std::map<std::string, std::string> reasons;
  for (const Value& row : shmtrace_json({"list", "--functions", app})) {
    if (row["name"].string().starts_with("r_") || row["name"].string() == "_start")
      reasons[row["name"].string()] = row["reason"].string();
    if (row["name"].string() == "s_tiny") {
      EXPECT_TRUE(row["at_launch"].boolean());
    }
  }
  const std::string reads = "it uses its return address, or jumps to a function that does";
  EXPECT_EQ(reasons,
            (std::map<std::string, std::string>{{"_start", "it has no caller to return to"},
                                                {"r_bare", "it has no unwind table"},
                                                {"r_forwards", reads},
                                                {"r_reads", reads},
                                                {"r_retpoline", "it calls or returns in an unusual way"},
                                                {"r_spin", "a loop in it jumps to its first instruction"}}));
  const Recording recording = record_ok({"--patch", "r_*", "--patch", "s_tiny", "--patch", "s_tinny"}, {app});
  EXPECT_TRUE(
      contains(recording.err,
               "patched 1 of 6 functions; to see why not the others: shmtrace list --functions " + app));
  EXPECT_TRUE(contains(recording.err, "matches 's_tinny'; did you mean 's_tiny'?"));
}

TEST_F(ShapesTest, ReportsAndGatesKnowWhatWasNotPatched) {
  const std::string trace =
      record_ok({"--patch", "r_s*", "--patch", "s_tiny"}, {build("shapes.c")}).directory;
  const Trace read = read_trace(trace);
  EXPECT_EQ(read.only("shmtrace:unpatched").string("name"), "r_spin");
  EXPECT_EQ(read.only("shmtrace:unpatched").string("reason"), "a loop in it jumps to its first instruction");
  for (const Args& selection : {Args{}, Args{"-e", "s_tiny", "--from", "-1us"}})
    EXPECT_TRUE(
        contains(shmtrace_ok(concat({"report", trace}, selection)).err, "calls of r_spin are missing"));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--html", "-", trace}).out, R"("unpatched":"r_spin")"));

  EXPECT_EQ(shmtrace({"report", "--fail-if", "s_* max > 1h", trace}).status, 0);
  EXPECT_EQ(shmtrace({"report", "--fail-if", "* calls > 0", trace}).status, 3);
  const Result gate = shmtrace({"report", "--fail-if", "* max > 1h", trace});
  EXPECT_EQ(gate.status, 1);
  EXPECT_TRUE(contains(gate.err, "it names r_spin, which could not be patched"));
}

TEST_F(ShapesTest, AModuleIsAlsoKnownByALinkToIt) {
  const std::filesystem::path app = build("shapes.c");
  const std::string link = app.parent_path() / "other-name";
  std::filesystem::create_symlink(app.filename(), link);
  const Recording recording = record_ok({"--patch", "module:other-name", "--patch", "module:absent"}, {link});
  EXPECT_TRUE(contains(shmtrace_ok({"report", recording.directory}).out, "s_tiny"));
  EXPECT_FALSE(contains(recording.err, "matches 'module:other-name'"));
  EXPECT_TRUE(contains(recording.err, "matches 'module:absent'"));
}

TEST_F(ShapesTest, ListTakesARunningProcessAndNamesBadInput) {
  Process waiting({"cat"});
  waiting.write_line("up");
  waiting.expect_line("up");
  const std::string listed = shmtrace_ok({"list", "--functions", "--pid", waiting.pid_text()}).out;
  EXPECT_TRUE(contains(listed, "/cat:\n"));
  EXPECT_TRUE(contains(listed, "exact, public names"));

  write_file(scratch("text"), "hello");
  EXPECT_TRUE(contains(shmtrace({"list", "--functions", scratch("text")}).err, "neither an executable nor"));
  EXPECT_TRUE(contains(shmtrace({"list", "--usdt", scratch("none")}).err, "No such file"));
  EXPECT_TRUE(contains(shmtrace({"list", "--functions"}).err, "or give --pid"));
  EXPECT_TRUE(contains(shmtrace({"record", "--pid", waiting.pid_text(), "--patch", "main"}).err,
                       "allow that with --attach"));
}

TEST_F(ShapesTest, ADamagedFileGetsAnAnswerOrAnError) {
  const std::string whole = read_file(build("usdt.c"));
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    std::string damaged = whole;
    for (int count = 0; count < 200; ++count)
      damaged[16 + random() % (damaged.size() - 16)] = static_cast<char>(random());
    write_file(scratch("damaged"), damaged);
    EXPECT_LE(shmtrace({"list", seed % 2 == 0 ? "--functions" : "--usdt", scratch("damaged")}).status, 1)
        << seed;
  }
}

TEST_F(ShapesTest, ACallFromGeneratedCodeIsCountedButNotTouched) {
  const Recording recording = record_ok({"--patch", "s_tiny"}, {build("shapes.c"), "generated"});
  EXPECT_EQ(tree(recording.directory), "");
  EXPECT_TRUE(contains(recording.err, "not recorded: 1, "));
}

TEST_F(ShapesTest, SoIsACallFromCodeThatARuntimeKeepsInItsModule) {
  const Recording recording = record_ok({"--patch", "getppid"}, {build("managed.c")});
  EXPECT_EQ(tree(recording.directory), "getppid");
  EXPECT_TRUE(contains(recording.err, "not recorded: 1, "));
}

TEST_F(ShapesTest, OneByteJumpsSpareComputedLabelsAndAHeapThatTheProgramGrows) {
  const Recording plain = record_ok({"--patch", "module:landings"}, {build("landings.c")});
  EXPECT_EQ(plain.out, "192 160 5\n");
  EXPECT_EQ(tree(plain.directory), "main(looping computed upward)");
  EXPECT_TRUE(contains(plain.err, "patched 4 functions"));
  const Recording growing = record_ok({"--patch", "upward"}, {build("landings.c", "gcc -O2 -DGROWS_HEAP")});
  EXPECT_TRUE(contains(growing.err, "patched 0 of 1"));
  EXPECT_TRUE(contains(growing.err, "kept for the heap"));
}

TEST_F(ShapesTest, LibcIsPatchedOnlyByExactNames) {
  const std::string app = build("probed.cc");
  const Recording everything = record_ok({"--patch", "*"}, {app, "failures"});
  EXPECT_TRUE(contains(everything.err, "did not patch libc.so.6"));
  EXPECT_EQ(reported(everything.directory)["__cxa_throw"], 1);
  EXPECT_EQ(
      reported(record_ok({"--patch", "usleep", "--patch", "clock_gettime"}, {app, "requests"}).directory),
      (Counts{{"usleep", 1}}));
}

TEST_F(ShapesTest, WhatCannotBePatchedRunsAndIsExplained) {
  const Recording fixed = record_ok({"--patch", "main"}, {build("shapes.c", "gcc -O2 -static")});
  EXPECT_TRUE(contains(fixed.err, "it is static, so it takes no preload"));

  EXPECT_TRUE(
      contains(record_ok({"--patch", "main"}, {build("managed.c")}).err, "looks up the return addresses"));
  EXPECT_TRUE(contains(
      shmtrace_ok({"list", "--functions", build("managed.c", "gcc -O2 -pg -Dcaml_call_gc=other")}).out,
      "main  # it uses its return address"));

  // Its breakpoint is in place before the program starts.
  const Recording debugged = record_ok(
      {"--patch", "s_x87"}, {"gdb", "-nx", "-batch", "-ex", "break *s_x87", "-ex", "run", build("shapes.c")});
  EXPECT_TRUE(contains(debugged.err, "a debugger or another tracer has changed its code"));
}

TEST_F(ShapesTest, TheFastHooksUseNoVectorRegisterAndCallNothing) {
  for (const std::string name : {"try_enter", "try_exit", "try_record", "miss"}) {
    const std::string code =
        run_ok({"objdump", "--no-show-raw-insn", "--disassemble=shmtrace_patched_" + name,
                installed("lib/libshmtrace.so.1")})
            .out;
    EXPECT_TRUE(contains(code, "ret"));
    for (const std::string& line : split_lines(code)) {
      EXPECT_FALSE(contains(line, "mm") && contains(line, "%")) << line;
      EXPECT_FALSE(contains(line, "\tcall") && !contains(line, "move_window")) << line;
    }
  }
}

}  // namespace
}  // namespace shmtrace::test
