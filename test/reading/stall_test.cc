// How the commands that read traces treat shmtrace:stall.
#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

TEST_F(ReadingTest, StallsAreShownButSummedOnlyByNameAndNeverCounted) {
  MsTraceMaker(dir())
      .begin(0, "a:work")
      .begin(2, "shmtrace:stall")
      .end(5, "shmtrace:stall")
      .end(10, "a:work");

  EXPECT_EQ(printed({}), (Args{"0{a:work", "2{shmtrace:stall", "5}shmtrace:stall", "10}a:work"}));
  EXPECT_EQ(reported({}), Args{"a:work 1 10 10"});
  EXPECT_EQ(reported({"-e", "*"}), Args{"a:work 1 10 10"});
  EXPECT_EQ(reported({"-e", "shmtrace:stall"}), Args{"shmtrace:stall 1 3 3"});
  EXPECT_EQ(reported({"-e", "*", "-e", "shmtrace:*"}), (Args{"a:work 1 10 7", "shmtrace:stall 1 3 3"}));

  const std::string timeline = scratch("timeline.json");
  EXPECT_NE(shmtrace({"export", "-o", timeline, dir()}).err.find(": 2 events"), std::string::npos);
  EXPECT_NE(read_file(timeline).find(R"("ph":"B","name":"shmtrace:stall")"), std::string::npos);
  EXPECT_EQ(shmtrace({"export", "--format", "folded", "-o", "-", dir()}).out, "[unknown];a:work 10000000\n");
}

}  // namespace
}  // namespace shmtrace::test
