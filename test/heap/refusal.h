// Checks how a command refuses a bad command line.
#pragma once

#include "test/support/support.h"

namespace shmtrace::test {

inline void expect_refusal(const Result& result, std::string_view message) {
  EXPECT_EQ(result.status, 2) << result;
  EXPECT_TRUE(contains(result.err, message));
}

}  // namespace shmtrace::test
