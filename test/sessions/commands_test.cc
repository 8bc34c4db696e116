// Rules, the `default` session, the environment, and the commands' errors.
#include <csignal>

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

using RuleTest = SessionFixture;

TEST_F(RuleTest, ListShowsEachProcessesMarkersBeforeTheyFire) {
  const Puppet first;
  const Puppet second;
  shmtrace_ok({"enable", "io:read", "--pid", second.pid_text()});
  const std::vector<Value> rows = rows_with(shmtrace_json({"list"}), "name", "io:read");
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0]["pid"].integer(), first.pid());
  EXPECT_FALSE(rows[0]["enabled"].boolean());
  EXPECT_EQ(rows[1]["pid"].integer(), second.pid());
  EXPECT_TRUE(rows[1]["enabled"].boolean());
  EXPECT_EQ(rows[1]["sessions"].text(), R"(["default"])");
  EXPECT_EQ(rows[1]["fields"].text(), R"(["n", "path", "ratio"])");
  EXPECT_TRUE(contains(shmtrace_ok({"list"}).out, "on (default)  n, path, ratio"));
  EXPECT_FALSE(contains(shmtrace_ok({"list", "--pid", first.pid_text()}).out, "on (default)"));
}

TEST_F(RuleTest, EachChangeIsInForceOnReturnAndTheLaterRuleWins) {
  Puppet app;
  begin("s", {"net:rx"});
  app.order("emit 0");
  const std::vector<Args> changes = {{"enable", "*"},  {"disable", "net:*"},       {"enable", "net:t?"},
                                     {"disable", "*"}, {"enable", "db:*", "*:rx"}, {"disable", "db:query"}};
  int n = 0;
  for (const Args& change : changes) {
    shmtrace_ok(concat(change, {"-s", "s"}));
    app.order("emit " + std::to_string(++n));
  }
  const Trace trace = end("s");
  EXPECT_EQ(trace.values("net:rx", "n"), (Numbers{0, 1, 5, 6}));
  EXPECT_EQ(trace.values("net:tx", "n"), (Numbers{1, 3}));
  EXPECT_EQ(trace.values("db:query", "n"), (Numbers{1, 2, 3, 5}));
}

TEST_F(RuleTest, RulesHoldForFutureProcessesAndAPidRuleForOneOnly) {
  const Puppet chosen;
  shmtrace_ok({"enable", "net:*"});
  shmtrace_ok({"disable", "net:tx", "--pid", chosen.pid_text()});
  shmtrace_ok({"enable", "db:*", "--pid", chosen.pid_text()});
  const Puppet later;
  EXPECT_EQ(enabled(chosen.pid()), (Args{"db:query", "net:rx"}));
  EXPECT_EQ(enabled(later.pid()), (Args{"net:rx", "net:tx"}));
  shmtrace_ok({"enable", "*:tx"});
  EXPECT_EQ(enabled(chosen.pid()), (Args{"db:query", "net:rx", "net:tx"}));
}

TEST_F(RuleTest, PidRuleSurvivesExecPassesToChildrenAndEndsWithTheProcess) {
  Puppet app;
  Puppet bystander;
  begin("s", {"net:rx", "--pid", app.pid_text()});
  app.order("emit 0");
  bystander.order("spawn -1");
  app.write_line("exec");
  app.expect_line("ready");
  app.order("emit 1");
  const int32_t forked = app.order("fork 2");
  const int32_t spawned = app.order("spawn 3");
  EXPECT_EQ(status("s")["rules"].size(), 1U);
  app.finish();
  EXPECT_EQ(status("s")["rules"].size(), 0U);
  const TraceEvents events = end("s").named("net:rx");
  ASSERT_EQ(values(events, "n"), iota(4));
  EXPECT_EQ(events[1].pid, app.pid());
  EXPECT_EQ(events[2].pid, forked);
  EXPECT_EQ(events[3].pid, spawned);
}

TEST_F(RuleTest, ChildKeepsAPidRuleAfterItsParentHasEnded) {
  Puppet app;
  shmtrace_ok({"enable", "net:rx", "--pid", app.pid_text()});
  const int32_t child = app.order("handover");
  wait_until([&] { return !is_alive(app.pid()); });
  shmtrace_ok({"enable", "db:query"});
  EXPECT_EQ(enabled(child), (Args{"db:query", "net:rx"}));
  app.close_stdin();
  wait_until([&] { return !is_alive(child); });
  EXPECT_EQ(status("default")["rules"].size(), 1U);
}

TEST_F(RuleTest, PatternThatMatchesNothingIsKeptWithAWarningThatNamesTheNearest) {
  EXPECT_TRUE(fails(shmtrace({"enable", "db:query"}), 0, "no program linked with libshmtrace was found"));
  const Puppet app;
  EXPECT_TRUE(fails(shmtrace({"enable", "net:rxx", "--pid", app.pid_text()}), 0,
                    "no marker matches 'net:rxx' in process " + app.pid_text() + "; did you mean 'net:rx'?"));
  EXPECT_TRUE(fails(shmtrace({"disable", "db:qeury"}), 0, "did you mean 'db:query'?"));
  EXPECT_EQ(shmtrace_ok({"enable", "net:tx"}).err, "");
  EXPECT_EQ(enabled(app.pid()), (Args{"db:query", "net:tx"}));
  EXPECT_TRUE(fails(record({"-e", "net:rxx"}, "puppet", {"emit 1"}), 0, "did you mean 'net:rx'?"));
}

using DefaultSessionTest = SessionFixture;

TEST_F(DefaultSessionTest, EnableAloneIsAFlightRecorderThatALaterCollectorDrains) {
  shmtrace_ok({"enable", "net:rx"});
  EXPECT_EQ(status("default")["state"].string(), "started");
  EXPECT_EQ(status("default")["on_full"].string(), "overwrite");
  run_program("puppet", {"emit 0"});
  Puppet app;
  app.order("emit 1");
  Process collector = start_collector(scratch("t"));
  app.order("emit 2");
  EXPECT_TRUE(fails(collector.stop(SIGINT), 0, "0 lost"));
  EXPECT_EQ(read_trace(scratch("t")).values("net:rx", "n"), iota(3));
}

TEST_F(DefaultSessionTest, CollectorMayComeFirstAndDrainsOnSigtermOrDestroy) {
  Puppet app;
  for (const std::string ending : {"signal", "destroy"}) {
    Process collector = start_collector(scratch(ending));
    EXPECT_EQ(status("default")["on_full"].string(), "overwrite");
    shmtrace_ok({"enable", "flood:*"});
    app.order("count 100");
    if (ending == "signal") collector.signal(SIGTERM);
    if (ending == "destroy") shmtrace_ok({"destroy"});
    EXPECT_EQ(collector.wait().status, 0);
    EXPECT_EQ(read_trace(scratch(ending)).values("flood:count", "n"), iota(100));
    if (ending == "signal") shmtrace_ok({"destroy"});
    EXPECT_EQ(enabled(app.pid()), Args{});
  }
}

TEST_F(DefaultSessionTest, FlushAndStopLeaveEveryEarlierEventInTheDirectory) {
  Puppet app;
  Process collector = start_collector(scratch("t"));
  shmtrace_ok({"enable", "net:rx"});
  const auto kept_after = [&](const char* command, int n) {
    app.order("emit " + std::to_string(n));
    shmtrace_ok({command});
    collector.suspend();
    Numbers kept = read_trace(scratch("t")).values("net:rx", "n");
    collector.signal(SIGCONT);
    return kept;
  };
  EXPECT_EQ(kept_after("flush", 0), iota(1));
  EXPECT_EQ(kept_after("stop", 1), iota(2));
  EXPECT_TRUE(fails(shmtrace({"enable", "net:tx"}), 0, "run 'shmtrace start'"));
  EXPECT_EQ(kept_after("start", -1), iota(2));
  EXPECT_EQ(kept_after("stop", 2), iota(3));
}

using EnvironmentTest = SessionFixture;

TEST_F(EnvironmentTest, ShmtraceOffOpensNothing) {
  EXPECT_EQ(
      run_program("puppet", {"emit 1", "fork 2"}, {.env = {"SHMTRACE_OFF=1", "SHMTRACE_ENABLE=*"}}).status,
      0);
  EXPECT_EQ(list_directory(shm_dir()), Args{});
  EXPECT_EQ(record_trace({}, "puppet", {"emit 1"}, {.env = {"SHMTRACE_OFF=1"}}).names(), Args{});
  EXPECT_EQ(record_trace({}, "puppet", {"emit 1"}, {.env = {"SHMTRACE_OFF=0"}}).count("net:rx"), 1U);
}

TEST_F(EnvironmentTest, ShmtraceDirKeepsTwoWorldsApart) {
  const ProcessOptions elsewhere = {.env = {"SHMTRACE_DIR=relative"}, .directory = scratch()};
  const Puppet app(elsewhere);
  EXPECT_TRUE(fails(shmtrace({"list"}), 0, "no running process has markers in " + shm_dir()));
  EXPECT_TRUE(
      contains(shmtrace_ok({"list"}, {.env = {"SHMTRACE_DIR=" + scratch("relative")}}).out, "net:rx"));
}

TEST_F(EnvironmentTest, ShmtraceEnableRecordsWithNoToolRun) {
  run_program("puppet", {"emit 1", "fork 2"}, {.env = {"SHMTRACE_ENABLE=net:r? , db:*,"}});
  run_program("puppet", {"emit 3"});
  const Process collector = start_collector(scratch("default"));
  EXPECT_EQ(end("default").names(), (Args{"net:rx", "db:query", "net:rx", "db:query"}));
}

TEST_F(EnvironmentTest, ShmtraceEnableBeatsEarlierRulesAndYieldsToLaterOnes) {
  shmtrace_ok({"disable", "net:*"});
  const Puppet app({.env = {"SHMTRACE_ENABLE=net:*"}});
  EXPECT_EQ(enabled(app.pid()), (Args{"net:rx", "net:tx"}));
  shmtrace_ok({"disable", "net:rx"});
  shmtrace_ok({"enable", "db:*"});
  EXPECT_EQ(enabled(app.pid()), (Args{"db:query", "net:tx"}));
  shmtrace_ok({"stop"});
  EXPECT_EQ(enabled(app.pid()), Args{});
  shmtrace_ok({"start"});
  EXPECT_EQ(enabled(app.pid()), (Args{"db:query", "net:tx"}));
  shmtrace_ok({"destroy"});
  shmtrace_ok({"enable", "io:idle"});
  EXPECT_EQ(enabled(app.pid()), Args{"io:idle"});
}

using CommandTest = SessionFixture;

TEST_F(CommandTest, PrintAgreesWithBabeltraceInTextAndJson) {
  const Recording recording = record({"-e", "io:read"}, "puppet", {"read 3"});
  const TraceEvents events = recording.trace().named("io:read");
  const std::vector<Value> rows = rows_with(shmtrace_json({"print", recording.directory}), "name", "io:read");
  ASSERT_EQ(events.size(), 3U);
  ASSERT_EQ(rows.size(), 3U);
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(rows[i]["time"].unsigned_integer(), events[i].time);
    EXPECT_EQ(rows[i]["pid"].integer(), events[i].pid);
    EXPECT_EQ(rows[i]["tid"].integer(), events[i].tid);
    EXPECT_EQ(rows[i]["kind"].string(), "event");
    EXPECT_EQ(rows[i]["fields"]["path"].string(), events[i].string("path"));
  }
  EXPECT_TRUE(contains(shmtrace_ok({"print", recording.directory}).out, "\"/tmp/a.h\""));
}

TEST_F(CommandTest, RecordLeavesTheStreamsAndTheStatusToItsCommand) {
  write_file(scratch("in"), "hello\n");
  const Result result = shmtrace(
      {"record", "-o", scratch("t"), "--", "sh", "-c", "cat; \"$0\" 'emit 1'; exit 7", program("puppet")},
      {.stdin_file = scratch("in")});
  EXPECT_EQ(result.status, 7);
  EXPECT_EQ(result.out, "hello\n");
  EXPECT_TRUE(contains(result.err, " events, 0 lost, "));
  EXPECT_TRUE(contains(result.err, "shmtrace print " + scratch("t")));
  EXPECT_EQ(read_trace(scratch("t")).names(), (Args{"net:rx", "net:tx", "db:query"}));
}

TEST_F(CommandTest, BadRequestsGetAClearErrorBeforeAnythingRuns) {
  struct Case {
    Args arguments;
    int status;
    const char* message;
  };
  const auto recording = [](const Args& options) {
    return concat(concat({"record"}, options), {"--", "touch", "ran"});
  };
  const Case cases[] = {
      {{"enabel", "x"}, 2, "did you mean 'enable'?"},
      {{"enable"}, 2, "GLOB is required"},
      {{"enable", ""}, 2, "a pattern is"},
      {{"enable", "x", "--pid", "abc"}, 2, "--pid"},
      {{"enable", "x", "--pid", "2147483647"}, 1, "there is no process 2147483647"},
      {{"enable", "x", "--sample", "0"}, 2, "--sample"},
      {{"enable", "x", "--filter", "n = 1"}, 2, "column 3"},
      {{"enable", "x", "-s", "nope"}, 1, "there is no session 'nope'"},
      {{"list", "--user", "no-such-user"}, 2, "there is no user"},
      {{"list", "--user", "4294967296"}, 2, "there is no user"},
      {{"stop"}, 1, "there is no session 'default'"},
      {{"create", "a/b"}, 2, "a session's name is"},
      {{"create", "s", "-o", ""}, 2, "name is empty"},
      {{"create", "s", "-o", "/proc/trace"}, 1, "/proc/trace"},
      {{"create", "s", "--rotate-size", "1M"}, 2, "needs an output directory"},
      {{"create", "s", "--subbuf-size", "256M", "--num-subbuf", "5"}, 2, "at most 1 GiB"},
      {{"print", "nowhere"}, 1, "nowhere"},
      {{"record"}, 2, "command to record is missing"},
      {{"record", "--", "no-such-command"}, 1, "command not found"},
      {recording({"--ouptut", "t"}), 2, "did you mean '--output'?"},
      {recording({"--on-full", "drop"}), 2, "not one of discard, overwrite, wait"},
      {recording({"--subbuf-size", "1"}), 2, "from 4 KiB to 256 MiB"},
      {recording({"--duration", "soon"}), 2, "--duration"},
      {recording({"--filter", "n >"}), 2, "column 4"},
      {recording({"-o", "/proc/trace"}), 1, "/proc/trace"},
  };
  for (const Case& bad : cases) {
    SCOPED_TRACE(::testing::PrintToString(bad.arguments));
    EXPECT_TRUE(fails(shmtrace(bad.arguments, {.directory = scratch()}), bad.status, bad.message));
    EXPECT_EQ(list_directory(scratch()), Args{});
  }
  const std::string collector = installed("bin/shmtrace-collector");
  EXPECT_TRUE(fails(run({collector}), 2, "--output is required"));
  EXPECT_TRUE(fails(run({collector, "-o", "/proc/trace"}), 1, "/proc/trace"));
  EXPECT_TRUE(fails(run({collector, "-o", scratch("t"), "-s", "nope"}), 1, "there is no session 'nope'"));
  EXPECT_TRUE(shmtrace_json({"status"}).empty());
}

TEST_F(CommandTest, ExistingTraceIsReplacedOnlyWithForce) {
  const std::string directory = record({}, "puppet", {"emit 1"}).directory;
  EXPECT_TRUE(fails(shmtrace({"record", "-o", directory, "--", "echo", "ran"}), 1, directory));
  EXPECT_TRUE(fails(shmtrace({"create", "s", "-o", directory}), 1, directory));
  EXPECT_TRUE(fails(run({installed("bin/shmtrace-collector"), "-o", directory}), 1, directory));
  EXPECT_EQ(read_trace(directory).values("net:rx", "n"), Numbers{1});
  shmtrace_ok({"create", "s", "-o", directory, "--force"});
  shmtrace_ok({"destroy", "s"});
  EXPECT_EQ(read_trace(directory).names(), Args{});
}

TEST_F(CommandTest, RingSettingsAreTakenAsPeopleTypeThem) {
  for (const char* size : {"2M", "2MiB", "2mb", "1.5M"}) {
    shmtrace_ok({"create", size, "--subbuf-size", size, "--num-subbuf", "3", "--on-full", "wait"});
    const Value session = status(size);
    EXPECT_EQ(session["subbuf_size"].integer(), 2 << 20);
    EXPECT_EQ(session["num_subbuf"].integer(), 3);
    EXPECT_EQ(session["on_full"].string(), "wait");
  }
}

}  // namespace
}  // namespace shmtrace::test
