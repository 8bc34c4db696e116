// calls_gtest COUNT: has GoogleTest register and run that many small tests.

#include <gtest/gtest.h>

#include <string>

namespace {

class Small : public testing::Test {
  void TestBody() override { EXPECT_EQ(testing::PrintToString(std::vector<int>{1, 2}), "{ 1, 2 }"); }
};

}  // namespace

int main(int argc, char** argv) {
  for (int left = argc > 1 ? std::stoi(argv[1]) : 0; left > 0; --left) {
    testing::RegisterTest("Small", std::to_string(left).c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [] { return new Small; });
  }
  GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest();
  return RUN_ALL_TESTS();
}
