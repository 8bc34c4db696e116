// The flight recorder: inspect, recover, snapshot, trigger and clean.
#include <unistd.h>

#include <algorithm>

#include "test/crash/crash_fixture.h"

namespace shmtrace::test {
namespace {

class RecorderTest : public CrashTest {
 protected:
  Process start_trigger(const Args& options) {
    Process trigger = start_shmtrace(concat({"trigger", "-o", output()}, options));
    trigger.wait_for_stderr("watching");
    return trigger;
  }
  Trace fired(int number) const { return read_trace(output() + "/snapshot-00000" + std::to_string(number)); }
};

std::vector<std::string> described(const std::vector<Value>& rows) {
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const Value& row : rows) lines.push_back(row["name"].string() + " " + row["fields"].text());
  return lines;
}

void let_pass(uint64_t milliseconds) {
  const uint64_t end = now_ns() + milliseconds * 1'000'000;
  wait_until([end] { return now_ns() >= end; });
}

TEST_F(RecorderTest, InspectListsLiveAndDeadProcessesAndHowTheyEnded) {
  const Process live = start_actor({"count 1"}, flight_recorder());
  const pid_t exited = run_program("actor", {"count 2"}, flight_recorder()).pid;
  const pid_t replaced = run_program("actor", {"count 3", "exec"}, flight_recorder()).pid;
  const pid_t died = run_program("actor", {"count 4", "kill"}, flight_recorder()).pid;

  const std::vector<Value> rows = shmtrace_json({"inspect"});
  ASSERT_EQ(rows.size(), 4U);
  const std::string table = shmtrace_ok({"inspect"}).out;
  int events = 0;
  for (const auto& [state, pid] :
       {std::pair("running", live.pid()), {"exited", exited}, {"replaced", replaced}, {"died", died}}) {
    const Value row = rows_with(rows, "state", state).at(0);
    EXPECT_EQ(row["pid"].integer(), pid);
    EXPECT_EQ(row["running"].boolean(), pid == live.pid());
    EXPECT_EQ(row["process"].string(), "actor");
    EXPECT_GT(row["memory_bytes"].integer(), 0);
    EXPECT_EQ(row["events"].integer(), ++events);
    EXPECT_TRUE(contains(table, row["segment"].string()));
  }
}

TEST_F(RecorderTest, InspectShowsEachThreadsLastEventsAndOpenSpansAfterACrash) {
  const Result app = run_program("actor", {"count 100", "crash"}, flight_recorder());
  ASSERT_EQ(app.signal, SIGABRT);
  const std::vector<Value> rows = shmtrace_json({"inspect", std::to_string(app.pid), "--last", "2"});
  std::vector<Value> main_thread;
  std::vector<Value> waiter;
  for (const Value& row : rows) (row["tid"].integer() == app.pid ? main_thread : waiter).push_back(row);

  EXPECT_EQ(described(rows_with(main_thread, "kind", "open_span")),
            (Args{R"(app:outer {user: "ada"})", "app:inner {row: 7}"}));
  EXPECT_EQ(described(rows_with(waiter, "kind", "open_span")), Args{R"(app:waiting {queue: "jobs"})"});
  const std::vector<Value> last = rows_with(main_thread, "kind", "event");
  ASSERT_EQ(last.size(), 2U);
  EXPECT_EQ(last[0]["fields"]["n"].integer(), 101);
  EXPECT_EQ(last[1]["fields"]["n"].integer(), 102);
  shmtrace_ok({"recover", "-o", output()});
  const Value printed = rows_with(shmtrace_json({"print", output()}), "name", "app:n").back();
  for (const Value& row : rows) {
    EXPECT_EQ(row["host"].string(), printed["host"].string());
    EXPECT_NE(row["wall_time"].string(), "");
  }
  const auto seconds_of = [](const Value& row) {
    return std::stod(run_ok({"date", "+%s.%N", "-d", row["wall_time"].string()}).out);
  };
  EXPECT_NEAR(seconds_of(last[1]), seconds_of(printed), 0.01);

  const std::string text = shmtrace_ok({"inspect", std::to_string(app.pid)}).out;
  for (const char* part : {"died", "waiter: the last 1 of 1", "n=102", "\n    app:inner row=7  (open for"})
    EXPECT_TRUE(contains(text, part));
}

TEST_F(RecorderTest, CrashIsReadFromACopyOfTheDirectoryWithTheBinaryDeleted) {
  run_ok({"cp", program("actor"), scratch("app")});
  const Result app = run({scratch("app"), "count 1000", "crash"},
                         {.env = {"SHMTRACE_ENABLE=*", "LD_LIBRARY_PATH=" + installed("lib")}});
  ASSERT_EQ(app.signal, SIGABRT) << app;
  run_ok({"cp", "-a", shm_dir(), scratch("copy")});
  run_ok({"rm", "-r", scratch("app"), segment_of(app.pid), scratch("copy/control")});

  const Trace trace = recover({scratch("copy")});
  EXPECT_EQ(numbers(trace), iota(1003));
  EXPECT_EQ(trace.lost, 0U);
  EXPECT_EQ(trace.only("shmtrace:process_start").string("executable"), scratch("app"));
  EXPECT_EQ(trace.count("shmtrace:process_end"), 1U);
  EXPECT_EQ(shmtrace_json({"inspect", scratch("copy")}).at(0)["pid"].integer(), app.pid);
  const Result by_pid =
      shmtrace_ok({"inspect", std::to_string(app.pid)}, {.env = {"SHMTRACE_DIR=" + scratch("copy")}});
  EXPECT_TRUE(contains(by_pid.out, "n=1002"));
}

TEST_F(RecorderTest, RecoverTakesTheDeadUnlessToldWhichAndConsumesNothing) {
  const Process live = start_actor({"count 1"}, flight_recorder());
  EXPECT_TRUE(contains(shmtrace({"recover", "-o", output()}).err, "no events to recover"));
  const pid_t first = run_program("actor", {"count 2", "kill"}, flight_recorder()).pid;
  const pid_t second = run_program("actor", {"count 3", "_exit"}, flight_recorder()).pid;

  EXPECT_EQ(numbers(recover()), (Numbers{0, 1, 0, 1, 2}));
  EXPECT_EQ(numbers(recover({std::to_string(first)})), iota(2));
  EXPECT_EQ(numbers(recover({segment_of(second), std::to_string(second)})), iota(3));
  EXPECT_EQ(numbers(recover({live.pid_text()})), iota(1));
  const Result missing = shmtrace({"recover", "-o", output(), "1"});
  EXPECT_EQ(missing.status, 1);
  EXPECT_TRUE(contains(missing.err, "process 1 has no segment"));

  shmtrace_ok({"recover", "-o", output()});
  EXPECT_TRUE(contains(shmtrace({"recover", "-o", output()}).err, "already holds a trace"));
  shmtrace_ok({"recover", "-o", output(), "--force", std::to_string(first)});
  EXPECT_EQ(numbers(read_trace(output())), iota(2));
}

TEST_F(RecorderTest, SnapshotsOfARingAtFullSpeedAreWholeAndKeepNamesModulesAndStates) {
  start_session("overwrite", 8, "16K");
  Process app = start_actor({"state 7 old", "state 7 new", "count 200", "flood"});
  // One that is preempted at the wrong moment finds all that it saw overwritten.
  int with_events = 0;
  wait_until([&] {
    const Trace trace = snapshot();
    Numbers flooded = numbers(trace);
    std::erase_if(flooded, [](int64_t n) { return n < 200; });
    with_events += flooded.empty() ? 0 : 1;
    EXPECT_TRUE(std::is_sorted(flooded.begin(), flooded.end(), std::less_equal<>()));
    EXPECT_GT(trace.lost, 90'000U);
    EXPECT_EQ(trace.only("app:state").string("value"), "new");
    EXPECT_EQ(trace.strings("shmtrace:thread_name", "name"), (Args{"actor", "flooder"}));
    EXPECT_TRUE(contains(trace.strings("shmtrace:module", "path").at(0), "actor"));
    return with_events == 10 || HasFailure();
  });
}

TEST_F(RecorderTest, SnapshotTakesNothingFromTheRingOrFromACollector) {
  start_session("overwrite", 64);
  Process collector = start_collector(output());
  Process app = start_actor({"count 1000"});
  EXPECT_EQ(numbers(snapshot()), iota(1000));
  shmtrace_ok({"flush"});
  tell(app, "count 1000");
  EXPECT_EQ(numbers(snapshot()), iota(2000));
  EXPECT_EQ(numbers(end_collector(collector)), iota(2000));
}

TEST_F(RecorderTest, TriggerFiresOnLaterEventsThatPassItsFilterUpToItsCount) {
  Process app = start_actor({"rare 50"}, flight_recorder());
  Process trigger =
      start_trigger({"--on", "app:r?re", "--filter", "number > 10", "--after", "0", "--count", "2"});
  for (const char* command : {"rare 1", "rare 20", "slow 0 2", "rare 2", "rare 30", "slow 0 2", "rare 40"})
    tell(app, command);
  EXPECT_EQ(trigger.wait().status, 0);
  EXPECT_EQ(list_directory(output()).size(), 2U);
  EXPECT_EQ(fired(1).values("app:rare", "number"), (Numbers{50, 1, 20}));
  EXPECT_EQ(fired(2).values("app:rare", "number"), (Numbers{50, 1, 20, 2, 30}));
}

TEST_F(RecorderTest, TriggerKeepsTheTimeBeforeAndAfterAndTheStateFromEarlier) {
  Process app = start_actor({"state 1 early", "count 5"}, flight_recorder());
  Process trigger =
      start_trigger({"--on", "app:rare", "--before", "50ms", "--after", "50ms", "--count", "1"});
  let_pass(60);
  app.write("count 5\nrare 1\ncount 5\nslow 0 20\ncount 5\nslow 0 60\ncount 5\n");
  EXPECT_EQ(trigger.wait().status, 0);
  app.finish();

  const Trace all = recover();
  const uint64_t moment = all.only("app:rare").time;
  const auto within = [&](uint64_t ns) {
    TraceEvents events = all.events;
    std::erase_if(events, [&](const TraceEvent& e) { return e.time + ns < moment || e.time > moment + ns; });
    return numbers(events);
  };
  const Trace window = fired(1);
  const Numbers kept = numbers(window);
  const Numbers least = within(49'900'000);
  const Numbers most = within(50'100'000);
  ASSERT_FALSE(least.empty());
  EXPECT_TRUE(std::includes(kept.begin(), kept.end(), least.begin(), least.end()));
  EXPECT_TRUE(std::includes(most.begin(), most.end(), kept.begin(), kept.end()));
  EXPECT_EQ(window.count("app:rare"), 1U);
  EXPECT_EQ(window.only("app:state").string("value"), "early");
  EXPECT_EQ(window.count("shmtrace:statedump_end"), 1U);
}

TEST_F(RecorderTest, TriggerCatchesTheSlowRequestInAMillion) {
  Process app = start_actor({}, flight_recorder());
  Process trigger =
      start_trigger({"--on", "app:request", "--slower-than", "700ms", "--before", "0", "--count", "1"});
  tell(app, "requests 1000000");
  tell(app, "slow 42 750");
  const Result ended = trigger.wait();
  EXPECT_EQ(ended.status, 0);
  EXPECT_TRUE(contains(ended.err, "app:request took"));
  const TraceEvents spans = fired(1).named("app:request");
  ASSERT_GE(spans.size(), 2U);
  EXPECT_EQ(spans[spans.size() - 2].integer("id"), 42);
  EXPECT_GE(spans.back().time - spans[spans.size() - 2].time, 750'000'000U);
}

TEST_F(RecorderTest, TriggerOnCrashIgnoresExitsExecsAndEarlierDeaths) {
  shmtrace_ok({"enable", "*"});
  run_program("actor", {"rare 1", "kill"});
  Process trigger = start_trigger({"--on-crash"});
  run_program("actor", {"rare 2"});
  run_program("actor", {"rare 3", "exec"});
  const pid_t aborted = run_program("actor", {"crash"}).pid;
  trigger.wait_for_stderr("process " + std::to_string(aborted) + " died");
  // The last one has no time to be noticed before the trigger is told to end.
  const pid_t killed = run_program("actor", {"count 5", "kill"}).pid;
  EXPECT_EQ(trigger.stop(SIGINT).status, 0);
  ASSERT_EQ(list_directory(output()).size(), 2U);
  EXPECT_EQ(numbers(of_process(fired(1).events, aborted)), iota(3));
  EXPECT_EQ(numbers(of_process(fired(2).events, killed)), iota(5));
}

TEST_F(RecorderTest, TriggerNeverOverwritesASnapshotAndEndsWithItsSession) {
  Process app = start_actor({}, flight_recorder());
  for (const char* number : {"1", "2"}) {
    Process trigger = start_trigger({"--on", "app:rare"});
    tell(app, std::string("rare ") + number);
    trigger.wait_for_stderr(std::string("snapshot-00000") + number);
    if (*number == '1') continue;
    shmtrace_ok({"destroy"});
    EXPECT_EQ(trigger.wait().status, 0);
  }
  EXPECT_EQ(fired(1).count("app:rare"), 1U);
  EXPECT_EQ(fired(2).count("app:rare"), 2U);
}

TEST_F(RecorderTest, TriggerRefusesWhatCouldNeverFire) {
  start_session("discard");
  const Process app = start_actor();
  const auto expect_refusal = [&](const Args& options, int status, const char* text) {
    const Result result = shmtrace(concat({"trigger", "-o", output()}, options));
    EXPECT_EQ(result.status, status) << result;
    EXPECT_TRUE(contains(result.err, text));
  };
  expect_refusal({}, 2, "--on GLOB or --on-crash");
  expect_refusal({"--on-crash", "--slower-than", "1s"}, 2, "go with --on");
  expect_refusal({"--on", "app:rare", "--filter", "numbr > 1"}, 2, "numbr");
  expect_refusal({"--on", "app:rare"}, 1, "--on-full overwrite");
}

TEST_F(RecorderTest, TriggerKeepsTheEventsOfAProcessWhoseSegmentIsRemovedWhileItWaits) {
  Process app = start_actor({"count 5"}, flight_recorder());
  Process trigger = start_trigger({"--on", "app:rare", "--after", "1000s"});
  tell(app, "rare 1");
  trigger.suspend();
  app.finish();
  shmtrace_ok({"clean"});
  ASSERT_EQ(segments(), Args{});
  trigger.signal(SIGINT);
  EXPECT_EQ(trigger.stop(SIGCONT).status, 0);
  EXPECT_EQ(numbers(fired(1)), iota(5));
  EXPECT_EQ(fired(1).count("shmtrace:process_end"), 1U);
  EXPECT_TRUE(contains(shmtrace({"print", output()}).err, output() + "/snapshot-000001"));
}

TEST_F(RecorderTest, TriggerThatNoticesACrashLateKeepsItsLastEventsAndNoEarlierDeath) {
  shmtrace_ok({"enable", "*"});
  const pid_t earlier = run_program("actor", {"count 3", "kill"}).pid;
  let_pass(400);
  Process app = start_actor();
  Process trigger = start_trigger({"--on-crash", "--before", "200ms", "--count", "2"});
  trigger.suspend();
  tell(app, "count 5");
  app.stop(SIGKILL);
  let_pass(600);
  trigger.signal(SIGCONT);
  trigger.wait_for_stderr("died");
  EXPECT_EQ(numbers(fired(1)), iota(5));
  EXPECT_TRUE(of_process(fired(1).events, earlier).empty());

  Process silent = start_actor();
  silent.stop(SIGKILL);
  EXPECT_TRUE(contains(trigger.wait().err, "snapshot-000002 has no event of process"));
}

TEST_F(RecorderTest, TriggerSaysWhyItCannotFireYet) {
  const Process app = start_actor();
  const auto said = [&](const Args& options) { return start_trigger(options).stop(SIGINT).err; };
  EXPECT_TRUE(contains(said({"--on-crash"}), "enables no marker"));
  shmtrace_ok({"enable", "app:r*"});
  EXPECT_TRUE(contains(said({"--on", "app:n"}), "no marker that --on matches is on"));
  EXPECT_TRUE(contains(said({"--on", "app:rare", "--slower-than", "1s"}), "needs a span"));
  EXPECT_FALSE(contains(said({"--on", "app:request", "--slower-than", "1s"}), "warning"));
}

TEST_F(RecorderTest, TriggerFiresOnASlowFunctionCall) {
  Process app = start("instrumented_actor", {}, {.env = {"SHMTRACE_ENABLE=function:*"}});
  app.expect_line("ready");
  Process trigger = start_trigger({"--on", "function:*", "--slower-than", "10ms", "--count", "1"});
  tell(app, "slow 1 20");
  EXPECT_TRUE(contains(trigger.wait().err, "function:call took"));
}

TEST_F(RecorderTest, CleanRemovesWhatIsDeadAndNeverWhatLives) {
  Process running = start_actor({"count 1"}, flight_recorder());
  Process stopped = start_actor({"count 2"}, flight_recorder());
  stopped.suspend();
  run_program("actor", {"count 3", "kill"}, flight_recorder());
  run_program("actor", {"count 4"}, flight_recorder());
  write_file(shm_dir() + "/segment-1-1", "junk");

  EXPECT_TRUE(contains(shmtrace_ok({"clean"}).err, "removed 3 dead segments"));
  EXPECT_EQ(segments().size(), 2U);
  EXPECT_EQ(numbers(snapshot()), (Numbers{0, 0, 1}));
}

TEST_F(RecorderTest, CleanLeavesWhatACollectorHasYetToRead) {
  start_session("discard");
  Process collector = start_collector(output());
  collector.suspend();
  run_program("actor", {"count 10", "kill"});
  EXPECT_TRUE(contains(shmtrace_ok({"clean"}).err, "left 1 that a collector is still reading"));
  collector.signal(SIGCONT);
  EXPECT_EQ(numbers(end_collector(collector)), iota(10));
  EXPECT_EQ(segments(), Args{});
}

TEST_F(RecorderTest, NextProcessRemovesADeadSegmentUnlessItHasUnreadEvents) {
  const pid_t with_events = run_program("actor", {"count 1", "kill"}, flight_recorder()).pid;
  run_program("actor", {"kill"}, flight_recorder());
  run_program("actor", {"count 1", "kill"});
  run_program("actor");
  EXPECT_EQ(segments().size(), 1U);
  EXPECT_NE(segment_of(with_events), "");
}

}  // namespace
}  // namespace shmtrace::test
