// mlockall under an ordinary user's limit, and the room that tracing leaves on the file system.
#include <sys/resource.h>

#include <optional>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

constexpr int kLimitKib = 8192;
constexpr size_t kCrowd = 30;
constexpr size_t kEventsOfOneEmit = 100'000;

class LockedTest : public TracingTest {
 protected:
  void SetUp() override {
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_max < kLimitKib * 1024UL) GTEST_SKIP() << "this user may lock less than 8 MiB";
  }

  static ProcessOptions as_ordinary_user(const Args& env = {}) {
    return {.env = env, .before_exec = limit_locking(kLimitKib * 1024UL)};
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

TEST_F(LockedTest, PreloadBesideTheStaticRuntimeGivesUpRoomOnlyForARealLock) {
  const Recording unlocked = record_ok({"--malloc"}, {program("static_locker"), "emit"}, as_ordinary_user());
  EXPECT_FALSE(contains(unlocked.err, "locks its memory"));
  const Recording locked =
      record_ok({"--malloc"}, {program("static_locker"), "lock", "emit"}, as_ordinary_user());
  EXPECT_EQ(locked.out, "");
  EXPECT_EQ(locked.trace().count("locker:event"), kEventsOfOneEmit);
}

TEST_F(LockedTest, CallThatWouldFailAnywayCostsNoRing) {
  const Recording recording = record_ok({}, {program("locker"), "bloat", "lock", "emit"}, as_ordinary_user());
  EXPECT_EQ(recording.out, "refused\n");
  EXPECT_FALSE(contains(recording.err, "locks its memory"));
}

#ifdef __x86_64__
TEST_F(LockedTest, LockThatThePatchLibraryLeavesNoRoomForIsWarnedOf) {
  const Recording recording = record_ok({"--patch", "main"}, {program("locker"), "lock"}, as_ordinary_user());
  EXPECT_EQ(recording.out, "refused\n");
  EXPECT_TRUE(contains(recording.err, "failed to lock its memory"));
}
#endif

TEST_F(LockedTest, FlightRecorderKeepsTheNewestEventsAndTakesAFilter) {
  shmtrace_ok({"enable", "locker:event", "--filter", "n >= 50000"});
  run_ok({program("locker"), "lock", "emit", "emit"}, as_ordinary_user());
  shmtrace_ok({"snapshot", "-o", scratch("trace")});
  const Trace trace = read_trace(scratch("trace"));
  EXPECT_GT(trace.count("locker:event"), 10'000U);
  EXPECT_EQ(trace.count("locker:event") + trace.lost, 2 * kEventsOfOneEmit - 50'000);
}

TEST_F(LockedTest, EveryToolTellsOfTheLimit) {
  const char* warning = "locks its memory under a limit, so all its rings have 640 KiB";
  EXPECT_TRUE(contains(record_ok({}, {program("locker"), "lock"}, as_ordinary_user()).err, warning));
  shmtrace_ok({"enable", "locker:event"});
  run_ok({program("locker"), "lock", "emit", "emit"}, as_ordinary_user());
  EXPECT_TRUE(contains(shmtrace_ok({"status"}).out, "640 KiB for all its rings under 'ulimit -l'"));
  EXPECT_GT(shmtrace_json({"status"}).at(0)["ring_fill"].number(), 0.5);
  const std::string pid = shmtrace_json({"inspect"}).at(0)["pid"].text();
  EXPECT_TRUE(contains(shmtrace_ok({"inspect", pid}).err, warning));
  EXPECT_TRUE(contains(shmtrace_ok({"recover", "-o", scratch("recovered")}).err, warning));
}

TEST_F(LockedTest, ThreadsThatStartAfterABusyOneAllFindRoom) {
  const Recording recording =
      record_ok({}, {program("locker"), "emit", "lock", "emit", "crowd"}, as_ordinary_user());
  EXPECT_EQ(recording.out, "");
  EXPECT_EQ(recording.trace().count("locker:brief"), kCrowd);
}

TEST_F(LockedTest, LockSucceedsBesideThreadsThatWereBusy) {
  const Recording recording = record_ok({}, {program("locker"), "pool", "lock"}, as_ordinary_user());
  EXPECT_EQ(recording.out, "");
  EXPECT_EQ(recording.trace().lost, 0U);
}

class SmallFileSystemTest : public TracingTest {
 protected:
  /// The KiB that are left of 16 MiB by a flight recorder, and by a file that is written before or after it
  /// starts.
  static std::optional<int> free_after(int mebibytes_before, int mebibytes_after) {
    const Result result =
        run({"unshare", "--map-root-user", "--mount", "sh", "-c",
             R"(mount -t tmpfs -o mode=700,size=16m none "$SHMTRACE_DIR" || exit 77
              cd "$SHMTRACE_DIR"; head -c "$1"M /dev/zero > before; mkfifo in out
              "$0" < in > out & exec 3> in 4< out
              echo busy 1 >&3; read -r ok <&4; head -c "$2"M /dev/zero > after
              echo busy 3000000 >&3; read -r ok <&4
              df -k --output=avail . | tail -n 1)",
             program("pools"), std::to_string(mebibytes_before), std::to_string(mebibytes_after)},
            {.env = {"SHMTRACE_ENABLE=*"}});
    if (result.status == 77 || contains(result.err, "unshare")) return std::nullopt;
    return std::stoi(result.out);
  }
};

TEST_F(SmallFileSystemTest, RingsLeaveAQuarterFree) {
  const std::optional<int> free_kib = free_after(11, 0);
  if (!free_kib) GTEST_SKIP() << "mounting a tmpfs needs a user namespace";
  EXPECT_NEAR(*free_kib, 4096, 64);
}

TEST_F(SmallFileSystemTest, RingsTakeAnEighthAtMostOnOneMeasurement) {
  const std::optional<int> free_kib = free_after(0, 10);
  if (!free_kib) GTEST_SKIP() << "mounting a tmpfs needs a user namespace";
  EXPECT_NEAR(*free_kib, 6144 - 2048, 384);
}

}  // namespace
}  // namespace shmtrace::test
