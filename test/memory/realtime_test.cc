// SHMTRACE_REALTIME.
#include <csignal>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

constexpr size_t kEventsInARound = 4;

class RealTimeTest : public TracingTest {
 protected:
  static Process start_loop(const std::string& size, const Args& args = {}) {
    Process app = start("loop", args, {.env = {"SHMTRACE_REALTIME=" + size}});
    app.expect_line("ready");
    return app;
  }

  static std::string run_rounds(Process& app, int rounds) {
    app.write_line(std::to_string(rounds));
    return app.read_line();
  }

  static void start_session(const std::string& name, const Args& options, const Args& rule = {}) {
    shmtrace_ok(concat({"create", name}, options));
    shmtrace_ok(concat({"enable", "loop:*", "-s", name}, rule));
    shmtrace_ok({"start", name});
  }

  static constexpr char kUndisturbed[] = "0 faults, 0 calls";
};

TEST_F(RealTimeTest, WithoutItEventsDoMakeSystemCalls) {
  start_session("flight", {});
  Process app = start_loop("0");
  app.write_line("1000");
  app.close_stdin();
  EXPECT_FALSE(contains(app.wait().out, " 0 calls"));
}

TEST_F(RealTimeTest, FlightRecorderWrapsWithNoFaultOrCall) {
  start_session("flight", {"--on-full", "overwrite"});
  for (const Args& args : {Args{}, Args{"fork"}}) {
    Process app = start_loop("4M", args);
    EXPECT_EQ(run_rounds(app, 100'000), kUndisturbed);
    ASSERT_EQ(app.finish().status, 0);
  }
  shmtrace_ok({"snapshot", "-s", "flight", "-o", scratch("trace")});
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_EQ(trace.values("loop:step", "n").back(), 99'999);
  EXPECT_EQ(trace.count("loop:*") + trace.lost, 2 * (100'000 * kEventsInARound + 1));
}

TEST_F(RealTimeTest, SessionsThatComeAndGoLaterCostNoFaultOrCall) {
  Process app = start_loop("8M");
  for (const char* name : {"first", "second", "third"}) {
    start_session(name, {}, {"--filter", "n > 10"});
    EXPECT_EQ(run_rounds(app, 50'000), kUndisturbed);
    shmtrace_ok({"snapshot", "-s", name, "-o", scratch(name)});
    EXPECT_GT(read_trace(scratch(name)).count("loop:step"), 0U);
    if (name != std::string("first")) shmtrace_ok({"destroy", name});
  }
}

TEST_F(RealTimeTest, WaitActsAsDiscardAndWhatDoesNotFitIsCounted) {
  shmtrace_ok({"create", "default", "--on-full", "wait"});
  shmtrace_ok({"enable", "loop:*"});
  shmtrace_ok({"start"});
  Process collector = start_collector(scratch("trace"));
  Process app = start_loop("1M");
  collector.suspend();
  EXPECT_EQ(run_rounds(app, 50'000), kUndisturbed);
  collector.signal(SIGCONT);
  shmtrace_ok({"flush"});
  EXPECT_EQ(run_rounds(app, 100), kUndisturbed);
  EXPECT_TRUE(contains(collector.stop(SIGINT).err, "SHMTRACE_REALTIME gives all its rings 1 MiB"));
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_GT(trace.lost, 0U);
  EXPECT_EQ(trace.count("loop:*") + trace.lost, 50'100 * kEventsInARound + 1);
  EXPECT_EQ(trace.values("loop:step", "n").back(), 50'099);
  EXPECT_EQ(trace.count("shmtrace:stall*"), 0U);
}

TEST_F(RealTimeTest, SizeIsReadAsTheToolsReadSizes) {
  shmtrace_ok({"enable", "loop:*"});
  for (const auto& [size, kibibytes] :
       {std::pair{"2097152", 2048}, {"3m", 3072}, {"1.5MiB", 1536}, {"5120KB", 5120}}) {
    Process app = start_loop(size);
    const std::string segment = shm_dir() + "/segment-" + app.pid_text() + "-*";
    const int used = std::stoi(run_ok({"sh", "-c", "du -k " + segment}).out);
    EXPECT_GE(used, kibibytes) << size;
    EXPECT_LT(used, kibibytes + 256) << size;
  }
}

TEST_F(RealTimeTest, ValueThatIsNoSizeIsReportedAndStillHonoured) {
  write_file(scratch("input"), "1000\n");
  for (const std::string value : {"1", "yes", "16 M", "-4M"}) {
    const Recording recording =
        record({}, "loop", {}, {.env = {"SHMTRACE_REALTIME=" + value}, .stdin_file = scratch("input")});
    EXPECT_TRUE(contains(recording.out, kUndisturbed));
    EXPECT_TRUE(contains(recording.err, "(loop) has a SHMTRACE_REALTIME that is not a size"));
  }
}

}  // namespace
}  // namespace shmtrace::test
