// A trace reads the same on one core as on two, where a second thread decodes it in batches.
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>

#include <cerrno>
#include <random>

#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

class ReadAheadTest : public ReadingTest {
 protected:
  static constexpr uint64_t kSteps = 12'000;

  // Runs of each kind of record, so that batches end for want of items, of values and of room for text.
  static void make_trace(const std::string& directory, uint32_t seed) {
    std::mt19937 random(seed);
    TraceMaker maker({.directory = directory}, kStart, 1, kMain);
    uint32_t kind = 0;
    for (uint64_t step = 0; step < kSteps; ++step) {
      if (random() % 1000 == 0) kind = random() % 3;
      if (random() % 500 == 0) maker.as({int32_t(seed), int32_t(seed + random() % 3), 1});
      const auto n = int64_t(step);
      const std::string text(random() % 2000 == 0 ? 60'000 : random() % 60, char('a' + step % 26));
      if (kind == 0) maker.enter(2 * step, "f").leave(2 * step + 1, "f");
      if (kind == 1) maker.add(2 * step, "app:wide", {{"a", n}, {"b", -n}, {"c", n}, {"d", n}, {"e", n}});
      if (kind == 2) maker.add(2 * step, "app:text", {{"n", n}, {"text", text}});
    }
  }

  static void keep_to_one_core() {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
  }
};

TEST_F(ReadAheadTest, OneCoreAndTwoGiveTheSameEvents) {
  for (uint32_t seed = 100; seed <= 500; seed += 100) {
    const Args traces = {scratch("a" + std::to_string(seed)), scratch("b" + std::to_string(seed))};
    make_trace(traces[0], seed);
    make_trace(traces[1], seed + 50);
    for (const Args& chosen : {Args{traces[0]}, traces}) {
      const Args command = concat({"print", "--json"}, chosen);
      const std::string direct = shmtrace_ok(command, {.before_exec = keep_to_one_core}).out;
      EXPECT_GE(split_lines(direct).size(), kSteps * chosen.size());
      EXPECT_TRUE(shmtrace_ok(command).out == direct) << "seed " << seed;
    }
  }
}

TEST_F(ReadAheadTest, ALimitThatForbidsAThreadChangesNothing) {
  make_trace(dir(), 1);
  // RLIMIT_NPROC does not bind root, so a filter gives the same answer.
  const auto forbid_threads = forbid({SYS_clone3}, SECCOMP_RET_ERRNO | EAGAIN);
  EXPECT_TRUE(shmtrace_ok({"print", dir()}, {.before_exec = forbid_threads}).out ==
              shmtrace_ok({"print", dir()}).out);
}

}  // namespace
}  // namespace shmtrace::test
