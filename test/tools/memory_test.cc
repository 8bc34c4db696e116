// The tools' memory, and what they leave in shared memory, follow use however long they run.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>

#include "shm/control.h"
#include "shm/segment.h"
#include "test/crash/crash_fixture.h"

namespace shmtrace::test {
namespace {

constexpr uint64_t kMebibyte = uint64_t{1} << 20;

template <class T>
T peek(const std::string& path, uint64_t offset) {
  const shm::Fd file = shm::open_at(AT_FDCWD, path.c_str(), O_RDONLY);
  T value{};
  EXPECT_EQ(pread(file.get(), &value, sizeof value, off_t(offset)), ssize_t(sizeof value)) << path;
  return value;
}

class ToolMemoryTest : public CrashTest {
 protected:
  static ProcessOptions tight_limits() {
    return {.before_exec = [] {
      set_limit(RLIMIT_AS, 160 * kMebibyte)();
      set_limit(RLIMIT_DATA, 64 * kMebibyte)();
    }};
  }

  /// A word of the SessionLive of `default`.
  uint64_t live_word(size_t offset) const {
    return peek<uint64_t>(shm_dir() + "/control", offsetof(shm::Control, sessions) + offset);
  }
  uint64_t heartbeat() const { return live_word(offsetof(shm::SessionLive, heartbeat)); }
  uint64_t backlogged_until() const { return live_word(offsetof(shm::SessionLive, backlogged_until_ns)); }

  /// Returns a collector that is stuck in loading symbols until open_gate().
  Process start_gated_collector() {
    write_file(scratch("gate"), "");
    Process collector({installed("bin/shmtrace-collector"), "-o", output()},
                      {.env = {"LD_PRELOAD=" + program("slow_symbols.so"), "GATE=" + scratch("gate")}});
    collector.wait_for_stderr("loading");
    return collector;
  }
  void open_gate() const { std::filesystem::remove(scratch("gate")); }

  /// Leaves 100 MB of unread events in ended processes.
  static void run_short_processes() {
    for (int i = 0; i < 25; ++i) ASSERT_EQ(run_program("bulk", {"1000"}).status, 0);
  }
};

TEST_F(ToolMemoryTest, EveryCommandHandlesFortyProcessesInLittleAddressSpace) {
  start_session("overwrite", 64);
  std::vector<Process> apps;
  apps.reserve(40);
  for (int i = 0; i < 40; ++i) apps.push_back(start_actor({"count 10"}));
  Process collector = start_collector(output(), {}, tight_limits());
  for (Process& app : apps) tell(app, "count 1000");
  for (const Args& command : std::vector<Args>{{"list"},
                                               {"status"},
                                               {"inspect"},
                                               {"inspect", apps[0].pid_text()},
                                               {"top", "--interval", "10ms"},
                                               {"snapshot", "-o", scratch("now")},
                                               {"disable", "app:n"},
                                               {"flush"}}) {
    const Result result = shmtrace(command, tight_limits());
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_FALSE(contains(result.err, "warning"));
  }
  for (Process& app : apps) tell(app, "count 1");
  EXPECT_EQ(read_trace(scratch("now")).count("app:n"), 40U * 1010);
  EXPECT_EQ(end_collector(collector).count("app:n"), 40U * 1010);
}

TEST_F(ToolMemoryTest, RingLargerThanTheAddressSpaceIsRecovered) {
  start_session("overwrite", 256, "1M");
  ASSERT_EQ(run_program("bulk", {"45000"}).status, 0);
  const Result result = shmtrace({"recover", "-o", output()}, tight_limits());
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_TRUE(contains(result.err, "45,000 events, 0 lost"));
}

TEST_F(ToolMemoryTest, CollectorFollowsASegmentThatGrowsAfterItWasDeleted) {
  start_session("wait", 4096);
  Process collector = start_collector(output());
  Process app = start_actor({"count 1"});
  shmtrace_ok({"flush"});
  std::filesystem::remove(segment_of(app.pid()));
  collector.suspend();
  tell(app, "count 40000");
  for (int key = 0; key < 100; ++key) tell(app, "state " + std::to_string(key) + " x");
  collector.signal(SIGCONT);
  const Trace trace = end_collector(collector);
  EXPECT_EQ(numbers(trace), iota(40001));
  EXPECT_EQ(trace.count("app:state"), 100U);
}

TEST_F(ToolMemoryTest, SegmentThatIsCutShortIsReadUnderALimitOnData) {
  start_session("overwrite", 64);
  const std::string segment = segment_of(run_program("actor", {"state 1 x", "count 1000", "kill"}).pid);
  constexpr shm::Layout kLayout = shm::Layout::for_size(shm::kMaxSegmentSize);
  for (const uint64_t size : {kLayout.data + 8192, kLayout.headers, kLayout.threads}) {
    std::filesystem::resize_file(segment, size);
    const Result result = shmtrace({"recover", "--force", "-o", output(), segment}, tight_limits());
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_TRUE(contains(result.err, "is cut short; only what is sound"));
  }
}

TEST_F(ToolMemoryTest, LaterRecordingsReuseFunctionTablesAndGetTheirOwnFilter) {
  Process app = start("stepper");
  app.expect_line("ready");
  const auto data_used = [&] {
    return peek<uint64_t>(segment_of(app.pid()), offsetof(shm::SegmentHeader, data_used));
  };
  uint64_t early = 0;
  for (int round = 0; round < 8; ++round) {
    const std::string hidden = round % 2 == 0 ? "left" : "right";
    Process recorder = start_shmtrace({"record", "--force", "-o", output(), "--pid", app.pid_text(),
                                       "--on-full", "wait", "--hide", hidden});
    recorder.wait_for_stderr("recording process");
    tell(app, "");
    ASSERT_EQ(recorder.stop(SIGINT).status, 0);
    const std::string printed = shmtrace_ok({"print", output()}).out;
    EXPECT_FALSE(contains(printed, hidden));
    EXPECT_TRUE(contains(printed, round % 2 == 0 ? "right" : "left"));
    // A thread keeps its last sub-buffer into the next session, so the second recording needs one more.
    if (round == 2) early = data_used();
  }
  EXPECT_EQ(data_used(), early);
}

TEST_F(ToolMemoryTest, ChunkDescribesOnlyTheStacksThatItUses) {
  Process recorder =
      start_shmtrace({"record", "--malloc", "--rotate-size", "4K", "-o", output(), "--", program("stacks")});
  recorder.expect_line("ready");
  for (int burst = 0; burst < 3; ++burst) {
    tell(recorder, "");
    shmtrace_ok({"flush", "record-" + recorder.pid_text()});
  }
  ASSERT_EQ(recorder.finish().status, 0);

  size_t late_allocations = 0;
  size_t stacks_at_end = 0;
  for (const std::string& name : list_directory(output())) {
    if (!name.starts_with("chunk-")) continue;
    const std::string chunk = output() + "/" + name;
    size_t found = 0;
    for (const std::string& line : split_lines(shmtrace_ok({"print", "--json", chunk}).out))
      found += contains(line, "\"size\":77") && contains(line, "allocate_later") ? 1 : 0;
    late_allocations += found;
    if (found == 0) continue;
    stacks_at_end = std::ranges::count_if(split_lines(read_file(chunk + "/metadata")), [](const auto& line) {
      return line.starts_with("/* shmtrace:stack ");
    });
  }
  EXPECT_EQ(late_allocations, 3000U);
  EXPECT_GT(stacks_at_end, 0U);
  EXPECT_LT(stacks_at_end, 10U);
}

TEST_F(ToolMemoryTest, HeartbeatGoesOnWhileSymbolsAreLoaded) {
  start_session("wait");
  Process app = start("stepper");
  app.expect_line("ready");
  Process collector = start_gated_collector();
  const uint64_t before = heartbeat();
  wait_until([&] { return heartbeat() >= before + 5; }, "five more beats");
  open_gate();
  EXPECT_EQ(end_collector(collector).count("function:call"), 1U);
}

TEST_F(ToolMemoryTest, NewWritersAreHeldBackWhileEndedProcessesHoldTooMuch) {
  start_session("discard", 128, "256K");
  Process app = start("stepper");
  app.expect_line("ready");
  run_short_processes();
  Process collector = start_gated_collector();
  const uint64_t lease = backlogged_until();
  EXPECT_NE(lease, 0U);
  wait_until([&] { return backlogged_until() > lease; }, "the backlog's lease to be renewed");
  run_program("bulk", {"7"});
  open_gate();
  shmtrace_ok({"flush"});
  EXPECT_EQ(backlogged_until(), 0U);
  run_program("bulk", {"3"});
  shmtrace_ok({"flush"});
  EXPECT_EQ(status()["written"].integer(), 25'004);
  EXPECT_EQ(status()["lost_by_cause"]["ring_full"].integer(), 7);
}

TEST_F(ToolMemoryTest, OverwriteSessionSkipsAndCountsTheOldestEndedProcessesEvents) {
  start_session("overwrite", 128, "256K");
  run_short_processes();
  Process collector = start_collector(output());
  shmtrace_ok({"flush"});
  const Value counts = status();
  const int64_t overwritten = counts["lost_by_cause"]["overwritten"].integer();
  EXPECT_GT(overwritten, 5'000);
  EXPECT_LT(overwritten, 9'000);
  EXPECT_EQ(counts["written"].integer() + overwritten, 25'000);
}

}  // namespace
}  // namespace shmtrace::test
