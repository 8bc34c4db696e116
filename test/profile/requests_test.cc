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
  const Args wrapper = {"unshare", "-pmf", "--mount-proc"};
  if (run(concat(wrapper, {"true"})).status != 0) GTEST_SKIP() << "needs root";
  const Value slowest =
      expect_slowest_says_why(record_requests({"--profile", "--off-cpu", "--sched"}, wrapper).directory);
  EXPECT_EQ(slowest["pid"].integer(), 1);
  EXPECT_GT(slowest["asleep_ns"].number(), 99 * kMs);
}

}  // namespace
}  // namespace shmtrace::test
