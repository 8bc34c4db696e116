// record and report with --malloc, --locks and --sched, on programs whose answers are known.

#include <algorithm>
#include <csignal>

#include "test/resources/resource_fixture.h"

namespace shmtrace::test {
namespace {

using Malloc = ResourceTest;
using Locks = ResourceTest;

constexpr int64_t kMs = 1'000'000;

TEST_F(Malloc, EveryPlantedLeakIsFoundAndBlamedOnItsFunction) {
  EXPECT_EQ(leaks_in(trace_of({"--malloc", "--locks"}, {program("leaks")})), kPlanted);
}

TEST_F(Malloc, BabeltraceSeesEachKindOfCallAndAReleaseForEachBlockFreed) {
  const Trace trace = read_trace(trace_of({"--malloc"}, {program("leaks")}));
  const auto has = [&](const char* name, int64_t size) {
    const auto sizes = trace.values(name, "size");
    return std::count(sizes.begin(), sizes.end(), size);
  };
  EXPECT_EQ(has("malloc:malloc", 64), 1000);
  EXPECT_EQ(has("malloc:calloc", 1002), 1);
  EXPECT_EQ(has("malloc:realloc", 100003), 1);
  EXPECT_EQ(has("malloc:aligned", 1009), 1);
  EXPECT_GE(trace.count("malloc:free"), 1005U);
  EXPECT_EQ(trace.count("lock:*"), 0U);
}

TEST_F(Malloc, TheReportGivesThePeakAndTheBusiestSiteWithItsLine) {
  const std::string trace = trace_of({"--malloc"}, {program("leaks")});
  const auto rows = shmtrace_json({"report", "--malloc", trace});
  const Value churn = row_named(rows, "churn");
  EXPECT_EQ(churn["calls"].integer(), 1000);
  EXPECT_EQ(churn["allocated_bytes"].integer(), 64000);
  EXPECT_EQ(churn["peak_bytes"].integer(), 0);
  EXPECT_FALSE(churn["incomplete"].boolean());
  EXPECT_TRUE(churn["file"].string().ends_with("leaks.cc")) << churn;
  EXPECT_TRUE(
      contains(split_lines(read_file(runfile("test/resources/leaks.cc"))).at(churn["line"].integer() - 1),
               "malloc(64)"));

  EXPECT_EQ(row_named(rows, "peak")["peak_bytes"].integer(), 5'000'000);
  int64_t at_peak = 0;
  for (const Value& row : rows)
    at_peak += row["pid"].integer() == churn["pid"].integer() ? row["peak_bytes"].integer() : 0;
  EXPECT_EQ(at_peak, churn["process_peak_bytes"].integer());
  EXPECT_NE(row_named(rows, "leak_in_child")["pid"].integer(), churn["pid"].integer());

  const Result text = shmtrace_ok({"report", "--malloc", "--top", "1", trace});
  const auto after = [&](const std::string& title) {
    return split_lines(text.out.substr(text.out.find(title))).at(1);
  };
  EXPECT_TRUE(contains(after("LEAKS"), "leak_realloc  leaks.cc:"));
  EXPECT_TRUE(contains(after("LARGEST AT THE PEAK"), "peak  leaks.cc:"));
  EXPECT_TRUE(contains(after("BUSIEST"), "churn  leaks.cc:"));
  EXPECT_EQ(text.err, "");
}

TEST_F(Malloc, ALeakBehindAWrapperShowsTheCallersThatLeakedAndNotOneThatFreed) {
  const std::string trace = trace_of({"--malloc"}, {program("leaks"), "wrapped"});
  EXPECT_EQ(leaks_in(trace), (Leaks{{"xmalloc", {4, 1000}}}));
  const Value row = row_named(shmtrace_json({"report", "--malloc", trace}), "xmalloc");
  Args stacks;
  for (const Value& stack : row["stacks"].items()) {
    EXPECT_EQ(stack["frames"].at(0)["function"].string(), "xmalloc");
    stacks.push_back(stack["frames"].at(1)["function"].string() + " " + stack["leaked_blocks"].text() + " " +
                     stack["leaked_bytes"].text());
  }
  EXPECT_EQ(stacks, (Args{"worse 1 700", "bad 3 300"}));

  const std::string text = shmtrace_ok({"report", "--malloc", trace}).out;
  const Args leaks = split_lines(text.substr(text.find("LEAKS")));
  EXPECT_TRUE(contains(leaks.at(2), "from worse  leaks.cc:"));
  EXPECT_TRUE(contains(leaks.at(3), "main  leaks.cc:"));
  EXPECT_TRUE(contains(leaks.at(4), "from bad  leaks.cc:"));
  EXPECT_FALSE(contains(text, "good"));
}

TEST_F(Malloc, ATraceWithGapsSaysThatItsLeaksMayBeFalse) {
  const Args flight = {"SHMTRACE_ENABLE=malloc:*", "LD_PRELOAD=" + installed("lib/libshmtrace-malloc.so")};
  shmtrace_ok({"create", "default", "--subbuf-size", "4K", "--num-subbuf", "2"});
  shmtrace_ok({"start"});
  run_ok({program("leaks")}, {.env = flight});
  shmtrace_ok({"snapshot", "-o", scratch("trace")});
  ASSERT_GT(read_trace(scratch("trace")).lost, 0U);
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--malloc", scratch("trace")}).err, "leaks may be false"));
  EXPECT_TRUE(
      row_named(shmtrace_json({"report", "--malloc", scratch("trace")}), "churn")["incomplete"].boolean());
}

TEST_F(Malloc, ASelectionThatMayDropReleasesSaysSoToo) {
  const std::string trace = trace_of({"--malloc"}, {program("leaks")});
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--malloc", "--to", "-1ns", trace}).err, "leaks may be false"));
  // A choice of events drops none: the report still reads every release.
  const Value churn = row_named(shmtrace_json({"report", "--malloc", "-e", "malloc:malloc", trace}), "churn");
  EXPECT_EQ(churn["leaked_bytes"].integer(), 0);
  EXPECT_FALSE(churn["incomplete"].boolean());
}

TEST_F(Malloc, AFilterAppliesToAllocationsThatAPatternNamesAndOtherwiseWarns) {
  const Args options = {"--malloc", "--filter", "size == 1001"};
  const Recording whole = record_ok(options, {program("leaks")});
  EXPECT_TRUE(contains(whole.err, "--filter and --sample do not apply to --malloc"));
  EXPECT_GT(whole.trace().count("malloc:malloc"), 1U);
  const Recording narrowed = record_ok(concat(options, {"-e", "malloc:*"}), {program("leaks")});
  EXPECT_FALSE(contains(narrowed.err, "do not apply"));
  EXPECT_EQ(narrowed.trace().values("malloc:*", "size"), Numbers{1001});
  EXPECT_TRUE(contains(record_ok({"--locks", "--sample", "10"}, {"true"}).err, "do not apply to --locks"));
  EXPECT_TRUE(contains(record_ok({"--sched", "--sample", "10"}, {"true"}).err, "do not apply to --sched"));
}

class Preloaded : public ResourceTest {
 protected:
  static Process start_preloaded() {
    const std::string both =
        installed("lib/libshmtrace-malloc.so") + ":" + installed("lib/libshmtrace-locks.so");
    Process app = start("threads", {"obey"}, {.env = {"LD_PRELOAD=" + both}});
    app.expect_line("ready");
    return app;
  }

  static void order(Process& app, const std::string& line) {
    app.write_line(line);
    app.expect_line("ready");
  }
};

TEST_F(Preloaded, EnableAndDisableSwitchEachGroupByPid) {
  Process app = start_preloaded();
  Process other = start_preloaded();
  Process collector = start_collector(scratch("trace"));
  order(app, "101");
  shmtrace_ok({"enable", "malloc:*", "--pid", app.pid_text()});
  order(app, "102");
  order(other, "103");
  shmtrace_ok({"disable", "malloc:*", "--pid", app.pid_text()});
  shmtrace_ok({"enable", "lock:*", "--pid", app.pid_text()});
  order(app, "free");
  app.finish();
  shmtrace_ok({"destroy"});
  collector.wait();

  const Trace trace = read_trace(scratch("trace"));
  EXPECT_EQ(trace.names(), (Args{"malloc:malloc", "lock:acquire", "lock:release"}));
  EXPECT_EQ(trace.only("malloc:malloc").integer("size"), 102);
  EXPECT_EQ(leaks_in(scratch("trace")), (Leaks{{"take", {1, 102}}}));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--malloc", scratch("trace")}).err, "malloc:free was off"));
}

TEST_F(Preloaded, RecordAttachesToAProcessThatHasThePreloadAndNamesOneThatLacksIt) {
  Process plain = start("threads", {"obey"});
  plain.expect_line("ready");
  const Result refused = shmtrace({"record", "--locks", "--pid", plain.pid_text(), "-o", scratch("none")});
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(contains(refused.err, "LD_PRELOAD=/"));
  EXPECT_TRUE(contains(refused.err, "/lib/libshmtrace-locks.so"));

  Process app = start_preloaded();
  Process recorder = start_shmtrace({"record", "--malloc", "--pid", app.pid_text(), "-o", scratch("trace")});
  recorder.wait_for_stderr("recording process");
  order(app, "200");
  EXPECT_EQ(recorder.stop(SIGINT).status, 0);
  EXPECT_EQ(leaks_in(scratch("trace")), (Leaks{{"take", {1, 200}}}));
  const Result report = shmtrace_ok({"report", "--malloc", scratch("trace")});
  EXPECT_TRUE(contains(report.out, "still running"));
  EXPECT_EQ(report.err, "");
}

TEST_F(Malloc, EachReportSaysHowToRecordWhatItLacks) {
  const std::string trace = trace_of({}, {program("threads"), "none"});
  for (const std::string option : {"--malloc", "--locks", "--sched"}) {
    for (const Args& selection : {Args{}, Args{"--from", "0s"}}) {
      const Result result = shmtrace(concat({"report", option, trace}, selection));
      EXPECT_EQ(result.status, 1);
      EXPECT_TRUE(contains(result.err, "shmtrace record " + option));
    }
  }
  EXPECT_EQ(shmtrace({"report", "--malloc", "--locks", trace}).status, 2);
  EXPECT_EQ(shmtrace({"report", "--malloc", "--sort", "self", trace}).status, 2);
  EXPECT_EQ(shmtrace({"record", "--stack-depth", "3", "--", "true"}).status, 2);
}

TEST_F(Malloc, ARecordingInWhichNothingHappenedIsNoFailure) {
  for (const std::string option : {"--malloc", "--locks"}) {
    const std::string trace = trace_of({option}, {"true"});
    const Result report = shmtrace_ok({"report", option, trace});
    EXPECT_EQ(report.out, "");
    EXPECT_TRUE(contains(report.err, "was on"));
    EXPECT_EQ(shmtrace_ok({"export", "--format", "folded", option, "-o", "-", trace}).out, "");
    EXPECT_TRUE(
        contains(shmtrace_ok({"export", "--format", "flamegraph", option, "-o", "-", trace}).out, ": 0 "));
    EXPECT_EQ(shmtrace({"report", option == "--malloc" ? "--locks" : "--malloc", trace}).status, 1);
  }
}

TEST_F(Malloc, AReportOnSampledEventsSaysSo) {
  const Recording run = record_ok({"--malloc", "-e", "malloc:malloc", "--sample", "10"}, {program("leaks")});
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--malloc", run.directory}).err, "cover only some"));
}

TEST_F(Locks, AReportOnSampledEventsSaysSo) {
  const auto said = [&](const Args& options) {
    return shmtrace_ok({"report", "--locks", record_ok(options, {program("threads"), "locks"}).directory})
        .err;
  };
  EXPECT_EQ(said({"--locks"}), "");
  EXPECT_TRUE(contains(said({"--locks", "-e", "lock:release", "--sample", "7"}), "holders wrong"));
}

TEST_F(Locks, TheHotLockRanksFirstByNameWithWhoWaitedAndWhoHeld) {
  const std::string trace = trace_of({"--locks"}, {program("threads"), "locks"});
  const auto rows = shmtrace_json({"report", "--locks", trace});
  ASSERT_EQ(rows.size(), 5U);
  const Value& hot = rows[0];
  EXPECT_EQ(hot["name"].string(), "hot_lock");
  EXPECT_EQ(hot["process"].string(), "threads");
  EXPECT_EQ(hot["waits"].integer(), 3);
  EXPECT_GE(hot["wait_ns"].integer(), 15 * kMs);
  ASSERT_EQ(hot["waiters"].size(), 3U);
  EXPECT_EQ(hot["waiters"].at(0)["name"].string(), "want_mutex");
  EXPECT_EQ(hot["waiters"].at(0)["thread"].string(), "waiter");
  ASSERT_EQ(hot["holders"].size(), 1U);
  const Value& holder = hot["holders"].at(0);
  EXPECT_EQ(holder["name"].string(), "hog");
  EXPECT_EQ(holder["tid"].integer(), hot["pid"].integer());
  EXPECT_GE(holder["wait_ns"].integer(), 15 * kMs);
  EXPECT_LE(holder["wait_ns"].integer(), hot["wait_ns"].integer());

  EXPECT_EQ(row_named(rows, "table_lock")["waiters"].at(0)["name"].string(), "want_to_read");
  EXPECT_EQ(row_named(rows, "queue+0x40")["kind"].string(), "lock");
  EXPECT_EQ(std::count_if(rows.begin(), rows.end(),
                          [](const Value& row) { return row["name"].string().starts_with("0x"); }),
            1);
  // It waited longest of all, and is no lock.
  EXPECT_EQ(rows[4]["kind"].string(), "condition");
  EXPECT_GT(rows[4]["wait_ns"].integer(), hot["wait_ns"].integer());

  const auto lines = split_lines(shmtrace_ok({"report", "--locks", trace}).out);
  EXPECT_TRUE(lines.at(1).ends_with("hot_lock")) << lines.at(1);
  EXPECT_TRUE(contains(lines.at(2), "3 waiters: want_mutex  threads.c:"));
  EXPECT_TRUE(contains(lines.at(3), "holder"));
  EXPECT_TRUE(contains(lines.at(3), "hog  threads.c:"));
  const Trace events = read_trace(trace);
  EXPECT_EQ(events.count("lock:acquire"), events.count("lock:release"));
}

TEST_F(Locks, AThreadThatNeverGotItsLockIsShownAsStillWaiting) {
  const std::string trace = trace_of({"--locks"}, {program("threads"), "deadlock"});
  const Value lock = row_named(shmtrace_json({"report", "--locks", trace}), "hot_lock");
  EXPECT_EQ(lock["unfinished"].integer(), 1);
  EXPECT_EQ(lock["holders"].at(0)["name"].string(), "main");
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--locks", trace}).out, "1 thread still waiting"));
}

TEST_F(Locks, ErrorsTimeOutsDeadOwnersAndCancellationComeOutAsUntraced) {
  const Recording traced = record_command({"--locks"}, {program("threads"), "kinds"});
  EXPECT_EQ(traced.status, 0) << traced;
  EXPECT_NE(traced.out, "");
  EXPECT_EQ(traced.out, run_ok({program("threads"), "kinds"}).out);
  EXPECT_GT(traced.trace().count("lock:wait"), 0U);
}

using Sched = SchedTest;

TEST_F(Sched, SpansAreSplitIntoRunningSleepingAndPreempted) {
  const std::string trace = trace_of({"--sched"}, {program("threads"), "sched"});
  const auto rows = shmtrace_json({"report", "--sched", trace});
  const Value spin = row_named(rows, "t:spin");
  EXPECT_GE(spin["on_cpu_ns"].integer(), 15 * kMs);
  EXPECT_EQ(spin["on_cpu_ns"].integer() + spin["off_cpu_ns"].integer(), spin["total_ns"].integer());
  const Value nap = row_named(rows, "t:nap");
  EXPECT_EQ(nap["calls"].integer(), 4);
  EXPECT_GE(nap["asleep_ns"].integer(), 10 * kMs);
  EXPECT_GT(row_named(rows, "t:compete")["preempted_ns"].integer(), 0);
  EXPECT_EQ(std::count_if(rows.begin(), rows.end(),
                          [](const Value& row) { return row["kind"].string() == "thread"; }),
            2);
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--sched", "-e", "t:nap", trace}).out, "ASLEEP"));
}

TEST_F(Sched, AThreadEmitsOnlyWhileTheKernelSaysThatItRuns) {
  const Trace trace = read_trace(trace_of({"--sched"}, {program("threads"), "sched"}));
  std::map<int32_t, TraceEvent> last_switch;
  for (const TraceEvent& event : trace.events) {
    if (event.name.starts_with("sched:")) last_switch[event.tid] = event;
    if (!event.name.starts_with("t:")) continue;
    const TraceEvent& before = last_switch.at(event.tid);
    // Markers' times are good to 5 us.
    EXPECT_TRUE(before.name == "sched:run" || event.time - before.time < 5000) << before << " then " << event;
  }
  EXPECT_EQ(trace.count("t:nap"), 8U);
  EXPECT_EQ(trace.count("sched:exit"), 2U);
}

TEST_F(Sched, ItFollowsARunningProcessAndDescendantsWithNoMarkers) {
  const auto rows =
      shmtrace_json({"report", "--sched", trace_of({"--sched"}, {"sh", "-c", "sleep 0.02; true"})});
  EXPECT_GE(row_named(rows, "sleep")["asleep_ns"].integer(), 10 * kMs);

  Process cat({"cat"});
  Process recorder = start_shmtrace({"record", "--sched", "--pid", cat.pid_text(), "-o", scratch("trace")});
  recorder.wait_for_stderr("recording process");
  cat.write_line("awake");
  cat.expect_line("awake");
  cat.finish();
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_EQ(read_trace(scratch("trace")).only("sched:exit").pid, cat.pid());
}

}  // namespace
}  // namespace shmtrace::test
