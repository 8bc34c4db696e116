// A thread's waits for a tool are in the trace and in the summary.
#include <csignal>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class StallTest : public TracingTest {
 protected:
  Process start_waiting_session() {
    shmtrace_ok({"create", "default", "--on-full", "wait", "--subbuf-size", "4K", "--num-subbuf", "4"});
    shmtrace_ok({"enable", "pool:*"});
    shmtrace_ok({"start"});
    return start_collector(scratch("trace"));
  }

  static bool is_in_futex(const Process& app) {
    return read_file("/proc/" + app.pid_text() + "/wchan").find("futex") != std::string::npos;
  }

  /// Whether one of the thread's stalls covers that stretch of time.
  static bool has_stall_over(const Trace& trace, int32_t tid, uint64_t from, uint64_t until) {
    const TraceEvents stalls = of_thread(trace.named("shmtrace:stall*"), tid);
    for (size_t begin = 0; begin + 1 < stalls.size(); begin += 2) {
      if (stalls[begin].time <= from && stalls[begin + 1].time >= until) return true;
    }
    return false;
  }
};

TEST_F(StallTest, WaitForRoomIsASpanOnThatThreadAndNotAnEvent) {
  Process collector = start_waiting_session();
  Process app = start("pools");
  collector.suspend();
  app.write_line("busy 5000");
  wait_until([&] { return is_in_futex(app); }, "the program to wait");
  const uint64_t from = now_ns();
  shmtrace_ok({"status"});
  const uint64_t until = now_ns();
  collector.signal(SIGCONT);
  app.expect_line("ok");

  const Result summary = collector.stop(SIGINT);
  EXPECT_TRUE(contains(summary.err, "5,000 events"));
  EXPECT_TRUE(contains(summary.err, "threads waited"));
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_EQ(trace.values("pool:event", "n"), iota(5000));
  EXPECT_TRUE(has_stall_over(trace, app.pid(), from, until));
}

TEST_F(StallTest, WaitThatEndsInALossIsRecordedToo) {
  Process collector = start_waiting_session();
  Process app = start("pools");
  collector.suspend();
  app.write_line("busy 5000");
  wait_until([&] { return is_in_futex(app); }, "the program to wait");
  const uint64_t from = now_ns();
  app.expect_line("ok");
  collector.signal(SIGCONT);

  EXPECT_TRUE(contains(collector.stop(SIGINT).err, "threads waited"));
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_GT(trace.lost, 0U);
  EXPECT_TRUE(has_stall_over(trace, app.pid(), from, from + 1'000'000'000));
}

TEST_F(StallTest, ProgramThatNeverWaitsHasNone) {
  write_file(scratch("input"), "busy 5000\n");
  const Recording recording = record({}, "pools", {}, {.stdin_file = scratch("input")});
  EXPECT_FALSE(contains(recording.err, "waited"));
  EXPECT_EQ(recording.trace().count("shmtrace:stall*"), 0U);
}

}  // namespace
}  // namespace shmtrace::test
