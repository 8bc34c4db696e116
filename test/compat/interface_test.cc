// The release's files, commands, options, variables, symbols, macros and JSON keys remain.
#include <algorithm>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

using ReleasedInterface = TracingTest;

TEST_F(ReleasedInterface, Remains) {
  const Args today = split_lines(run_ok({runfile("test/compat/list_interface.sh"), installed("")}).out);
  const Args released = split_lines(read_file(runfile("test/compat/released/interface.txt")));
  ASSERT_GT(released.size(), 400U);
  for (const std::string& item : released)
    EXPECT_TRUE(std::find(today.begin(), today.end(), item) != today.end()) << item << " is gone";
}

}  // namespace
}  // namespace shmtrace::test
