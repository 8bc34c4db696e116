// report --locks --holds: how long locks were held, and where all of a wait went.
#include "test/support/support.h"
#include "test/trace/trace_maker.h"

namespace shmtrace::test {
namespace {

/// Times are in milliseconds.
class LockMaker : public TraceMaker {
 public:
  explicit LockMaker(const std::string& directory)
      : TraceMaker({.directory = directory}, 100'000'000'000, 1'000'000, {10, 10, 1}) {
    start(0, "app");
  }

  void acquire(uint64_t time, int32_t tid, const std::string& site, bool shared = false) {
    as({10, tid, 1})
        .add(time, "lock:acquire", {address(), {"shared", FieldType::kBool, shared}, stack({site})});
  }
  void release(uint64_t time, int32_t tid) { as({10, tid, 1}).add(time, "lock:release", {address()}); }
  void wait(uint64_t from, uint64_t to, int32_t tid, const std::string& site) {
    as({10, tid, 1})
        .begin(from, "lock:wait", {address(), {"name", "table"}, stack({site})})
        .end(to, "lock:wait");
  }

  uint64_t lock = 0x10;

 private:
  Field address() const { return {"lock", FieldType::kPointer, lock}; }
};

class HoldsTest : public TracingTest {
 protected:
  std::string dir() const { return scratch("trace"); }

  /// In milliseconds: the first lock's wait, its three parts, and its sum of holds and their longest.
  Numbers figures(const Args& options = {}) const {
    const Value row = shmtrace_json(concat({"report", "--locks", dir()}, options)).at(0);
    int64_t by_holders = 0;
    for (const Value& holder : row["holders"].items()) by_holders += holder["wait_ns"].integer();
    Numbers times = {row["wait_ns"].integer(), by_holders};
    for (const char* key : {"unknown_holder_ns", "handover_ns", "hold_ns", "max_hold_ns"})
      times.push_back(row[key].integer());
    for (int64_t& time : times) time /= 1'000'000;
    return times;
  }
};

TEST_F(HoldsTest, AWaitIsSplitAmongItsHoldersAndTheHandover) {
  {
    LockMaker maker(dir());
    maker.acquire(1, 10, "compact");
    maker.release(11, 10);
    maker.wait(5, 14, 11, "lookup");
    maker.acquire(14, 11, "lookup");
    maker.release(16, 11);
    maker.lock = 0x20;
    maker.acquire(20, 11, "count");
    maker.release(50, 11);
  }
  EXPECT_EQ(figures(), (Numbers{9, 6, 0, 3, 12, 10}));
  EXPECT_EQ(figures({"--tid", "11"}), (Numbers{9, 6, 0, 3, 2, 2}));
  EXPECT_EQ(shmtrace_json({"report", "--locks", dir()}).size(), 1U);
  EXPECT_EQ("\n" + shmtrace_ok({"report", "--locks", "--holds", dir()}).out, R"(
WAITED  WAITS   MAX   HELD  HOLDS    MAX  PID  LOCK
  9 ms      1  9 ms  12 ms      2  10 ms   10  table
  9 ms                                           waiter 11 app: lookup
  6 ms                                           holder 10 app: compact
  3 ms                                           no holder: waiters were waking up
                     10 ms      1  10 ms         taken in compact
                      2 ms      1   2 ms         taken in lookup
  0 ns      0  0 ns  30 ms      1  30 ms   10  0x20
                     30 ms      1  30 ms         taken in count
)");
}

TEST_F(HoldsTest, AHolderFromBeforeTheRecordingIsNotTakenForAHandover) {
  {
    LockMaker maker(dir());
    maker.wait(1, 10, 11, "lookup");
    maker.acquire(10, 11, "lookup");
    maker.release(11, 11);
    maker.release(8, 10);
  }
  EXPECT_EQ(figures(), (Numbers{9, 0, 7, 2, 1, 1}));
}

TEST_F(HoldsTest, AWaitThatTimesOutWithNoSignOfTheHolderHasAnUnknownOne) {
  LockMaker(dir()).wait(1, 10, 11, "lookup");
  EXPECT_EQ(figures(), (Numbers{9, 0, 9, 0, 0, 0}));
}

TEST_F(HoldsTest, ARecursiveHoldCountsOnceAndOneWithNoReleaseLastsToTheEnd) {
  {
    LockMaker maker(dir());
    maker.acquire(1, 10, "outer");
    maker.acquire(2, 10, "inner");
    maker.release(3, 10);
    maker.release(5, 10);
    maker.acquire(10, 10, "stuck");
    maker.wait(12, 30, 11, "lookup");
  }
  EXPECT_EQ(figures(), (Numbers{18, 18, 0, 0, 24, 20}));
}

TEST_F(HoldsTest, ReadersEachCountTheirOwnHold) {
  {
    LockMaker maker(dir());
    maker.acquire(1, 10, "read", true);
    maker.release(7, 10);
    maker.acquire(3, 12, "read", true);
    maker.release(11, 12);
    maker.wait(5, 12, 11, "write");
    maker.acquire(12, 11, "write");
    maker.release(13, 11);
  }
  EXPECT_EQ(figures(), (Numbers{7, 6, 0, 1, 15, 8}));
}

}  // namespace
}  // namespace shmtrace::test
