// Holds the runtime to the stack size that docs/markers.md states.

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

using StackUseTest = TracingTest;

TEST_F(StackUseTest, NoEventNeedsMoreStackThanTheManualStates) {
  const Args small_ring = {"--subbuf-size", "4K", "--num-subbuf", "2"};
  for (const Args& options : {Args{"--functions"}, Args{"--filter", "$thread != \"x\" && n >= 0"},
                              Args{"--malloc", "--locks", "--stack-depth", "64", "--hide", "main"}}) {
    SCOPED_TRACE(::testing::PrintToString(options));
    const Args lines = split_lines(record_ok(concat(small_ring, options), {program("stack_use")}).out);
    EXPECT_EQ(lines.size(), 7U);
    for (const std::string& line : lines) EXPECT_LE(std::stoi(split_words(line).at(1)), 4096) << line;
    shmtrace_ok({"enable", "stack:*"});  // The later runs have two sessions.
  }
}

}  // namespace
}  // namespace shmtrace::test
