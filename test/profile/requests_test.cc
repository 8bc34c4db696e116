// Samples and markers in one trace: what ran inside a slow span, in a recording and in a trigger's snapshot.
#include <sched.h>

#include <utility>

#include "test/profile/profile_fixture.h"

namespace shmtrace::test {
namespace {

class SlowRequests : public ProfileTest {
 protected:
  Recording record_requests(const Args& options, const Args& wrapper = {}) {
    write_file(scratch("input"), "ffffffffffsffffffffff");
    return record_ok(options, concat(wrapper, {program("requests")}), {.stdin_file = scratch("input")});
  }

  static Value expect_slowest_says_why(const std::string& directory) {
    Value slowest = shmtrace_json({"report", "--slowest", "1", directory}).at(0);
    const Value& hot = slowest["hot"].at(0);
    EXPECT_EQ(hot["name"].string(), "spin") << slowest;
    EXPECT_EQ(hot["stack"].at(1)["function"].string(), "compress");
    EXPECT_GT(hot["self_ns"].number(), 130 * kMs);
    const Value& slept = slowest["slept"].at(0);
    EXPECT_TRUE(contains(slept["stack"].text(), "wait_for_disk"));
    EXPECT_GT(slept["asleep_ns"].number(), 99 * kMs);
    return slowest;
  }

  /// Starts `requests` in the flight recorder, and a trigger for its slow requests.
  std::pair<Process, Process> start_watched(const Args& options, const char* snapshots = "1") {
    shmtrace_ok({"enable", "*"});
    Process server = start("requests");
    server.expect_line("ready");
    Process trigger = start_shmtrace(concat({"trigger", "-o", scratch("slow"), "--on", "app:request", "-n",
                                             snapshots, "--slower-than", "250ms", "--pid", server.pid_text()},
                                            options));
    trigger.wait_for_stderr("watching");
    return {std::move(server), std::move(trigger)};
  }
};

TEST_F(SlowRequests, WithinProfilesOnlyTheChosenSpans) {
  const std::string trace = record_requests({"--profile", "--off-cpu"}).directory;
  EXPECT_GT(folded(trace).with({"between_requests"}), 20 * kMs);
  const FoldedStacks all = folded(trace, {"--within", "app:request"});
  EXPECT_GT(all.with({"handle;look_up"}), 20 * kMs) << all;
  EXPECT_EQ(all.with({"between_requests"}), 0) << all;

  const Args only_slow = {"--within", "app:request", "--min-duration", "250ms"};
  const FoldedStacks slow = folded(trace, only_slow);
  EXPECT_GT(slow.share({"requests;", "handle;compress"}), 0.9) << slow;
  EXPECT_EQ(slow.with({"look_up"}), 0) << slow;
  EXPECT_GT(folded(trace, concat(only_slow, {"--off-cpu"})).share({"handle;wait_for_disk"}), 0.9);

  expect_slowest_says_why(trace);
  const std::string text = shmtrace_ok({"report", "--slowest", "1", trace}).out;
  EXPECT_TRUE(contains(text, "running spin (spin.h:"));
  EXPECT_TRUE(contains(text, ") <- wait_for_disk"));
}

TEST_F(SlowRequests, SamplesAndSwitchesMatchTheSpansOfAnotherPidNamespace) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "--sched would preload a sanitized runtime into unshare";
#endif
  const Args wrapper = {"unshare", "-pmf", "--mount-proc"};
  if (run(concat(wrapper, {"true"})).status != 0) GTEST_SKIP() << "needs root";
  const Value slowest =
      expect_slowest_says_why(record_requests({"--profile", "--off-cpu", "--sched"}, wrapper).directory);
  EXPECT_EQ(slowest["pid"].integer(), 1);
  EXPECT_GT(slowest["asleep_ns"].number(), 99 * kMs);
}

TEST_F(SlowRequests, ATriggersSnapshotSaysWhyTheRequestWasSlow) {
  if (!may_sample_kernel() && !users_may_debug()) GTEST_SKIP() << "Yama hides other processes' stacks";
  auto [server, trigger] = start_watched({"--sched", "--profile", "--off-cpu", "--before", "0"});
  Process other = start("requests");
  other.expect_line("ready");
  ask(other, "s");
  ask(server, "ffffffffffs");
  const Result result = trigger.wait();
  EXPECT_TRUE(contains(result.err, "in process " + server.pid_text()));
  const std::string snapshot = scratch("slow/snapshot-000001");
  const Value slowest = expect_slowest_says_why(snapshot);
  EXPECT_GT(slowest["asleep_ns"].number(), 99 * kMs);
  EXPECT_GT(slowest["on_cpu_ns"].number(), 150 * kMs);
  const FoldedStacks stacks = folded(snapshot);
  EXPECT_GT(stacks.share({"requests;", "compress"}), 0.9) << stacks;
  EXPECT_EQ(stacks.with({"look_up"}), 0) << "they ran before the window";
  EXPECT_GT(read_trace(snapshot).count("profile:cpu"), 100U);
}

TEST_F(SlowRequests, SnapshotsThatOverlapHaveEachSampleOnce) {
  auto [server, trigger] = start_watched({"--profile"}, "2");
  ask(server, "s");
  trigger.wait_for_stderr("snapshot-000001");
  ask(server, "s");
  EXPECT_EQ(trigger.wait().status, 0);
  const double in_second = folded(scratch("slow/snapshot-000002")).with({"compress"});
  EXPECT_GT(in_second, 300 * kMs);
  EXPECT_EQ(folded(scratch("slow/snapshot-000001"), {scratch("slow/snapshot-000002")}).with({"compress"}),
            in_second);
}

// The request makes 400,000 sleeps on one CPU, and each has two events.
TEST_F(SlowRequests, ATriggerKeepsOnlyTheLastMomentsAndCountsTheRest) {
  auto [server, trigger] = start_watched({"--sched", "--filter", "kind == " + std::to_string('s')});
  run_ok({"taskset", "-a", "-p", "-c", std::to_string(sched_getcpu()), server.pid_text()});
  ask(server, "ps");
  EXPECT_EQ(trigger.wait().status, 0);
  double kept = 0;
  double lost = 0;
  for (const Value& row :
       shmtrace_json({"report", "--all", "-e", "sched:*", scratch("slow/snapshot-000001")})) {
    kept += row["count"].number();
    lost = row["lost"].number();
  }
  EXPECT_GT(kept, 1000);
  EXPECT_LE(kept, 470'000);
  EXPECT_GE(kept + lost, 750'000);
}

}  // namespace
}  // namespace shmtrace::test
