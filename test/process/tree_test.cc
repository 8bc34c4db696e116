// Process trees: every way to make a process, and what `record` does about them.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <set>

#include "test/process/checks.h"

namespace shmtrace::test {
namespace {

constexpr char kWaiting[] = "waiting for the processes that it left running";

/// The parameter says how the program is linked.
class LinkedTreeTest : public TracingTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() != "fully_static") {
      path_ = program(GetParam() == "shared" ? "tree" : "tree_static");
      return;
    }
    if (kSanitized) GTEST_SKIP() << "AddressSanitizer cannot link statically";
    static const TempDir built;
    path_ = built.path("tree");
    if (!exists(path_))
      compile({"-static", "-o", path_, "test/process/tree.c", installed("lib/libshmtrace.a")});
  }

  Process start_recording(const Args& args) {
    output_ = scratch("trace-" + args.back());
    return start_shmtrace(concat({"record", "-o", output_, "--", path_}, args),
                          {.env = {"PATH=" + path_.substr(0, path_.rfind('/'))}});
  }

  Trace finish(Process recorder) {
    result_ = recorder.finish();
    EXPECT_EQ(result_.status, 0) << result_;
    return read_trace(output_);
  }

  std::string path_;
  std::string output_;
  Result result_;
};

TEST_P(LinkedTreeTest, EachKindOfForkGivesAChildWithItsOwnIdsStartAndEnd) {
  for (const char* way : {"fork", "_Fork", "raw"}) {
    SCOPED_TRACE(way);
    const Trace trace = finish(start_recording({"family", way}));
    const TraceEvents steps = trace.named("tree:step");
    ASSERT_EQ(values(steps, "n"), iota(5));
    EXPECT_TRUE(have_true_ids(steps));
    const TraceEvents starts = trace.named("shmtrace:process_start");
    EXPECT_EQ(values(starts, "ppid"), (Numbers{result_.pid, steps[0].pid, steps[1].pid}));
    EXPECT_EQ(values(starts, "forked"), (Numbers{0, 1, 1}));
    EXPECT_EQ(trace.strings("shmtrace:process_start", "cmdline"), Args(3, path_ + " family " + way));
    for (int generation = 0; generation < 3; ++generation) {
      const TraceEvents all = of_process(trace.events, steps[generation].pid);
      EXPECT_EQ(all.front().name, "shmtrace:process_start");
      EXPECT_EQ(all.back().name, "shmtrace:process_end");
    }
    EXPECT_EQ(trace.count("shmtrace:process_end"), 3U);
    EXPECT_EQ(trace.count("shmtrace:statedump_end"), 3U);
    EXPECT_EQ(trace.lost, 0U);
  }
}

TEST_P(LinkedTreeTest, SpawnedProgramIsAChildOfItsSpawner) {
  for (const char* way : {"vfork", "posix_spawn"}) {
    SCOPED_TRACE(way);
    const Trace trace = finish(start_recording({"spawn", way}));
    const TraceEvents steps = trace.named("tree:step");
    ASSERT_EQ(values(steps, "n"), iota(3));
    EXPECT_TRUE(have_true_ids(steps));
    EXPECT_EQ(trace.values("shmtrace:process_start", "ppid"), (Numbers{result_.pid, steps[0].pid}));
    EXPECT_EQ(trace.count("shmtrace:process_exec"), 0U);
    EXPECT_EQ(trace.count("shmtrace:process_end"), 2U);
  }
}

TEST_P(LinkedTreeTest, EachExecFunctionWorksAsLibcsAndStartsANewImage) {
  const std::set<std::string> take_environment = {"execle", "execve", "execvpe", "execveat", "fexecve"};
  for (const char* way :
       {"execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe", "execveat", "fexecve"}) {
    SCOPED_TRACE(way);
    const Trace trace = finish(start_recording({"exec", way}));
    EXPECT_EQ(result_.out, take_environment.contains(way) ? "given\n" : "");
    const TraceEvents steps = trace.named("tree:step");
    ASSERT_EQ(values(steps, "n"), iota(2));
    EXPECT_TRUE(have_true_ids(steps));
    EXPECT_NE(steps[0].image, steps[1].image);
    Args story;
    for (const TraceEvent& event : trace.named("shmtrace:process_*")) story.push_back(event.name);
    ASSERT_EQ(story, (Args{"shmtrace:process_start", "shmtrace:process_exec", "shmtrace:process_start",
                           "shmtrace:process_end"}));
    EXPECT_EQ(trace.strings("shmtrace:process_start", "cmdline")[1], R"('new name' leaf 'it'\''s')");
    EXPECT_EQ(trace.only("shmtrace:process_end").integer("status"), 0);
    EXPECT_EQ(trace.count("shmtrace:statedump_end"), 2U);
  }
}

TEST_P(LinkedTreeTest, VforkChildsEventsAreCountedAsLostAndLeaveTheParentUnharmed) {
  Process recorder = start_recording({"vfork"});
  recorder.expect_line("ready");
  const Value marker = shmtrace_json({"list"}).at(0);
  const std::string inspected = shmtrace_ok({"inspect", marker["pid"].text(), "--last", "1"}).out;
  EXPECT_TRUE(contains(inspected, "tree:outer"));
  EXPECT_FALSE(contains(inspected, "tree:never_ended"));

  const Trace trace = finish(std::move(recorder));
  EXPECT_EQ(trace.names(), (Args{"tree:outer", "tree:step", "tree:step", "tree:outer"}));
  EXPECT_TRUE(have_true_ids(trace.named("tree:step")));
  EXPECT_EQ(trace.lost, 4U);
  EXPECT_TRUE(contains(result_.err, "4 lost (vfork 4)"));
}

TEST_P(LinkedTreeTest, RecordWaitsForADaemonSaysSoAndReapsIt) {
  Process recorder = start_recording({"daemon"});
  const int daemon = std::stoi(recorder.read_line());
  recorder.wait_for_stderr(kWaiting);
  recorder.write_line();
  recorder.expect_line("served");
  const Trace trace = finish(std::move(recorder));
  EXPECT_EQ(trace.only("tree:served").pid, daemon);
  const TraceEvents starts = trace.named("shmtrace:process_start");
  ASSERT_EQ(starts.size(), 2U);
  EXPECT_EQ(starts[1].integer("ppid"), starts[0].pid);
  EXPECT_EQ(values(of_process(trace.named("shmtrace:process_end"), daemon), "status"), Numbers{7});
}

INSTANTIATE_TEST_SUITE_P(Runtime, LinkedTreeTest, ::testing::Values("shared", "static", "fully_static"),
                         [](const auto& linking) { return linking.param; });

/// A pseudo-terminal: its keys signal the foreground job as a user's do.
class Terminal {
 public:
  Terminal() : master_(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) { EXPECT_EQ(unlockpt(master_), 0); }
  ~Terminal() { close(master_); }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  ProcessOptions foreground(const std::string& directory) const {
    return {.directory = directory, .before_exec = [name = std::string(ptsname(master_))] {
              if (setsid() < 0 || open(name.c_str(), O_RDWR) < 0) _exit(126);
            }};
  }
  void press_control(char key) const {
    const char code = static_cast<char>(key & 0x1f);
    EXPECT_EQ(write(master_, &code, 1), 1);
  }

 private:
  int master_;
};

class TreeTest : public TracingTest {
 protected:
  Process start_recording(const Args& options, const Args& args, const ProcessOptions& how = {}) {
    return start_shmtrace(
        concat(concat({"record", "-o", scratch("trace")}, options), concat({"--", program("tree")}, args)),
        how);
  }
  Trace trace() const { return read_trace(scratch("trace")); }

  /// Has a serving `tree` emit one event.
  static void serve(Process& input) {
    input.write_line();
    input.expect_line("served");
  }
};

TEST_F(TreeTest, EndHasTheStatusOrSignalThatRecordExitsWith) {
  struct Ending {
    const char* way;
    int status;
    const char* fields;
  };
  for (const Ending& ending : {Ending{"return", 3, "{status: 3}"}, Ending{"_exit", 4, "{status: 4}"},
                               Ending{"exec", 1, "{status: 1}"}, Ending{"kill", 137, "{signal: 9}"}}) {
    SCOPED_TRACE(ending.way);
    const Recording recording = record({}, "tree", {"end", ending.way});
    EXPECT_EQ(recording.status, ending.status);
    const Trace trace = recording.trace();
    EXPECT_EQ(trace.only("shmtrace:process_end").fields().text(), ending.fields);
    EXPECT_EQ(trace.events.back().name, "shmtrace:process_end");
    EXPECT_FALSE(contains(recording.err, kWaiting));
  }
}

TEST_F(TreeTest, StartNamesTheProgramAndItsTime) {
  const uint64_t before = now_ns();
  const Trace trace = record_trace({}, "tree", {"leaf"});
  const TraceEvent start = trace.only("shmtrace:process_start");
  EXPECT_EQ(start.string("name"), "tree");
  EXPECT_EQ(start.string("executable") + "\n", run_ok({"realpath", program("tree")}).out);
  EXPECT_GT(start.field("start_time").unsigned_integer(), before);
  EXPECT_LT(start.field("start_time").unsigned_integer(), trace.only("tree:step").time);
}

TEST_F(TreeTest, DescendantsOfUntracedProgramsAreRecordedAndStrangersAreNot) {
  Process stranger = start("tree", {"serve"});
  stranger.read_line();
  Process recorder = start_shmtrace({"record", "-o", scratch("trace"), "--", "sh", "-c",
                                     R"(unset SHMTRACE_LINEAGE; "$0" leaf; ("$0" leaf &); echo ready; cat)",
                                     program("tree")});
  recorder.expect_line("ready");
  serve(stranger);
  EXPECT_EQ(recorder.finish().status, 0);
  EXPECT_EQ(trace().names(), (Args{"tree:step", "tree:step"}));
  EXPECT_EQ(trace().count("shmtrace:process_start"), 2U);
}

TEST_F(TreeTest, OrphansAreRecordedEvenIfTheirParentEndsAsTheyStart) {
  const char* script = R"(unset SHMTRACE_LINEAGE; for i in $(seq 100); do ("$0" leaf & exec true); done)";
  EXPECT_EQ(record_ok({}, {"sh", "-c", script, program("tree")}).trace().count("tree:step"), 100U);
}

TEST_F(TreeTest, ThreadsHaveTheirNamesEvenIfSetAfterTheirLastEvent) {
  for (const char* ending : {"return", "exec"}) {
    SCOPED_TRACE(ending);
    const Trace trace = record_trace({}, "tree", {"names", ending});
    Args names;
    for (const TraceEvent& step : trace.named("tree:step")) names.push_back(thread_name(trace, step.tid));
    EXPECT_EQ(names, (Args{"early", "late", "last words"}));
  }
}

TEST_F(TreeTest, TwoHundredForksAmongFourEmittingThreadsKeepEachEventOnce) {
  const Recording recording = record({}, "tree", {"storm"});
  ASSERT_EQ(recording.status, 0) << recording;
  const Trace trace = recording.trace();
  EXPECT_TRUE(have_true_ids(trace.named("storm:*")));
  EXPECT_EQ(trace.values("storm:child", "n"), iota(200));
  EXPECT_EQ(trace.count("storm:thread"), std::stoul(recording.out));
  std::map<int32_t, int64_t> next;
  for (const TraceEvent& event : trace.named("storm:thread"))
    ASSERT_EQ(event.integer("n"), next[event.tid]++);
  EXPECT_EQ(next.size(), 4U);
  EXPECT_EQ(trace.lost, 0U);
}

TEST_F(TreeTest, DaemonCanBeListedEnabledAndRecordedAfterItsParentHasGone) {
  Process parent = start("tree", {"daemon"});
  const std::string pid = parent.read_line();
  ASSERT_EQ(parent.wait().status, 0);
  const auto is_enabled = [&] {
    return rows_with(shmtrace_json({"list", "--pid", pid}), "name", "tree:served").at(0)["enabled"].boolean();
  };
  EXPECT_FALSE(is_enabled());
  shmtrace_ok({"enable", "tree:served", "--pid", pid});
  EXPECT_TRUE(is_enabled());

  Process recorder = start_shmtrace({"record", "-o", scratch("trace"), "--pid", pid});
  recorder.wait_for_stderr("recording process");
  serve(parent);
  parent.close_stdin();
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_EQ(trace().only("tree:served").pid, std::stoi(pid));
}

TEST_F(TreeTest, NoFollowEndsWithTheCommandAndLeavesTheDaemonRunningUntraced) {
  Process recorder = start_recording({"--no-follow"}, {"daemon"});
  const std::string daemon = recorder.read_line();
  const Result result = recorder.wait();
  EXPECT_EQ(result.status, 0);
  EXPECT_FALSE(contains(result.err, kWaiting));
  serve(recorder);
  EXPECT_EQ(trace().count("tree:served"), 0U);
  EXPECT_FALSE(shmtrace_json({"list", "--pid", daemon}).at(0)["enabled"].boolean());
}

TEST_F(TreeTest, DurationEndsTheRecordingButNotTheCommand) {
  Process recorder = start_recording({"--duration", "1ms"}, {"serve"});
  recorder.read_line();
  wait_until([] { return shmtrace_json({"status"}).empty(); }, "the session to end");
  serve(recorder);
  EXPECT_EQ(recorder.finish().status, 0);
  EXPECT_EQ(trace().count("tree:served"), 0U);
}

TEST_F(TreeTest, CommandThatCannotBeExecutedLeavesNoTraceOrSession) {
  write_file(scratch("script"), "#!/no/such/interpreter\n");
  run_ok({"chmod", "+x", scratch("script")});
  const Result result = shmtrace({"record", "--", "./script"}, {.directory = scratch()});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(contains(result.err, "cannot run './script'"));
  EXPECT_EQ(list_directory(scratch()), Args{"script"});
  EXPECT_TRUE(shmtrace_json({"status"}).empty());
}

TEST_F(TreeTest, ControlCWhileWaitingEndsWithAWholeTraceAndSparesTheDaemon) {
  const Terminal terminal;
  Process recorder = start_recording({}, {"daemon"}, terminal.foreground(scratch()));
  const int daemon = std::stoi(recorder.read_line());
  recorder.wait_for_stderr(kWaiting);
  serve(recorder);
  terminal.press_control('C');
  const Result result = recorder.wait();
  EXPECT_EQ(result.status, 0);
  EXPECT_TRUE(contains(result.err, "1 event, 0 lost"));
  EXPECT_EQ(trace().only("tree:served").pid, daemon);
  EXPECT_TRUE(of_process(trace().named("shmtrace:process_end"), daemon).empty());
  EXPECT_TRUE(shmtrace_json({"status"}).empty());
  serve(recorder);
}

TEST_F(TreeTest, KeyOrSignalThatEndsTheCommandLeavesAWholeTrace) {
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM}) {
    SCOPED_TRACE(signal);
    const Terminal terminal;
    Process recorder = start_recording({"--force"}, {"serve"}, terminal.foreground(scratch()));
    recorder.read_line();
    serve(recorder);
    signal == SIGTERM ? recorder.signal(signal) : terminal.press_control(signal == SIGINT ? 'C' : '\\');
    const Result result = recorder.wait();
    EXPECT_EQ(result.signal, 0);
    EXPECT_EQ(result.status, 128 + signal);
    EXPECT_EQ(trace().count("tree:served"), 1U);
    EXPECT_EQ(trace().only("shmtrace:process_end").integer("signal"), signal);
  }
}

TEST_F(TreeTest, CommandThatHandlesControlCGetsItOnceAndIsStillRecorded) {
  const Terminal terminal;
  Process recorder = start_recording({}, {"interrupt"}, terminal.foreground(scratch()));
  recorder.expect_line("ready");
  terminal.press_control('C');
  recorder.expect_line("interrupted");
  // A round of the recorder's, in which it would pass the signal on.
  shmtrace_ok({"flush", "record-" + recorder.pid_text()});
  EXPECT_EQ(recorder.finish().status, 0);
  EXPECT_EQ(trace().values("tree:step", "n"), Numbers{1});
}

}  // namespace
}  // namespace shmtrace::test
