// Counts the instructions of the event path with callgrind: a guard on speed that a noisy machine cannot
// move.

#include <map>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class Instructions : public IsolatedTest {
 protected:
  // The difference between two runs leaves out the start and the end.
  double each(const std::string& workload) const {
    constexpr int kCount = 50'000;
    const auto total = [&](int count) {
      const std::string said =
          run_ok({"valgrind", "--tool=callgrind", "--callgrind-out-file=" + scratch("out"), program("repeat"),
                  workload, std::to_string(count)},
                 {.env = {"SHMTRACE_ENABLE=on:*,function:*"}})
              .err;
      const std::string label = "Collected : ";
      return std::stod(said.substr(said.find(label) + label.size()));
    };
    return (total(2 * kCount) - total(kCount)) / kCount;
  }
};

TEST_F(Instructions, NoKindOfEventTakesMoreThanItsBudget) {
#ifndef __x86_64__
  GTEST_SKIP() << "the budgets are for x86-64";
#endif
  if (read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") != "tsc\n")
    GTEST_SKIP() << "the quick path needs the counter as the kernel's clock source";
  // What gcc 12 makes, and about a twentieth more. A span and a call are two events each.
  const std::map<std::string, double> budgets = {
      {"disabled", 5.5}, {"event", 64}, {"span", 148}, {"string", 126}, {"call", 171}};
  const double loop = each("nothing");
  for (const auto& [workload, budget] : budgets) {
    const double count = each(workload) - loop;
    EXPECT_LE(count, __GNUC__ == 12 ? budget : 1.1 * budget) << workload;
    EXPECT_GE(count, budget / 2) << workload << " was not recorded, or its budget is due to be lowered";
  }
}

}  // namespace
}  // namespace shmtrace::test
