// Traces that are read together and hold the same events.
#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

class OverlapTest : public ReadingTest {
 protected:
  /// A trace with an event at each of the times.
  std::string trace_at(const std::vector<uint64_t>& times, Origin origin = kMain, int64_t start_time = 1,
                       const std::string& host = "") {
    std::string directory = scratch("t" + std::to_string(++count_));
    MsTraceMaker maker({.directory = directory, .host = host});
    maker.as(origin).add(0, "shmtrace:process_start", {{"start_time", start_time}});
    for (const uint64_t ms : times) maker.add(ms, "e:e");
    return directory;
  }
  static std::string said_of(const Args& traces) { return shmtrace_ok(concat({"report"}, traces)).err; }

 private:
  int count_ = 0;
};

TEST_F(OverlapTest, EveryReadingCommandWarnsOfTwoSnapshotsWithCommonEvents) {
  write_file(scratch("jobs"), "3\n");
  run_ok({program("worker")}, {.env = {"SHMTRACE_ENABLE=*"}, .stdin_file = scratch("jobs")});
  shmtrace_ok({"snapshot", "-o", scratch("a")});
  shmtrace_ok({"snapshot", "-o", scratch("b")});
  for (const Args& command : {Args{"print"}, Args{"report"}, Args{"export", "--format", "csv", "-o", "-"}}) {
    EXPECT_TRUE(contains(shmtrace_ok(concat(command, {scratch("a"), scratch("b")})).err,
                         "'" + scratch("a") + "' and '" + scratch("b") + "' hold process "));
    EXPECT_FALSE(contains(shmtrace_ok(concat(command, {scratch("a"), scratch("a")})).err, "twice"));
  }
}

TEST_F(OverlapTest, AnyCommonTimeOfOneImageIsAnOverlap) {
  const std::string first = trace_at({10, 20, 30});
  for (const std::vector<uint64_t>& times : {std::vector<uint64_t>{25, 40}, {15}, {30, 40}, {5, 50}})
    EXPECT_TRUE(contains(said_of({first, trace_at(times)}), "hold process 10 over the same time, so"));
  EXPECT_TRUE(contains(said_of({first, trace_at({25, 45}), trace_at({40, 50})}), "(3 traces overlap)"));
}

TEST_F(OverlapTest, OtherTimesImagesAndHostsAreNoOverlap) {
  EXPECT_EQ(
      said_of({trace_at({10, 30}), trace_at({31, 40}), trace_at({20}, {11, 11, 1}),
               trace_at({20}, {10, 10, 2}), trace_at({20}, kMain, 2), trace_at({20}, kMain, 1, "elsewhere")}),
      "");
}

TEST_F(OverlapTest, ACopyOfARotatedTraceIsNamed) {
  MsTraceMaker({.directory = dir(), .rotation = {.size = 1}}).add(1, "e:e").commit().add(2, "e:e");
  run_ok({"cp", "-r", dir(), scratch("copy")});
  EXPECT_TRUE(contains(said_of({dir(), scratch("copy")}), "are copies of one chunk"));
  EXPECT_EQ(said_of({dir(), dir() + "/chunk-000001"}), "");
}

}  // namespace
}  // namespace shmtrace::test
