// --off-cpu: the stacks in which threads slept, by both of its ways.
#include <sys/syscall.h>

#include <csignal>

#include "test/profile/profile_fixture.h"

namespace shmtrace::test {
namespace {

class Sleeping : public ProfileTest {
 protected:
  /// `result` is of recording the workload's naps, which prints how long it was in each kind.
  static void expect_naps(const Result& result, const std::string& directory, const std::string& method) {
    const Args printed = split_words(result.out);
    const double long_ns = 1000 * std::stod(printed.at(0));
    const double short_ns = 1000 * std::stod(printed.at(1));
    const FoldedStacks stacks = folded(directory, {"--off-cpu"});
    EXPECT_NEAR(stacks.with({";_start;", ";main;naps;long_nap;nap;", "nanosleep"}), long_ns, long_ns / 10)
        << stacks;
    const double in_short = stacks.with({";_start;", ";main;naps;short_nap;nap;", "nanosleep"});
    EXPECT_GT(in_short, short_ns / 2) << stacks;
    // It may have been preempted in a nap, but never napped for less than it asked.
    EXPECT_GT(in_short + stacks.with({"[not sampled]"}), 180 * kMs) << stacks;
    EXPECT_LT(in_short, short_ns * 1.05) << stacks;
    EXPECT_LT(stacks.with({"light"}), kMs) << stacks;
    EXPECT_EQ(shmtrace_json({"report", "--profile", "--off-cpu", directory}).at(0)["method"].string(),
              method);
    EXPECT_GT(folded(directory).share({"light"}), 0.6);
  }

  void expect_sleep_from_before_the_recording(bool as_user) {
    Process server({build(), "serve"}, as_user ? user() : ProcessOptions{});
    server.expect_line("ready");
    Process recorder = start_profiling(server.pid(), {"--off-cpu"}, as_user);
    const uint64_t began = now_ns();
    ask(server);
    ask(server);
    const uint64_t lasted = now_ns() - began;
    EXPECT_EQ(recorder.stop(SIGINT).status, 0);
    const FoldedStacks stacks = folded(scratch("trace"), {"--off-cpu"});
    EXPECT_GT(stacks.with({"clone", ";wait_for_ever;", "pause"}), 0.9 * double(lasted)) << stacks;
    EXPECT_GT(stacks.with({";_start;", ";serve;", "read"}), 0) << stacks;
    EXPECT_EQ(server.finish().status, 0);
  }
};

TEST_F(Sleeping, RootGetsTheStackAtEachContextSwitch) {
  if (!may_sample_kernel()) GTEST_SKIP() << "needs root";
  const Recording recording = record_ok({"--profile", "--off-cpu"}, {build(), "naps"});
  expect_naps(recording, recording.directory, "switches");
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--profile", "--off-cpu", recording.directory}).out,
                       "asleep, from the stack at each context switch"));
  EXPECT_GE(recording.trace().count("profile:sleep"), 190U);
}

// A call that could stop a thread would kill the recorder. /proc gives no frame pointer, which -O0 needs.
TEST_F(Sleeping, AnOrdinaryUserSamplesSleepersWithoutStoppingThem) {
  if (std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) != 2)
    GTEST_SKIP() << "needs perf_event_paranoid 2";
  ProcessOptions options = user();
  options.before_exec = [] {
    drop_root_to(kNobody)();
    forbid({SYS_ptrace, SYS_tgkill, SYS_tkill}, SECCOMP_RET_KILL_PROCESS)();
  };
  std::vector<Args> builds = {{}};
#ifdef __x86_64__
  builds.insert(builds.end(), {{"-O0", "-fno-omit-frame-pointer"}, {"-fno-omit-frame-pointer"}});
#endif
  for (const Args& flags : builds) {
    const Result result = run_ok({tool_for_user(), "record", "--profile", "--off-cpu", "--force", "-o",
                                  scratch("trace"), "--", build(flags), "naps"},
                                 options);
    expect_naps(result, scratch("trace"), "sleepers");
  }
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--profile", "--off-cpu", scratch("trace")}).out,
                       "asleep, from sampling sleepers"));
  EXPECT_TRUE(
      contains(shmtrace_ok({"report", "--profile", scratch("trace")}).out, "without the time in the kernel"));
}

TEST_F(Sleeping, AThreadThatSleepsThroughTheWholeRecordingIsThere) {
  if (!may_sample_kernel() && !users_may_debug()) GTEST_SKIP() << "Yama hides other processes' stacks";
  expect_sleep_from_before_the_recording(false);
}

TEST_F(Sleeping, AnOrdinaryUserSeesSuchAThreadToo) {
  if (!users_may_sample() || !users_may_debug()) GTEST_SKIP() << "this kernel keeps that for root";
  expect_sleep_from_before_the_recording(true);
}

}  // namespace
}  // namespace shmtrace::test
