// Kills writers, collectors and commands at every named kill point (shm/kill_point.h), and at random.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "shm/segment.h"
#include "test/crash/crash_fixture.h"

namespace shmtrace::test {
namespace {

// From the source tree itself, so that a new point is tested, or fails, wherever it is put.
Args find_kill_points() {
  const std::string root = split_lines(run_ok({"realpath", runfile("test/crash/BUILD")}).out).at(0);
  const Result found = run_ok({"grep", "-rhozP", "--include=*.cc", "--include=*.h",
                               R"x((SHMTRACE_KILL_POINT\(|write_tearably\([^;"]*)"\K[^"]+)x",
                               "--exclude-dir=test", "--exclude-dir=.git", "."},
                              {.directory = root.substr(0, root.rfind("/test/crash/"))});
  const Args points = split_words(found.out, {"\0", 1});
  const std::set<std::string> distinct(points.begin(), points.end());
  return {distinct.begin(), distinct.end()};
}

Args kill_points(const Args& prefixes = {""}) {
  static const Args all = find_kill_points();
  Args points;
  for (const std::string& point : all) {
    for (const std::string& prefix : prefixes) {
      if (point.starts_with(prefix)) points.push_back(point);
    }
  }
  return points;
}

std::string case_name(const ::testing::TestParamInfo<std::string>& point) {
  std::string name = point.param;
  std::replace(name.begin(), name.end(), '.', '_');
  return name;
}

ProcessOptions kill_at(const std::string& point) { return {.env = {"SHMTRACE_KILL_AT=" + point}}; }

class KillPointTest : public CrashTest, public ::testing::WithParamInterface<std::string> {};

class KilledWriter : public KillPointTest {
 protected:
  /// The `--on-full` under which a writer reaches the point.
  static std::string mode_or(const std::string& any) {
    return GetParam() == "writer.dropped"   ? "discard"
           : GetParam() == "writer.waiting" ? "wait"
           : GetParam() == "writer.evicted" ? "overwrite"
                                            : any;
  }
  static bool needs_full_ring() { return !mode_or("").empty(); }

  /// A visit in mid-run, where a writer is sure to come so often.
  static std::string late_visit() {
    if (GetParam().starts_with("writer.event_")) return ":777";
    const std::set<std::string> for_each_sub_buffer = {"writer.numbered",       "writer.delivered",
                                                       "writer.claimed",        "writer.rang",
                                                       "writer.generation_set", "writer.opened"};
    return for_each_sub_buffer.contains(GetParam()) ? ":5" : "";
  }

  Result run_victim(const std::string& visit) {
    return run_program("killable_actor", {"witness " + scratch("count"), "count 2000", "state 1 x"},
                       kill_at(GetParam() + visit));
  }

  void expect_kept_or_counted(const Trace& trace, const Result& victim) const {
    const bool evicts = GetParam() == "writer.evicted";
    const bool drops = GetParam() == "writer.dropped";
    // At two points the event is done with, though its marker has not returned.
    const size_t emitted =
        witnessed(scratch("count")) + (drops || GetParam() == "writer.event_committed" ? 1 : 0);
    ASSERT_LE(trace.lost, emitted);
    EXPECT_EQ(numbers(of_process(trace.events, victim.pid)),
              iota(emitted - trace.lost, evicts ? int64_t(trace.lost) : 0));
    EXPECT_EQ(trace.lost != 0, evicts || drops);
    EXPECT_EQ(trace.count("app:state"), 0U);
  }
};

TEST_P(KilledWriter, LeavesEveryEventKeptOrCountedWithNoCollector) {
  start_session(mode_or("overwrite"), GetParam() == "writer.state_written" ? 64 : 4);
  const Result victim = run_victim("");
  ASSERT_EQ(victim.signal, SIGKILL) << "never reached";
  expect_kept_or_counted(snapshot(), victim);
  shmtrace_ok({"clean"});
  EXPECT_EQ(segments(), Args{});
}

TEST_P(KilledWriter, GoesUnnoticedByAnotherProcessAndByStop) {
  start_session(mode_or("wait"));
  Process collector = start_collector(output());
  Process survivor = start_actor({"count 250"});
  if (needs_full_ring()) collector.suspend();
  const Result victim = run_victim(late_visit());
  collector.signal(SIGCONT);
  ASSERT_EQ(victim.signal, SIGKILL) << "never reached";
  // Each batch fits the survivor's ring, so it loses nothing in any mode.
  for (int batch = 0; batch < 3; ++batch) {
    shmtrace_ok({"flush"});
    tell(survivor, "count 250");
  }
  shmtrace_ok({"stop"});
  const Trace trace = read_trace(output());
  expect_kept_or_counted(trace, victim);
  EXPECT_EQ(numbers(of_process(trace.events, survivor.pid())), iota(1000));
}

INSTANTIATE_TEST_SUITE_P(At, KilledWriter, ::testing::ValuesIn(kill_points({"writer."})), case_name);

class KilledCollector : public KillPointTest {
 protected:
  static constexpr int64_t kEvents = 6000;

  void kill_and_restart(const std::string& visit) {
    const bool removes = GetParam() == "trace.chunk_removed";
    const Args options = {"--rotate-size", "24K", "--keep", removes ? "2" : "1000"};
    const Args killable = concat({"-o", output()}, options);
    start_session("wait");
    const pid_t dead = run_program("actor", {"count 150", "kill"}).pid;
    Process app = start_actor({"witness " + scratch("count")});
    app.write_line("count " + std::to_string(kEvents));
    if (GetParam() == "trace.lane_cut") {
      ASSERT_EQ(run_program("killable_collector", killable, kill_at("trace.packet_torn:3")).signal, SIGKILL);
    }

    Process collector = start("killable_collector", killable, kill_at(GetParam() + visit));
    ASSERT_EQ(drive_to_its_end(collector).signal, SIGKILL) << "never reached";
    collector = start_collector(output(), options);
    app.expect_line("done");
    const Trace trace = end_collector(collector);
    const Numbers kept = numbers(of_process(trace.events, app.pid()));
    EXPECT_TRUE(are_last_before(kept, kEvents));
    EXPECT_EQ(trace.lost, 0U);
    if (removes) return;
    EXPECT_EQ(int64_t(kept.size()), kEvents);
    EXPECT_EQ(numbers(of_process(trace.events, dead)), iota(150));
    EXPECT_EQ(trace.count("shmtrace:process_end"), 1U);
  }

 private:
  Result drive_to_its_end(Process& collector) const {
    wait_until([&] {
      // The flush that kills the collector fails.
      if (GetParam() == "collector.flushed") shmtrace({"flush"});
      // A collector that is kept busy may not sleep until after the last event.
      const bool comes_later = GetParam() == "collector.asleep" || GetParam() == "collector.flushed";
      return !collector.running() || (!comes_later && witnessed(scratch("count")) == kEvents);
    });
    return collector.running() ? collector.stop(SIGTERM) : collector.wait();
  }
};

TEST_P(KilledCollector, IsRestartedWithNothingLostOrDoubled) { kill_and_restart(""); }

constexpr char kFirstRotationPoint[] = "trace.moved_into_chunk";

/// Those that a collector with rotation options passes.
Args collector_points() {
  Args points = kill_points({"collector.", "trace."});
  std::erase(points, kFirstRotationPoint);
  return points;
}

INSTANTIATE_TEST_SUITE_P(At, KilledCollector, ::testing::ValuesIn(collector_points()), case_name);

TEST_F(KilledCollector, InTheFirstRotationOfATraceWithoutChunksIsRestartedWithNothingLost) {
  start_session("wait");
  Process app = start_actor({"count 100"});
  Process collector = start("killable_collector", {"-o", output()}, kill_at(kFirstRotationPoint));
  wait_until([&] { return status()["collector_pid"].integer() == collector.pid(); });
  EXPECT_EQ(shmtrace({"rotate"}).status, 1);
  ASSERT_EQ(collector.wait().signal, SIGKILL);
  collector = start_collector(output());
  tell(app, "count 100");
  EXPECT_EQ(numbers(end_collector(collector)), iota(200));
}

/// Leaves out the points that a collector passes only as it starts.
Args repeated_collector_points() {
  Args points = collector_points();
  for (const char* point : {"trace.directory_made", "trace.lane_cut"}) std::erase(points, point);
  return points;
}

class CollectorKilledLater : public KilledCollector {};

TEST_P(CollectorKilledLater, IsRestartedWithNothingLostOrDoubled) { kill_and_restart(":4"); }

INSTANTIATE_TEST_SUITE_P(At, CollectorKilledLater, ::testing::ValuesIn(repeated_collector_points()),
                         case_name);

class KilledCommand : public KillPointTest {
 protected:
  static size_t enabled_markers(const Process& app) {
    const std::vector<Value> rows = shmtrace_json({"list", "--pid", app.pid_text()});
    return std::count_if(rows.begin(), rows.end(), [](const Value& row) { return row["enabled"].boolean(); });
  }
};

TEST_P(KilledCommand, EnableTakesEffectWhollyOrNotAndTheNextOneWorks) {
  Process app = start_actor();
  // Only the end of a session releases a ring.
  const bool releases = GetParam() == "enable.ring_releasing";
  if (releases) shmtrace_ok({"enable", "app:*"});
  const Args command = releases ? Args{"destroy"} : Args{"enable", "app:*"};
  ASSERT_EQ(run_program("killable_shmtrace", command, kill_at(GetParam())).signal, SIGKILL)
      << "never reached";
  tell(app, "count 100");
  const Process later = start_actor();
  EXPECT_EQ(enabled_markers(app), enabled_markers(later));

  shmtrace_ok({"enable", "app:*"});
  tell(app, "count 100");
  const Trace trace = snapshot();
  EXPECT_EQ(numbers(trace), trace.count("app:n") > 100 ? iota(200) : iota(100, 100));
  EXPECT_EQ(trace.lost, 0U);
}

TEST_P(KilledCommand, RecordLeavesNoSessionAndNoMarkerOn) {
  Process app = start_actor();
  const Args record = {"record", "--force", "-o", output(), "--pid", app.pid_text(), "--duration", "1ms"};
  // More than a process has rings for, if any leaked.
  for (int i = 0; i < 9; ++i)
    ASSERT_EQ(run_program("killable_shmtrace", record, kill_at(GetParam())).signal, SIGKILL)
        << "never reached";
  tell(app, "count 100");
  EXPECT_TRUE(shmtrace_json({"status"}).empty());
  EXPECT_EQ(enabled_markers(app), 0U);
  shmtrace_ok({"enable", "app:*"});
  tell(app, "count 100");
  EXPECT_EQ(numbers(snapshot()), iota(100, 100));
}

INSTANTIATE_TEST_SUITE_P(At, KilledCommand, ::testing::ValuesIn(kill_points({"enable."})), case_name);

using KillTest = CrashTest;

TEST_F(KillTest, EveryKillPointIsInAFamilyThatIsTested) {
  // test/attach has the tests of the first.
  const Args families = {"attach.", "writer.", "collector.", "trace.", "enable."};
  EXPECT_EQ(kill_points(families), kill_points());
  for (const std::string& family : families) EXPECT_NE(kill_points({family}), Args{}) << family;
}

TEST_F(KillTest, ShippedFilesHoldNoKillPoint) {
  Args search = {"grep", "-RlF", "-e", "SHMTRACE_KILL_AT", "-e", "SHMTRACE_STOP_AT"};
  for (const std::string& point : kill_points()) search.insert(search.end(), {"-e", point});
  EXPECT_EQ(run(concat(search, {program("killable_actor")})).status, 0);
  const Result shipped = run(concat(search, {installed("bin"), installed("lib")}));
  EXPECT_EQ(shipped.status, 1) << shipped;
}

TEST_F(KillTest, WriterStoppedInsideAnEventIsNotJudgedDeadAndTheEventComesLater) {
  start_session("wait");
  Process collector = start_collector(output());
  Process app =
      start("killable_actor", {"count 1000"}, {.env = {"SHMTRACE_STOP_AT=writer.event_written:501"}});
  wait_until_stopped(app);
  shmtrace_ok({"flush"});
  shmtrace_ok({"clean"});
  EXPECT_EQ(shmtrace_json({"inspect"}).at(0)["state"].string(), "running");
  const Trace so_far = read_trace(output());
  EXPECT_EQ(numbers(so_far), iota(500));
  EXPECT_EQ(so_far.count("shmtrace:process_end"), 0U);
  app.signal(SIGCONT);
  EXPECT_EQ(app.finish().status, 0);
  EXPECT_EQ(numbers(end_collector(collector)), iota(1000));
}

TEST_F(KillTest, SegmentThatShrinksWhileRecoverReadsItIsReported) {
  const pid_t shrunk = run_program("actor", {"count 1000", "kill"}, flight_recorder()).pid;
  run_program("actor", {"count 500", "kill"}, flight_recorder());
  // By this point it has checked and mapped the segments.
  Process tool = start("killable_shmtrace", {"recover", "-o", output()},
                       {.env = {"SHMTRACE_STOP_AT=trace.directory_made"}});
  wait_until_stopped(tool);
  ASSERT_EQ(truncate(segment_of(shrunk).c_str(), 4096), 0);
  tool.signal(SIGCONT);
  const Result result = tool.wait();
  EXPECT_EQ(result.status, 0);
  EXPECT_TRUE(contains(result.err, "is cut short"));
  EXPECT_EQ(numbers(read_trace(output())), iota(500));
}

TEST_F(KillTest, ThousandWritersKilledAtRandomKeepTheirEventsAndTheSurvivorLosesNothing) {
  const Recording recording = record({"--subbuf-size", "4K"}, "actor", {"victims 1000"});
  ASSERT_EQ(recording.status, 0) << recording;
  const Trace trace = recording.trace();
  EXPECT_EQ(trace.lost, 0U);
  std::map<int32_t, TraceEvents> by_process;
  for (const TraceEvent& event : trace.named("app:n")) by_process[event.pid].push_back(event);

  const Args lines = split_lines(recording.out);
  ASSERT_EQ(lines.size(), 1001U);
  int interrupted = 0;
  for (size_t i = 0; i < 1000; ++i) {
    const int32_t pid = std::stoi(lines[i]);
    const size_t returned = std::stoul(lines[i].substr(lines[i].find(' ')));
    const Numbers kept = numbers(by_process[pid]);
    EXPECT_EQ(kept, iota(kept.size() > returned ? returned + 1 : returned)) << lines[i];
    interrupted += returned < 1000 ? 1 : 0;
    by_process.erase(pid);
  }
  EXPECT_GT(interrupted, 100);
  ASSERT_EQ(by_process.size(), 1U);
  EXPECT_EQ(numbers(by_process.begin()->second), iota(20000));
}

TEST_F(KillTest, RecoverAndSnapshotFailIfASoundSegmentCannotBeMapped) {
  start_session("overwrite");
  run_program("actor", {"count 10", "kill"});
  // This one claims a full catalogue, whose window of 128 MiB exceeds the limit.
  overwrite(segment_of(run_program("actor", {"count 10", "kill"}).pid),
            offsetof(shm::SegmentHeader, catalogue_end), "\xff\xff\xff\xff");
  const ProcessOptions room_for_one{.before_exec = set_limit(RLIMIT_AS, uint64_t{128} << 20)};
  for (const char* command : {"recover", "snapshot"}) {
    const Result result = shmtrace({command, "-o", scratch(command)}, room_for_one);
    EXPECT_EQ(result.status, 1);
    EXPECT_TRUE(contains(result.err, "are not saved (1 of them)"));
    EXPECT_EQ(numbers(read_trace(scratch(command))), iota(10));
  }
}

}  // namespace
}  // namespace shmtrace::test
