// The promises that have a number in them: time-outs and the budget for leftovers. Also the calendar.
#include "test/crash/crash_fixture.h"

namespace shmtrace::test {
namespace {

class LimitTest : public CrashTest {
 protected:
  int kibibytes_used() const { return std::stoi(run_ok({"du", "-sk", shm_dir()}).out); }
  ProcessOptions with_calendar() const {
    return {.env = {"SHMTRACE_ENABLE=*", "LD_PRELOAD=" + program("step_calendar.so"),
                    "CALENDAR_STEP=" + scratch("stepped")}};
  }
  void step_calendar() const {
    const auto seconds = [&] { return std::stoll(run_ok({"date", "+%s"}, with_calendar()).out); };
    const int64_t before = seconds();
    write_file(scratch("stepped"), "");
    ASSERT_LT(seconds(), before) << "the preload has no effect";
  }
};

// Both at once, since each takes the five seconds.
TEST_F(LimitTest, WaitingProgramsGoOnAndCountLossesWhenTheirCollectorIsStoppedOrKilled) {
  const Args sessions = {"stopped", "killed"};
  std::vector<Process> apps;
  std::vector<Process> collectors;
  for (const std::string& session : sessions) {
    apps.push_back(start_actor());
    shmtrace_ok({"create", session, "--on-full", "wait", "--subbuf-size", "4K", "--num-subbuf", "2"});
    shmtrace_ok({"enable", "*", "-s", session, "--pid", apps.back().pid_text()});
    shmtrace_ok({"start", session});
    collectors.push_back(start_collector(scratch(session), {"-s", session}));
  }
  collectors[0].suspend();
  collectors[1].stop(SIGKILL);
  const uint64_t begun = now_ns();
  for (Process& app : apps) app.write_line("count 5000");
  for (Process& app : apps) app.expect_line("done");
  EXPECT_GE(now_ns() - begun, 5'000'000'000U);
  EXPECT_LT(now_ns() - begun, 10'000'000'000U) << "the time-out was paid twice";

  collectors[0].signal(SIGCONT);
  collectors[1] = start_collector(scratch("killed"), {"-s", "killed"});
  for (size_t i = 0; i < sessions.size(); ++i) {
    shmtrace_ok({"flush", sessions[i]});
    tell(apps[i], "count 5000");
    shmtrace_ok({"flush", sessions[i]});
    const Trace trace = read_trace(scratch(sessions[i]));
    Numbers expected = iota(10000);
    ASSERT_GT(trace.lost, 4000U);
    ASSERT_LT(trace.lost, 5000U);
    expected.erase(expected.begin() + 5000 - int64_t(trace.lost), expected.begin() + 5000);
    EXPECT_EQ(numbers(trace), expected);
    EXPECT_EQ(
        shmtrace_json({"status", sessions[i]}).at(0)["lost_by_cause"]["no_collector"].unsigned_integer(),
        trace.lost);
  }
}

TEST_F(LimitTest, TenThousandKilledProcessesLevelOffWithNoToolRun) {
  Process parent = start_actor({"brood 1000"}, flight_recorder());
  const int early = kibibytes_used();
  for (int thousand = 2; thousand <= 10; ++thousand) {
    tell(parent, "brood 1000");
    EXPECT_LT(segments().size(), 300U);
    EXPECT_LT(kibibytes_used(), 2 * early);
  }
  EXPECT_GE(segments().size(), 128U);
}

TEST_F(LimitTest, NewestLeftoversAreTheOnesKept) {
  std::vector<pid_t> pids(150);
  for (size_t i = 0; i < pids.size(); ++i)
    pids[i] = run_program("actor", {"count 1", i % 2 == 0 ? "kill" : "count 1"}, flight_recorder()).pid;
  run_program("actor");
  for (size_t i = 0; i < pids.size(); ++i) EXPECT_EQ(segment_of(pids[i]).empty(), i < 150 - 128) << i;
  EXPECT_TRUE(contains(shmtrace_ok({"status"}).out, "22 dead ones were removed unread"));
}

TEST_F(LimitTest, LeftoversTakeAQuarterOfASmallFileSystemAtMost) {
  const SmallDisk memory(shm_dir(), 8192);
  if (!memory.mounted()) GTEST_SKIP() << SmallDisk::kNoRight;
  pid_t newest = 0;
  for (int i = 0; i < 20; ++i) newest = run_program("actor", {"count 10000", "kill"}, flight_recorder()).pid;
  run_program("actor");
  EXPECT_LE(kibibytes_used(), 2048 + 64);
  EXPECT_GE(segments().size(), 2U);
  EXPECT_EQ(numbers(recover({std::to_string(newest)})), iota(10000));
}

TEST_F(LimitTest, CalendarSteppingBackLeavesTheTraceInOrder) {
  Process collector = start_collector(output(), {"--rotate-size", "16K"}, with_calendar());
  Process app = start_actor({"count 1000"}, with_calendar());
  shmtrace_ok({"flush"});
  step_calendar();
  tell(app, "count 1000");
  shmtrace_ok({"flush"});
  collector.stop(SIGKILL);
  collector = start_collector(output(), {"--rotate-size", "16K"}, with_calendar());
  tell(app, "count 1000");
  run_program("actor", {"rare 1"}, with_calendar());
  const Trace now = snapshot();
  for (const Trace& trace : {now, end_collector(collector)}) EXPECT_EQ(numbers(trace), iota(3000));
  EXPECT_EQ(read_trace(output()).names().back(), "app:rare");
}

TEST_F(LimitTest, CalendarSteppingBackDoesNotMakeANewCrashLookOld) {
  run_program("actor", {"brood 200"}, with_calendar());
  step_calendar();
  const pid_t crashed = run_program("actor", {"count 1", "kill"}, with_calendar()).pid;
  run_program("actor", {"brood 20"}, with_calendar());
  EXPECT_NE(segment_of(crashed), "");
}

}  // namespace
}  // namespace shmtrace::test
