// GoogleTest's own sources, with two of its samples and a test that throws through its frames.
#include "samples/sample1.cc"
#include "samples/sample1_unittest.cc"
#include "samples/sample3_unittest.cc"
#include "src/gtest-all.cc"
#include "src/gtest_main.cc"

TEST(Vector, ThrowsPastItsEnd) { EXPECT_THROW((void)std::vector<int>(1).at(1), std::out_of_range); }
