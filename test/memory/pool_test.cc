// Thread pools and several sessions. The benchmark has the costs; these check what decides them.
#include <cstddef>
#include <fstream>
#include <set>

#include "shm/segment.h"
#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class PoolTest : public TracingTest {
 protected:
  static void tell(Process& app, const std::string& line) {
    app.write_line(line);
    app.expect_line("ok");
  }

  /// Each claim and each delivery takes one.
  uint64_t stamps_given() const {
    uint64_t stamp = 0;
    std::ifstream segment(shm_dir() + "/" + list_directory(shm_dir()).back());
    segment.seekg(offsetof(shm::SegmentHeader, stamp)).read(reinterpret_cast<char*>(&stamp), sizeof stamp);
    return stamp;
  }

  Trace snapshot(const std::string& session) {
    shmtrace_ok({"snapshot", "-s", session, "-o", scratch(session)});
    return read_trace(scratch(session));
  }
};

TEST_F(PoolTest, BusyThreadChangesSubBuffersRarelyBesideAnyNumberOfOthers) {
  constexpr uint64_t kBytes = 400'000 * 16;
  Process app = start("pools", {}, {.env = {"SHMTRACE_ENABLE=*"}});
  for (const char* others : {"idle 64", "ended 200", "idle 700"}) {
    tell(app, others);
    const uint64_t before = stamps_given();
    tell(app, "busy 400000");
    const uint64_t changes = (stamps_given() - before) / 2;
    EXPECT_GT(changes, 0U) << others;
    // The smallest size would take eight times as many.
    EXPECT_LT(changes, kBytes / 32768 + 100) << others;
  }
}

TEST_F(PoolTest, LargeEventsAreKeptBesideIdleThreads) {
  write_file(scratch("input"), "idle 80\nlarge 50\n");
  const Trace trace = record_trace({"--on-full", "discard"}, "pools", {}, {.stdin_file = scratch("input")});
  EXPECT_EQ(trace.values("pool:large", "n"), iota(50));
  EXPECT_EQ(trace.lost, 0U);
}

TEST_F(PoolTest, FixedMemoryThatABusyThreadUsedServesManyQuietOnes) {
  Process app = start("pools", {}, {.env = {"SHMTRACE_ENABLE=*", "SHMTRACE_REALTIME=1M"}});
  tell(app, "busy 500000");
  tell(app, "idle 60");
  tell(app, "large 1");
  tell(app, "busy 10");
  const Trace trace = snapshot("default");
  EXPECT_EQ(trace.values("pool:event", "n").back(), 9);
  std::set<int32_t> threads;
  for (const TraceEvent& event : trace.named("brief:event")) threads.insert(event.tid);
  EXPECT_EQ(threads.size(), 60U);
}

TEST_F(PoolTest, JumpsOutOfRealTimeEventsDoNotUseUpTheMemory) {
  shmtrace_ok({"create", "default", "--on-full", "overwrite", "--subbuf-size", "4K", "--num-subbuf", "1024"});
  shmtrace_ok({"start"});
  shmtrace_ok({"enable", "*"});
  Process app = start("pools", {}, {.env = {"SHMTRACE_REALTIME=256K"}});
  tell(app, "jumps 5000");
  tell(app, "busy 5000");
  EXPECT_EQ(snapshot("default").values("pool:event", "n"), iota(5000));
}

class SessionsOnAClock : public PoolTest, public ::testing::WithParamInterface<std::string> {};

// Their sub-buffers differ in size, so one ring often has room where another has none.
TEST_P(SessionsOnAClock, EachGetsEveryEventOnceWithTheSameFields) {
  constexpr size_t kRounds = 5000;
  for (const auto& [session, size] : {std::pair{"small", "4K"}, {"large", "256K"}}) {
    shmtrace_ok({"create", session, "--subbuf-size", size, "--num-subbuf", "1024", "--on-full", "overwrite"});
    shmtrace_ok({"enable", "pool:*", "-s", session});
    shmtrace_ok({"start", session});
  }
  Process app = start("pools", {}, {.env = {"SHMTRACE_CLOCK=" + GetParam()}});
  tell(app, "mixed " + std::to_string(kRounds));
  for (const char* session : {"small", "large"}) {
    const Trace trace = snapshot(session);
    EXPECT_EQ(trace.values("pool:four", "b"), iota(kRounds, 2));
    EXPECT_EQ(trace.values("pool:text", "n"), iota(kRounds));
    EXPECT_EQ(trace.strings("pool:text", "text").back(), "odd");
    EXPECT_EQ(trace.count("pool:span*"), 2 * kRounds);
    EXPECT_EQ(trace.lost, 0U);
  }
}

INSTANTIATE_TEST_SUITE_P(Clock, SessionsOnAClock, ::testing::Values("counter", "monotonic"),
                         [](const auto& clock) { return clock.param; });

}  // namespace
}  // namespace shmtrace::test
