// mlockall under an ordinary user's limit, and the room that tracing leaves on the file system.
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

constexpr int kLimitKib = 8192;
constexpr size_t kEventsOfOneEmit = 100'000;

class LockedTest : public TracingTest {
 protected:
  void SetUp() override {
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_max < kLimitKib * 1024UL) GTEST_SKIP() << "this user may lock less than 8 MiB";
  }

  static ProcessOptions as_ordinary_user(const Args& env = {}) {
    return {.env = env, .before_exec = [] {
              prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
              set_limit(RLIMIT_MEMLOCK, kLimitKib * 1024UL)();
            }};
  }

  /// Records a command that emits `emits` times and ends with `room`.
  void expect_traced_within_a_quarter(const Args& command, size_t emits, const Args& env = {}) {
    const Result untraced = run_ok(command, as_ordinary_user({"SHMTRACE_OFF=1"}));
    const Recording recording = record_ok({"-e", "locker:event"}, command, as_ordinary_user(env));
    EXPECT_FALSE(contains(recording.out, "refused"));
    EXPECT_GE(std::stoi(recording.out), std::stoi(untraced.out) - kLimitKib / 4);
    EXPECT_TRUE(contains(recording.err, "locks its memory under a limit"));
    const Trace trace = recording.trace();
    EXPECT_EQ(trace.count("locker:event") + trace.lost, emits * kEventsOfOneEmit);
    if (env.empty()) {
      EXPECT_EQ(sorted(trace.values("locker:event", "n")), iota(emits * kEventsOfOneEmit));
    }
  }

  static std::string load() { return "load=" + program("emitter.so"); }
};

TEST_F(LockedTest, ProgramThatLinksTheRuntimeLocksAndIsTraced) {
  expect_traced_within_a_quarter({program("locker"), "lock", "emit", "room"}, 1);
}

TEST_F(LockedTest, RingThatWasInUseIsGivenUp) {
  const Args command = {program("locker"), "emit", "emit", "lock", "emit", "room"};
  const Recording recording = record_ok({}, command, as_ordinary_user());
  EXPECT_FALSE(contains(recording.out, "refused"));
  EXPECT_EQ(sorted(recording.trace().values("locker:event", "n")), iota(3 * kEventsOfOneEmit));
}

TEST_F(LockedTest, RuntimeThatIsLoadedAfterTheLockTraces) {
  expect_traced_within_a_quarter({program("plain_locker"), "lock", load(), "emit", "room"}, 1);
}

TEST_F(LockedTest, PluginsRuntimeLeavesRoomForItsHostsLock) {
  expect_traced_within_a_quarter({program("plain_locker"), load(), "lock", "emit", "room"}, 1);
}

TEST_F(LockedTest, ForkChildLocksAgain) {
  expect_traced_within_a_quarter({program("locker"), "lock", "emit", "fork", "lock", "emit", "room"}, 2);
}

TEST_F(LockedTest, RealTimeMemoryBeyondTheShareIsGivenUp) {
  expect_traced_within_a_quarter({program("locker"), "lock", "emit", "room"}, 1, {"SHMTRACE_REALTIME=256M"});
}

TEST_F(LockedTest, PreloadsFitToo) {
  const Recording recording =
      record_ok({"--malloc", "--locks"}, {program("locker"), "lock", "emit"}, as_ordinary_user());
  EXPECT_EQ(recording.out, "");
  EXPECT_EQ(recording.trace().count("locker:event"), kEventsOfOneEmit);
}

TEST_F(LockedTest, CallThatWouldFailAnywayCostsNoRing) {
  const Recording recording = record_ok({}, {program("locker"), "bloat", "lock", "emit"}, as_ordinary_user());
  EXPECT_EQ(recording.out, "refused\n");
  EXPECT_FALSE(contains(recording.err, "locks its memory"));
}

TEST_F(LockedTest, FlightRecorderKeepsTheNewestEventsAndTakesAFilter) {
  shmtrace_ok({"enable", "locker:event", "--filter", "n >= 50000"});
  run_ok({program("locker"), "lock", "emit", "emit"}, as_ordinary_user());
  shmtrace_ok({"snapshot", "-o", scratch("trace")});
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_GT(trace.count("locker:event"), 10'000U);
  EXPECT_EQ(trace.count("locker:event") + trace.lost, 2 * kEventsOfOneEmit - 50'000);
}

TEST_F(LockedTest, RingsLeaveAQuarterOfASmallFileSystemFree) {
  const Result result = run({"unshare", "--map-root-user", "--mount", "sh", "-c",
                             R"(mount -t tmpfs -o mode=700,size=16m none "$SHMTRACE_DIR" || exit 77
              for i in 1 2; do echo busy 3000000 | "$0" || exit 1; done
              df -k --output=avail "$SHMTRACE_DIR" | tail -n 1)",
                             program("pools")},
                            {.env = {"SHMTRACE_ENABLE=*"}});
  if (result.status == 77 || result.out.empty()) GTEST_SKIP() << "mounting a tmpfs needs a user namespace";
  const int free_kib = std::stoi(split_lines(result.out).back());
  // The second process takes its essentials from the reserve.
  EXPECT_GT(free_kib, 4096 - 512);
  EXPECT_LT(free_kib, 4096);
}

}  // namespace
}  // namespace shmtrace::test
