// Programs that are hard to trace: they confine themselves, emit at awkward moments, or come in crowds.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "test/process/checks.h"

namespace shmtrace::test {
namespace {

constexpr size_t kEventsWhenConfined = 2000;

class HazardTest : public TracingTest {
 protected:
  /// Runs a command after some shell commands.
  static Args after(const std::string& script, const Args& command) {
    return concat({"sh", "-c", script + R"( && exec "$@")", "sh"}, command);
  }

  /// Runs a command with a tmpfs of its own on SHMTRACE_DIR.
  static Args on_tmpfs(const std::string& options, const Args& command) {
    return concat({"unshare", "--map-root-user", "--mount"},
                  after("mount -t tmpfs -o mode=700," + options + R"( none "$SHMTRACE_DIR")", command));
  }
  static bool can_mount() { return run(on_tmpfs("size=1m", {"true"})).status == 0; }

  static void expect_as_untraced(const Args& command, const Args& env = {}) {
    const Result untraced = run(command, {.env = concat(env, {"SHMTRACE_OFF=1", "THEN_FORK=1"})});
    const Result traced = run(command, {.env = concat(env, {"SHMTRACE_ENABLE=*", "THEN_FORK=1"})});
    EXPECT_EQ(untraced.out, "done\n") << untraced;
    EXPECT_EQ(traced.status, untraced.status);
    EXPECT_EQ(traced.out, untraced.out);
    EXPECT_EQ(traced.err, untraced.err);
  }

  static Args ordinary_program() { return {program("confined"), "nothing"}; }

  /// Checks the events of handlers.c against the counts that it prints.
  static Trace expect_all_whole(const Recording& recording) {
    EXPECT_EQ(recording.status, 0) << recording;
    Trace trace = recording.trace();
    const Args counts = split_lines(recording.out);
    for (const size_t i : {0, 1}) {
      const TraceEvents events = trace.named(i == 0 ? "signal:flow" : "signal:handler");
      EXPECT_EQ(sorted(values(events, "n")), iota(std::stoul(counts.at(i))));
      const auto torn = [](const TraceEvent& event) {
        return event.integer("inverse") != ~event.integer("n");
      };
      EXPECT_EQ(std::count_if(events.begin(), events.end(), torn), 0);
    }
    EXPECT_EQ(trace.lost, 0U);
    return trace;
  }
};

class ConfinementTest : public HazardTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(ConfinementTest, CallWorksAsUntracedAndEventsOnBothSidesAreKept) {
  const Args args = {GetParam(), scratch()};
  if (run_program("confined", args, {.env = {"SHMTRACE_OFF=1"}}).out != "done\n") {
    GTEST_SKIP() << "this user may not call " << GetParam();
  }
  const Recording recording = record({}, "confined", args);
  EXPECT_EQ(recording.out, "done\n") << recording;
  const Trace trace = recording.trace();
  EXPECT_EQ(trace.count("confined:before"), 1U);
  EXPECT_EQ(trace.values("confined:after", "n"), iota(kEventsWhenConfined));
  EXPECT_TRUE(have_true_ids(trace.named("confined:*")));
}

INSTANTIATE_TEST_SUITE_P(Call, ConfinementTest, ::testing::Values("unshare", "chroot", "setuid", "mlockall"),
                         [](const auto& call) { return call.param; });

TEST_F(HazardTest, WorkersThatDropToAnotherUserAreStillTraced) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can change user";
  const Trace trace = record_trace({}, "confined", {"workers"});
  EXPECT_EQ(trace.count("confined:after"), 3 * kEventsWhenConfined);
  EXPECT_TRUE(have_true_ids(trace.named("confined:*")));
}

TEST_F(HazardTest, ChildForkedAfterChrootOrSetuidRunsUntracedAndRecordSaysSo) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can change its root or user";
  for (const char* way : {"chroot", "setuid"}) {
    const Recording recording = record({}, "confined", {way, scratch()}, {.env = {"THEN_FORK=1"}});
    EXPECT_EQ(recording.out, "done\n") << recording;
    EXPECT_EQ(recording.trace().count("confined:after"), kEventsWhenConfined);
    EXPECT_TRUE(contains(recording.err, "1 process ran untraced"));
  }
  shmtrace_ok({"enable", "*"});
  EXPECT_EQ(shmtrace_json({"status"}).at(0)["processes_untraced"].integer(), 2);
}

TEST_F(HazardTest, MlockallDoesNotFillTheSegment) {
  Process app = start("confined", {"mlockall"}, {.env = {"SHMTRACE_ENABLE=*"}});
  if (app.read_line() != "done") GTEST_SKIP() << "this user may not lock that much address space";
  EXPECT_LT(std::stoi(run_ok({"du", "-sk", shm_dir()}).out), 4096);
}

TEST_F(HazardTest, ProgramThatClosesEveryDescriptorKeepsItsFilesEventsAndLife) {
  shmtrace_ok({"enable", "*"});
  Process app = start("confined", {"sweep", scratch()});
  wait_until([&] { return exists(scratch("done")) || !app.running(); }, "the program's events");
  shmtrace_ok({"clean"});
  EXPECT_FALSE(shmtrace_json({"list", "--pid", app.pid_text()}).empty());
  Process collector = start_collector(scratch("trace"));
  ASSERT_EQ(collector.stop(SIGINT).status, 0);
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_EQ(trace.values("confined:after", "n"), iota(kEventsWhenConfined));
  EXPECT_EQ(trace.count("shmtrace:process_end"), 0U);
  for (int fd = 0; fd < 8; ++fd) EXPECT_EQ(read_file(scratch(std::to_string(fd))), "mine");
}

TEST_F(HazardTest, UnusableDirectoryLeavesTheProgramAsUntraced) {
  write_file(scratch("file"), "");
  run_ok({"mkdir", "-m", "777", scratch("open")});
  run_ok({"mkdir", "-m", "500", scratch("unwritable")});
  for (const std::string& directory : {scratch("no/such"), scratch("file"), scratch("open"),
                                       scratch("unwritable"), "/" + std::string(5000, 'x')}) {
    SCOPED_TRACE(directory);
    expect_as_untraced(ordinary_program(), {"SHMTRACE_DIR=" + directory});
  }
  EXPECT_EQ(list_directory(scratch("open")), Args{});
}

TEST_F(HazardTest, ForeignDirectoryLeavesTheProgramAsUntraced) {
  if (chown(shm_dir().c_str(), kNobody, kNobody) != 0) GTEST_SKIP() << "only root can give a directory away";
  expect_as_untraced(ordinary_program());
  EXPECT_EQ(list_directory(shm_dir()), Args{});
}

TEST_F(HazardTest, ReadOnlyOrTinyFileSystemLeavesTheProgramAsUntraced) {
  if (!can_mount()) GTEST_SKIP() << "this user may not make a mount namespace";
  expect_as_untraced(on_tmpfs("ro", ordinary_program()));
  for (int kibibytes = 4; kibibytes <= 80; kibibytes += 4) {
    SCOPED_TRACE(kibibytes);
    expect_as_untraced(on_tmpfs("size=" + std::to_string(kibibytes) + "k", ordinary_program()));
  }
}

TEST_F(HazardTest, TightLimitsLeaveTheProgramAsUntraced) {
  for (const bool directory_is_new : {true, false}) {
    for (const char* limit : {"-f 0", "-f 1", "-f 2047", "-f 2048", "-f 8192", "-v 8000", "-v 16000",
                              "-v 33000", "-v 100000", "-n 4", "-n 5", "-n 6", "-n 7"}) {
      SCOPED_TRACE(limit);
      const TempDir fresh("/dev/shm");
      const Args env = {"SHMTRACE_DIR=" + fresh.path()};
      if (!directory_is_new) shmtrace_ok({"enable", "*"}, {.env = env});
      expect_as_untraced(after(std::string("ulimit ") + limit, ordinary_program()), env);
    }
  }
}

TEST_F(HazardTest, ProgramIsStillTracedUnderTheLeastLimitsThatTheManualGives) {
  const Args limited =
      concat({"prlimit", "--fsize=1048576", "--as=33554432", "--nofile=7"}, ordinary_program());
  EXPECT_EQ(record_ok({}, limited).trace().values("confined:after", "n"), iota(kEventsWhenConfined));
}

TEST_F(HazardTest, ProgramUnderValgrindIsTracedWithNoReport) {
  const Recording recording =
      record_ok({}, {"valgrind", "-q", "--log-file=" + scratch("log"), program("tree"), "family", "fork"});
  EXPECT_EQ(read_file(scratch("log")), "");
  EXPECT_EQ(recording.trace().values("tree:step", "n"), iota(5));
}

TEST_F(HazardTest, EventsBeforeAndAfterMainAreKeptInAnyLinkOrder) {
  const std::string source = "test/process/lifetime.c";
  const std::string object = scratch("program.o");
  const std::string part = scratch("library.o");
  const std::string library = scratch("library.so");
  const std::string shared = installed("lib/libshmtrace.so");
  const std::string archive = installed("lib/libshmtrace.a");
  compile({"-c", source, "-o", object});
  compile({"-c", "-fPIC", "-DLIBRARY", source, "-o", part});
  // It does not name the runtime, so the loader may start it first and end it last.
  compile({"-shared", part, "-o", library});
  const std::multiset<std::string> moments = {"first constructor", "constructor",    "main", "atexit",
                                              "destructor",        "last destructor"};
  for (const Args& inputs :
       {Args{object, library, shared}, Args{object, shared, library}, Args{object, library, archive},
        Args{"-Wl,--whole-archive", archive, "-Wl,--no-whole-archive", part, object},
        Args{"-static", object, part, archive}}) {
    SCOPED_TRACE(::testing::PrintToString(inputs));
    compile(concat(inputs, {"-Wl,-rpath," + installed("lib"), "-o", scratch("program")}));
    const Trace trace = record_ok({}, {scratch("program")}).trace();
    for (const char* owner : {"life:program", "life:library"}) {
      const Args seen = trace.strings(owner, "when");
      EXPECT_EQ(std::multiset(seen.begin(), seen.end()), moments) << owner;
    }
    EXPECT_EQ(trace.values("life:key", "n"), (Numbers{0, 1, 2, 3, 1, 2, 3}));
    EXPECT_TRUE(have_true_ids(trace.named("life:key")));
    EXPECT_EQ(trace.events.back().name, "shmtrace:process_end");
  }
}

TEST_F(HazardTest, TenKilohertzHandlerLosesAndTearsNothingEvenInAThreadsFirstEvent) {
  EXPECT_GE(expect_all_whole(record({}, "handlers", {"timer"})).count("signal:handler"), 1000U);
}

TEST_F(HazardTest, HandlerInsideAnEventKeepsBothOnAnyStack) {
  const Trace trace = expect_all_whole(record({}, "handlers", {"return"}));
  EXPECT_EQ(trace.count("signal:handler"), 60U);
  EXPECT_EQ(trace.count("signal:trapped"), 60U);
  for (const TraceEvent& event : trace.named("signal:trapped")) {
    EXPECT_EQ(event.field("bytes").integers(), iota(4, 1));
  }
}

TEST_F(HazardTest, JumpingOutOfAnEventFromAnyStackDoesNotEndTheThreadsTracing) {
  const Trace trace = expect_all_whole(record({}, "handlers", {"jump"}));
  EXPECT_EQ(trace.count("signal:handler"), 60U);
  EXPECT_EQ(trace.count("signal:trapped"), 0U);
}

TEST_F(HazardTest, ChildForkedInsideAnEventRunsOnUntracedAndRepeatsNothing) {
  const Recording recording = record({}, "handlers", {"fork"});
  ASSERT_EQ(recording.status, 0) << recording;
  EXPECT_EQ(recording.trace().names(), (Args{"signal:flow", "signal:trapped", "signal:flow"}));
  EXPECT_TRUE(contains(recording.err, "1 process ran untraced"));
}

TEST_F(HazardTest, ChildForkedByAHandlerAtAnyInstructionSurvives) {
  const Result result = run_program("handlers", {"fork_anywhere"}, {.env = {"SHMTRACE_ENABLE=*"}});
  EXPECT_EQ(result.status, 0) << result;
}

TEST_F(HazardTest, MoreIdleThreadsThanSubBuffersDoNotStarveABusyOne) {
  const Trace trace =
      record_trace({"--subbuf-size", "4K", "--num-subbuf", "2"}, "crowd", {"live", "50", "20000"});
  EXPECT_EQ(trace.values("crowd:busy", "n"), iota(20'000));
  EXPECT_EQ(sorted(trace.values("crowd:goodbye", "n")), iota(50));
  EXPECT_EQ(trace.lost, 0U);
}

class CrowdTest : public HazardTest {
 protected:
  void SetUp() override {
    if (!can_mount()) GTEST_SKIP() << "this user may not make a mount namespace";
    getrlimit(RLIMIT_NOFILE, &files_before_);
    const rlimit files = {std::min<rlim_t>(1024, files_before_.rlim_cur), files_before_.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &files), 0);
  }
  void TearDown() override {
    if (!IsSkipped()) setrlimit(RLIMIT_NOFILE, &files_before_);
  }

  /// Both the recorder and babeltrace2 run under `ulimit -n 1024`.
  Trace expect_everyone(const std::string& kind, size_t count) {
    const Result result =
        run_ok(on_tmpfs("size=64m", {installed("bin/shmtrace"), "record", "-o", scratch("trace"), "--",
                                     program("crowd"), kind, std::to_string(count)}));
    EXPECT_FALSE(contains(result.err, "warning"));
    Trace trace = read_trace(scratch("trace"));
    EXPECT_EQ(trace.lost, 0U);
    EXPECT_EQ(sorted(trace.values("crowd:hello", "n")), iota(count));
    EXPECT_EQ(sorted(trace.values("crowd:goodbye", "n")), iota(count));
    EXPECT_TRUE(have_true_ids(trace.named("crowd:*")));
    return trace;
  }

 private:
  rlimit files_before_{};
};

TEST_F(CrowdTest, TwoThousandLiveThreadsFitIn64Mebibytes) { expect_everyone("live", 2000); }

TEST_F(CrowdTest, TenThousandShortThreadsFitIn64Mebibytes) { expect_everyone("threads", 10'000); }

TEST_F(CrowdTest, TenThousandShortProcessesFitIn64Mebibytes) {
  const Trace trace = expect_everyone("processes", 10'000);
  for (const char* note : {"shmtrace:process_start", "shmtrace:statedump_end", "shmtrace:process_end"}) {
    EXPECT_EQ(trace.count(note), 10'001U) << note;
  }
}

}  // namespace
}  // namespace shmtrace::test
