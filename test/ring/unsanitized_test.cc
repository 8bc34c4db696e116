// What tracing does to a program as a whole: its end, its footprint, and how it is built.

#include <csignal>

#include "test/ring/ring_checks.h"

namespace shmtrace::test {
namespace {

struct Ending {
  const char* how;
  int status;
};
constexpr Ending kEndings[] = {
    {"return", 0}, {"_exit", 0}, {"abort", 128 + SIGABRT}, {"exec", 0}, {"kill", 128 + SIGKILL}};

TEST_F(RingTest, FiveHundredProgramsThatEndAtOnceLoseNothing) {
  start_session({"-o", scratch("trace")});
  std::vector<pid_t> pids;
  for (int run = 0; run < 500; ++run) {
    const Ending& ending = kEndings[run % std::size(kEndings)];
    const Result result = run_program("scenarios", {"end", ending.how, std::to_string(run)});
    ASSERT_EQ(result.status, ending.status) << result;
    pids.push_back(result.pid);
  }
  shmtrace_ok({"stop", "s"});
  const Trace trace = read_trace(scratch("trace"));
  ASSERT_EQ(trace.values("ring:n", "n"), iota(1500));
  for (const TraceEvent& event : trace.named("ring:n")) EXPECT_EQ(event.pid, pids[event.integer("n") / 3]);
  EXPECT_EQ(trace.lost, 0U);
}

TEST_F(RingTest, RecordKeepsEveryEventHoweverTheProgramEnds) {
  for (const Ending& ending : kEndings) {
    const Recording recording = record({}, "scenarios", {"end", ending.how, "0"});
    EXPECT_EQ(recording.status, ending.status) << recording;
    EXPECT_EQ(recording.trace().values("ring:n", "n"), iota(3)) << ending.how;
  }
}

TEST_F(RingTest, ProgramEndsWithoutWaitingEvenForAStoppedCollector) {
  if (run({"strace", "-o", "/dev/null", "true"}).status != 0) GTEST_SKIP() << "ptrace is not allowed here";
  start_session({"--on-full", "wait"});
  Process collector = start_collector(scratch("trace"), {"-s", "s"});
  collector.suspend();
  int number = 0;
  for (const Ending& ending : kEndings) {
    const Result result = run({"strace", program("scenarios"), "end", ending.how, std::to_string(number++)});
    EXPECT_EQ(result.status, ending.status) << result;
    EXPECT_TRUE(contains(result.err, "MADV_POPULATE_WRITE")) << "strace sees the runtime";
    for (const char* wait : {"FUTEX_WAIT", "nanosleep(", "poll(", "sched_yield(", "SETLKW", "sync("})
      EXPECT_FALSE(contains(result.err, wait));
  }
  collector.signal(SIGCONT);
  shmtrace_ok({"destroy", "s"});
  EXPECT_EQ(read_trace(scratch("trace")).values("ring:n", "n"), iota(3 * std::size(kEndings)));
}

TEST_F(RingTest, TracedProgramHasNoExtraThreadDescriptorOrHandlerAndKeepsErrno) {
  for (const char* mode : {"wait", "discard", "overwrite"}) {
    const Recording recording = record({"--subbuf-size", "4K", "--num-subbuf", "1", "--on-full", mode},
                                       "scenarios", {"footprint", "10000"});
    EXPECT_EQ(recording.out, "1 thread, 3 descriptors, 0 signals touched, 0 changes of errno\n") << mode;
    const Trace trace = recording.trace();
    EXPECT_EQ(trace.count("ring:*") + trace.lost, 30000U) << mode;
  }
}

TEST_F(RingTest, ErrnoIsKeptFromAClockThatChangesIt) {
  const Recording recording = record_ok(
      {}, {"env", "LD_PRELOAD=" + program("untidy_clock.so"), program("scenarios"), "footprint", "1000"});
  EXPECT_TRUE(contains(recording.out, " 0 changes of errno"));
  // The loader only warns of a preload that it cannot take.
  EXPECT_TRUE(contains(::testing::PrintToString(recording.trace().strings("shmtrace:module", "path")),
                       "untidy_clock.so"));
}

TEST_F(RingTest, InstalledTreeBuildsAndTracesAProgramFromAnotherPlace) {
  const std::string prefix = scratch("moved");
  run_ok({"cp", "-RL", runfile("prefix"), prefix});
  const ProcessOptions options = {.env = {"PKG_CONFIG_PATH=" + prefix + "/lib/pkgconfig", "LD_LIBRARY_PATH"},
                                  .directory = scratch()};
  write_file(scratch("app.c"),
             "#include <shmtrace/shmtrace.h>\n"
             "int main(void) { for (int n = 0; n < 3; ++n) SHMTRACE_EVENT(\"app:n\", n); }\n");
  run_ok({"sh", "-c", "cc app.c -o shared $(pkg-config --cflags --libs shmtrace)"}, options);
  run_ok({"sh", "-c", "cc app.c -o static -static $(pkg-config --static --cflags --libs shmtrace)"}, options);
  EXPECT_TRUE(contains(run_ok({"ldd", "./shared"}, options).out, "=> " + prefix + "/lib/"));

  const std::string tool = prefix + "/bin/shmtrace";
  run_ok({tool, "create", "s", "-o", "trace"}, options);
  const std::string collector = shmtrace_json({"status", "s"}).at(0)["collector_pid"].text();
  EXPECT_EQ(run_ok({"readlink", "/proc/" + collector + "/exe"}).out, prefix + "/bin/shmtrace-collector\n");
  for (const std::string app : {"shared", "static"}) {
    run_ok({tool, "record", "-o", app + "-trace", "--", "./" + app}, options);
    EXPECT_EQ(read_trace(scratch(app + "-trace")).values("app:n", "n"), iota(3)) << app;
  }
}

}  // namespace
}  // namespace shmtrace::test
