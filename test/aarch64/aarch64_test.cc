// The runtime built for AArch64 and run under qemu-user, read by this machine's tools.

#include <csignal>

#include "test/ring/ring_checks.h"

namespace shmtrace::test {
namespace {

class Aarch64Test : public RingTest {
 protected:
  // qemu looks for every path under its -L directory first. That is how the program gets to see an AArch64
  // kernel's clock source, and so to use the virtual counter.
  Aarch64Test() {
    const std::string directory = scratch("root/sys/devices/system/clocksource/clocksource0");
    run_ok({"mkdir", "-p", directory});
    write_file(directory + "/current_clocksource", "arch_sys_counter\n");
    run_ok({"ln", "-sr", "/dev", scratch("root/dev")});  // The runtime walks to SHMTRACE_DIR from "/".
  }

  Args emulated(const std::string& name, const Args& args = {}) const {
    return concat({"qemu-aarch64", "-L", scratch("root"), program(name)}, args);
  }
};

TEST_F(Aarch64Test, WritersAndAReaderAgreeUnderStress) {
  const Result result = run(emulated("stress"));
  EXPECT_EQ(result.status, 0) << result;
}

TEST_F(Aarch64Test, SmallestRingAccountsForEventsOfEverySizeInEveryMode) {
  for (const char* mode : {"wait", "discard", "overwrite"}) check_sizes(emulated("emit_lines"), {mode, 8});
}

TEST_F(Aarch64Test, KilledProgramsSegmentIsRecovered) {
  const Result result = run(emulated("scenarios", {"end", "kill", "0"}), {.env = {"SHMTRACE_ENABLE=*"}});
  ASSERT_EQ(result.signal, SIGKILL) << result;
  EXPECT_EQ(recover(result.pid).values("ring:n", "n"), iota(3));
}

// The emulated counter has its own rate, and this machine's boot id. Code is translated as it first runs,
// which blurs the pairs of readings that date the events; at this machine's rate they would be tens of
// milliseconds off.
TEST_F(Aarch64Test, ForeignCounterIsDatedAtItsOwnRate) {
  constexpr int64_t kToleranceNs = 500'000;
  const Args gaps = {"0", "20000", "50000", "300000", "50000"};
  const Args command = emulated("scenarios", concat({"ticks"}, gaps));
  check_times(record_ok({}, command).trace(), gaps.size(), kToleranceNs);
  SCOPED_TRACE("recovered");
  check_times(recover(run_ok(command, {.env = {"SHMTRACE_ENABLE=*"}}).pid), gaps.size(), kToleranceNs);
}

TEST_F(Aarch64Test, VforkReturnsTwiceAndItsChildsEventIsCountedAsLost) {
  const Trace trace = record_ok({}, emulated("scenarios", {"vfork"})).trace();
  EXPECT_EQ(trace.only("ring:reaped").integer("status"), 7);
  EXPECT_EQ(trace.names().size(), 3U);
  EXPECT_EQ(trace.lost, 1U);
}

}  // namespace
}  // namespace shmtrace::test
