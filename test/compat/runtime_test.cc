// The runtime keeps to the release's system calls, runs under valgrind, and obeys the release's control file.
#include "test/compat/tour.h"

namespace shmtrace::test {
namespace {

using CallCounts = std::map<std::string, int>;

class ReleasedCalls : public TourTest {
 protected:
  Args under_strace(const Args& command) const {
    return concat({"strace", "-f", "-qq", "-e", "signal=none", "-o", scratch("calls")}, command);
  }

  /// How often the last command made each call that the release did not publish. The loader's read and fstat
  /// of each library are left out, since a traced program has more libraries.
  CallCounts unpublished_calls() const {
    CallCounts counts;
    std::map<std::string, bool> is_loading;  // By thread.
    for (const std::string& line : split_lines(read_file(scratch("calls")))) {
      const Args words = split_words(line, " (");
      const bool resumed = words.at(1) == "<...";
      if (!resumed) ++counts[words.at(1)];
      const std::string& call = words.at(resumed ? 2 : 1);
      if (call == "read" && line.find(R"("\177ELF)") != std::string::npos) {
        --counts["read"];
        is_loading[words[0]] = true;
      }
      if (call == "fstat" && !resumed && is_loading[words[0]]) --counts["fstat"];
      if (call == "close") is_loading[words[0]] = false;
    }
    for (const std::string& call : split_lines(read_file(runfile("test/compat/released/system_calls.txt"))))
      counts.erase(call);
    return counts;
  }

  /// Counts, unlike a filter, also show a call that the program happens to make too.
  void SetUp() override {
    run_ok(under_strace(build_tour(installed(""), {}, {"-DSHMTRACE_COMPILE_OUT"})));
    untraced_ = unpublished_calls();
    ASSERT_EQ(untraced_["exit_group"], 3);
  }

  Recording record_within_the_list(const Args& options, const Args& tour, const Args& environment = {}) {
    SCOPED_TRACE(::testing::PrintToString(concat(options, environment)));
    Recording recording = record_ok(options, under_strace(tour), {.env = environment});
    expect_no_further_calls();
    return recording;
  }

  void expect_no_further_calls() const { EXPECT_EQ(unpublished_calls(), untraced_); }

 private:
  CallCounts untraced_;
};

TEST_F(ReleasedCalls, AreAllThatMarkersNeed) {
  const Args tour = build_tour(installed(""), shared_runtime(installed("")));
  expect_whole_tour(record_within_the_list({}, tour).trace());
  expect_whole_tour(record_within_the_list({"--subbuf-size", "4K", "--num-subbuf", "2"}, tour).trace());
  expect_whole_tour(record_within_the_list({}, tour, {"SHMTRACE_CLOCK=monotonic"}).trace());
  expect_whole_tour(record_within_the_list({}, tour, {"SHMTRACE_ENABLE=*"}).trace());
  const Args filter = {"-e", "tour:n", "--filter", R"($thread == "tour*" && n < 2)"};
  EXPECT_EQ(record_within_the_list(filter, tour).trace().count("tour:n"), 16U);
}

TEST_F(ReleasedCalls, AreAllThatAFlightRecorderNeedsInANewDirectoryOrAUsedOne) {
  const Args tour = build_tour(installed(""), static_runtime(installed("")));
  const ProcessOptions here = {.env = {"SHMTRACE_ENABLE=*", "SHMTRACE_DIR=" + shm_dir() + "/new"}};
  run_ok(under_strace(tour), here);
  expect_no_further_calls();
  shmtrace_ok({"recover", "-o", scratch("trace")}, here);
  expect_whole_tour(read_trace(scratch("trace")));
  run_ok(under_strace(tour), here);
  expect_no_further_calls();
}

TEST_F(ReleasedCalls, AreAllThatFunctionsAllocationsAndLocksNeed) {
  const Args tour = build_tour(installed(""), shared_runtime(installed("")), {"-finstrument-functions"});
  const Args all = {"--functions", "--malloc", "--locks"};
  expect_calls_and_resources(record_within_the_list(all, tour).directory);
  expect_calls_and_resources(record_within_the_list(concat(all, {"--hide", "require"}), tour).directory);
}

using Valgrind = TourTest;

TEST_F(Valgrind, FindsNoErrorInATracedProgramAndItsTraceIsWhole) {
  const Args tour = build_tour(installed(""), shared_runtime(installed("")), {"-finstrument-functions"});
  const Recording recording =
      record_ok({"--functions"}, concat({"valgrind", "-q", "--error-exitcode=9"}, tour),
                {.env = {"TOUR_WITHOUT_FAULT=1"}});
  // valgrind only warns of a system call that it does not know.
  for (const std::string& line : split_lines(recording.err))
    EXPECT_TRUE(line.starts_with("shmtrace: ")) << line;
  expect_whole_tour(recording.trace());
}

using ReleasedControlFile = TourTest;

TEST_F(ReleasedControlFile, KeepsItsSessionAndItsRulesAreObeyed) {
  run_ok({"tar", "-x", "--no-same-owner", "-f", runfile("test/compat/released/inputs.tar.xz"), "-C",
          shm_dir(), "./control"});
  const Value session = shmtrace_json({"status", "kept"}).at(0);
  EXPECT_EQ(session["state"].string(), "started");
  EXPECT_EQ(session["on_full"].string(), "discard");
  EXPECT_EQ(session["subbuf_size"].integer(), 8192);
  EXPECT_EQ(session["num_subbuf"].integer(), 16);

  Process app({build_tour(installed(""), shared_runtime(installed(""))).at(0), "wait"});
  app.write_line();
  app.expect_line("ready");
  app.expect_line("done");
  shmtrace_ok({"snapshot", "-s", "kept", "-o", scratch("trace")});
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_EQ(trace.values("tour:n", "n"), (Numbers{10, 12, 14, 16, 18}));
  EXPECT_EQ(trace.count("tour:span"), 0U);
  EXPECT_EQ(trace.count("tour:state"), 1U);
}

}  // namespace
}  // namespace shmtrace::test
