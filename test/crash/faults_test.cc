// Shared memory that is full, damaged or deleted, and a ring that overflows.
#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "shm/segment.h"
#include "test/crash/crash_fixture.h"

namespace shmtrace::test {
namespace {

using FaultTest = CrashTest;

constexpr shm::Layout kLayout = shm::Layout::for_size(shm::kMaxSegmentSize);

template <class T>
T peek(const std::string& path, uint64_t offset) {
  T value{};
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  EXPECT_EQ(pread(fd, &value, sizeof value, off_t(offset)), ssize_t{sizeof value}) << path;
  close(fd);
  return value;
}

template <class T>
void poke(const std::string& path, uint64_t offset, T value) {
  overwrite(path, offset, {reinterpret_cast<const char*>(&value), sizeof value});
}

void cut(const std::string& path, uint64_t size) {
  ASSERT_EQ(truncate(path.c_str(), off_t(size)), 0) << path;
}

TEST_F(FaultTest, ProgramRunsUntracedIfSharedMemoryIsFullAtTheStart) {
  const SmallDisk memory(shm_dir(), 1024);
  if (!memory.mounted()) GTEST_SKIP() << SmallDisk::kNoRight;
  memory.fill();
  EXPECT_EQ(run_program("actor", {"count 1000"}, flight_recorder()).status, 0);
  const Result refused = shmtrace({"enable", "*"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(contains(refused.err, "No space left on device"));

  memory.make_room();
  shmtrace_ok({"enable", "*"});
  memory.fill();
  const Result app = run_program("actor", {"count 1000", "state 1 x"});
  EXPECT_EQ(app.status, 0);
  EXPECT_EQ(app.out + app.err, "ready\n");
  EXPECT_EQ(segments(), Args{});
  EXPECT_TRUE(contains(shmtrace_ok({"status"}).out, "1 ran untraced"));
}

TEST_F(FaultTest, ProgramAndToolsSurviveEveryAmountOfRoomInSharedMemory) {
  int traced = 0;
  int untraced = 0;
  for (int kibibytes = 16; kibibytes <= 80; kibibytes += 4) {
    SCOPED_TRACE(kibibytes);
    const SmallDisk memory(shm_dir(), kibibytes);
    if (!memory.mounted()) GTEST_SKIP() << SmallDisk::kNoRight;
    EXPECT_EQ(run_program("actor", {"count 2000", "state 1 x", "brood 1"}, flight_recorder()).status, 0);
    for (const Args& command : {Args{"status"}, Args{"recover", "--force", "-o", output()}, Args{"clean"}}) {
      const Result result = shmtrace(command);
      EXPECT_LE(result.status, 1) << result;
      if (command[0] == "recover") ++(result.status == 0 ? traced : untraced);
    }
  }
  // Or the sizes miss the range in which the steps of start-up fail one by one.
  EXPECT_GT(traced, 0);
  EXPECT_GT(untraced, 0);
}

TEST_F(FaultTest, SharedMemoryThatFillsInMidRunCostsCountedEventsAndNoSignal) {
  const SmallDisk memory(shm_dir(), 1024);
  if (!memory.mounted()) GTEST_SKIP() << SmallDisk::kNoRight;
  start_session("discard", 1024);
  Process app = start_actor({"count 500"});
  memory.fill();
  tell(app, "count 1500");
  tell(app, "flood");
  tell(app, "calm");

  const Value before = status();
  const int64_t emitted = before["events"].integer() + before["lost"].integer();
  EXPECT_GT(before["lost_by_cause"]["no_memory"].integer(), 100'000);
  EXPECT_EQ(emitted % 1000, 0);
  for (const Args& command : {Args{"list"}, Args{"inspect"}, Args{"inspect", app.pid_text()}, Args{"clean"}})
    shmtrace_ok(command);
  EXPECT_EQ(int64_t(snapshot().lost), before["lost"].integer());

  Process collector = start_collector(output());
  shmtrace_ok({"flush"});
  tell(app, "count 100");
  const Trace trace = end_collector(collector);
  EXPECT_EQ(int64_t(numbers(trace).size() + trace.lost), emitted + 100);
  EXPECT_EQ(numbers(trace).back(), emitted + 99);
  EXPECT_TRUE(contains(shmtrace_ok({"print", output()}).out, "cause=no_memory"));
}

TEST_F(FaultTest, UnsoundSegmentsAreReportedAndTheSoundOneIsRecovered) {
  start_session("overwrite", 64);
  std::vector<pid_t> pids;
  Args paths;
  for (int i = 0; i < 7; ++i) {
    pids.push_back(run_program("actor", {"count 1000", "kill"}).pid);
    paths.push_back(segment_of(pids.back()));
  }
  cut(paths[1], 0);
  cut(paths[2], 100);
  overwrite(paths[3], 0, "scribble");
  poke<uint32_t>(paths[4], offsetof(shm::SegmentHeader, version), 2);
  cut(paths[5], kLayout.data + 8192);
  overwrite(paths[6], kLayout.data + 4096, std::string(200, '\xee'));
  const Args reasons = {"",
                        " is empty",
                        " is cut short within its header",
                        " is not a shmtrace segment",
                        " has format version 2, and this shmtrace reads version 1",
                        " is cut short; only what is sound",
                        " is damaged; only what is sound"};
  const auto check = [&](const Result& result) {
    EXPECT_EQ(result.status, 0) << result;
    for (size_t i = 1; i < paths.size(); ++i)
      EXPECT_TRUE(contains(result.err, paths[i].substr(shm_dir().size() + 1) + reasons[i]));
    const Trace trace = read_trace(output());
    EXPECT_EQ(numbers(of_process(trace.events, pids[0])), iota(1000));
    EXPECT_GT(numbers(of_process(trace.events, pids[5])).size(), 150U);
    EXPECT_GT(numbers(of_process(trace.events, pids[6])).size(), 850U);
    EXPECT_EQ(trace.count("app:n") + trace.lost, 3000U);
  };
  check(shmtrace({"recover", "-o", output()}));
  check(shmtrace(concat({"recover", "--force", "-o", output()}, paths)));
  check(shmtrace({"snapshot", "--force", "-o", output()}));
  for (size_t i = 1; i < paths.size(); ++i) {
    const Result inspected = shmtrace({"inspect", paths[i]});
    EXPECT_EQ(inspected.status, i < 5 ? 1 : 0);
    EXPECT_TRUE(contains(inspected.err, reasons[i]));
  }
  check(start_collector(output(), {"--force"}).stop(SIGTERM));
  shmtrace_ok({"clean"});
  EXPECT_EQ(segments(), Args{});
}

TEST_F(FaultTest, RandomScribblesGiveATraceThatBabeltraceReads) {
  start_session("overwrite", 2);
  const std::string original = segment_of(run_program("actor", {"state 1 x", "count 400", "crash"}).pid);
  const std::pair<uint64_t, uint64_t> parts[] = {{16, 600},
                                                 {1024, 384},
                                                 {shm::kCatalogueStart, 4000},
                                                 {kLayout.threads, 128},
                                                 {kLayout.words, 40},
                                                 {kLayout.headers, 640},
                                                 {kLayout.states, 128},
                                                 {kLayout.data, 200},
                                                 {kLayout.data, 16384}};
  std::mt19937_64 random(1);
  const pid_t sound = run_program("actor", {"count 50"}).pid;
  for (int round = 0; round < 4; ++round) {
    Args copies = {std::to_string(sound)};
    for (int copy = 1; copy <= 25; ++copy) {
      const std::string path = copies.emplace_back(scratch("segment-" + std::to_string(copy)));
      run_ok({"cp", original, path});
      poke<uint64_t>(path, offsetof(shm::SegmentHeader, id), copy);
      for (int scribble = 0; scribble < 6; ++scribble) {
        const auto [start, size] = parts[random() % std::size(parts)];
        const uint64_t values[] = {0, UINT64_MAX, random(), random() % 256, uint64_t{1} << random() % 64};
        poke(path, start + random() % size / 8 * 8, values[random() % std::size(values)]);
      }
    }
    EXPECT_EQ(numbers(of_process(recover(copies).events, sound)), iota(50));
  }
}

TEST_F(FaultTest, SegmentThatShrinksUnderACollectorAndATriggerIsReported) {
  start_session("overwrite", 64);
  Process collector = start_collector(output());
  Process trigger = start_shmtrace({"trigger", "-o", scratch("fired"), "--on", "app:rare", "--count", "1"});
  trigger.wait_for_stderr("watching");
  Process victim = start_actor({"count 100"});
  Process survivor = start_actor({"count 100"});
  shmtrace_ok({"flush"});
  cut(segment_of(victim.pid()), 0);
  collector.wait_for_stderr("is cut short");
  tell(survivor, "count 100");
  tell(survivor, "rare 1");

  const Result watched = trigger.wait();
  EXPECT_EQ(watched.status, 1);
  EXPECT_TRUE(contains(watched.err, "could not reach process " + victim.pid_text()));
  EXPECT_EQ(numbers(read_trace(scratch("fired/snapshot-000001"))), iota(200));
  victim.stop(SIGKILL);
  const Trace trace = end_collector(collector);
  EXPECT_EQ(numbers(of_process(trace.events, victim.pid())), iota(100));
  EXPECT_EQ(numbers(of_process(trace.events, survivor.pid())), iota(200));
}

TEST_F(FaultTest, CollectorKeepsItsProcessesAndWarnsWhenTheDirectoryIsDeleted) {
  start_session("wait");
  Process collector = start_collector(output());
  Process app = start_actor({"count 1000"});
  shmtrace_ok({"flush"});
  run_ok({"rm", "-r", shm_dir()});
  collector.wait_for_stderr("was deleted");
  tell(app, "count 5000");
  tell(app, "brood 2");
  EXPECT_EQ(run_program("actor", {"count 10"}).status, 0);
  tell(app, "count 1000");
  EXPECT_EQ(app.finish().status, 0);
  const Trace trace = end_collector(collector);
  EXPECT_EQ(numbers(trace), iota(7000));
  EXPECT_EQ(trace.count("shmtrace:process_end"), 1U);
}

TEST_F(FaultTest, CounterThatReadsBackwardsLeavesTheTraceInOrder) {
  start_session("overwrite", 64);
  const uint64_t begun = now_ns();
  const std::string original = segment_of(run_program("actor", {"count 1000", "kill"}).pid);
  const uint64_t ended = now_ns();
  const uint64_t time_record = kLayout.data + 3 * uint64_t{4096} + sizeof(shm::RecordHeader);
  for (const uint64_t step : {uint64_t{50'000}, uint64_t{1} << 33}) {
    for (const bool pair_too : {false, true}) {
      run_ok({"cp", original, scratch("saved")});
      auto time = peek<shm::TimeRecord>(original, time_record);
      time.base -= step;
      if (pair_too) time.pair.ticks -= step;
      poke(scratch("saved"), time_record, time);
      const Trace trace = recover({scratch("saved")});
      EXPECT_EQ(numbers(trace), iota(1000));
      EXPECT_GE(trace.events.front().time, begun);
      EXPECT_LE(trace.events.back().time, ended);
    }
  }
}

TEST_F(FaultTest, FloodBeforeARareMarkerLeavesAnExactGapInItsPlace) {
  start_session("discard", 1);
  Process app = start_actor({"count 100000"});
  const uint64_t flood_ended = now_ns();
  Process collector = start_collector(output());
  shmtrace_ok({"flush"});
  tell(app, "rare 5");
  const Trace trace = end_collector(collector);
  ASSERT_EQ(trace.losses.size(), 1U);
  EXPECT_EQ(numbers(trace), iota(100000 - trace.lost));
  EXPECT_GE(trace.losses[0].begin, trace.named("app:n").back().time);
  EXPECT_GT(trace.losses[0].end, trace.losses[0].begin);
  EXPECT_LE(trace.losses[0].end, flood_ended);
  EXPECT_EQ(trace.only("app:rare").integer("number"), 5);
}

TEST_F(FaultTest, FloodThatWrapsAFlightRecorderLeavesAnExactGapBeforeWhatIsKept) {
  start_session("overwrite", 1);
  const pid_t pid = run_program("actor", {"count 100000", "rare 5", "kill"}).pid;
  const Trace trace = recover();
  ASSERT_EQ(trace.losses.size(), 1U);
  EXPECT_EQ(numbers(trace), iota(100000 - trace.lost, int64_t(trace.lost)));
  EXPECT_LE(trace.losses[0].end, trace.named("app:n").front().time);
  EXPECT_EQ(trace.only("app:rare").integer("number"), 5);
  const Value gap = shmtrace_json({"inspect", std::to_string(pid), "--last", "1000"}).at(0);
  EXPECT_EQ(gap["kind"].string(), "lost");
  EXPECT_EQ(gap["count"].unsigned_integer(), trace.lost);
}

TEST_F(FaultTest, RestartedCollectorNeverDatesAThreadsEventsBeforeThoseInTheTrace) {
  start_session("overwrite", 64);
  Process app = start_actor({"count 10"});
  // The first collector's clock is made to differ from the second's by seconds rather than nanoseconds.
  const uint64_t time_record = kLayout.data + sizeof(shm::RecordHeader);
  const auto right = peek<shm::TimeRecord>(segment_of(app.pid()), time_record);
  auto ahead = right;
  ahead.base += uint64_t{1} << 33;
  poke(segment_of(app.pid()), time_record, ahead);
  Process collector = start_collector(output());
  shmtrace_ok({"flush"});
  shmtrace_ok({"flush"});
  collector.stop(SIGKILL);
  poke(segment_of(app.pid()), time_record, right);
  tell(app, "count 10");
  collector = start_collector(output());
  EXPECT_EQ(numbers(end_collector(collector)), iota(20));
}

}  // namespace
}  // namespace shmtrace::test
