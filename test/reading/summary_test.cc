// What report says beside its rows: other events, counters, ends with no beginning, and remainders.
#include <bit>

#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

class SummaryTest : public ReadingTest {
 protected:
  Result report(const Args& options = {}) const { return shmtrace_ok(concat({"report", dir()}, options)); }
};

TEST_F(SummaryTest, EventsAreCountedAndCountersHaveTheirRangeAndLastValue) {
  {
    MsTraceMaker maker(dir());
    maker.add(0, "shmtrace:thread_name", {{"name", "main"}}).begin(0, "s:s").end(9, "s:s");
    maker.add(1, "e:rare").add(2, "e:usual").add(3, "e:usual", {{"n", 1}});
    uint64_t ms = 0;
    for (const int64_t value : {5, -2, 9, 4}) maker.counter(++ms, "c:depth", {{"value", value}});
    for (const uint64_t bits : {uint64_t{0x7ff8} << 48, std::bit_cast<uint64_t>(0.5)})
      maker.counter(++ms, "c:load", {{"value", FieldType::kF64, bits}});
  }
  EXPECT_EQ("\n" + report().out, R"(
TOTAL  SELF  CALLS   P50   P99   MAX  NAME
 9 ms  9 ms      1  9 ms  9 ms  9 ms  s:s

COUNT  EVENT
    2  e:usual
    1  e:rare

COUNT  MIN  MAX  LAST  COUNTER
    4   -2    9     4  c:depth
    2  0.5  0.5   0.5  c:load
)");
  const Result window = report({"-e", "c:depth", "--from", "3.5ms"});
  EXPECT_EQ(window.out + window.err, "COUNT  MIN  MAX  LAST  COUNTER\n    1    4    9     4  c:depth\n");
  EXPECT_TRUE(contains(report({"--top", "1"}).out, "e:usual\n       (1 more)\n"));
  EXPECT_EQ(reported({}), Args{"s:s 1 9 9"});
  EXPECT_TRUE(contains(report({"--json", "-e", "e:*"}).err, "without --json"));
}

TEST_F(SummaryTest, AMisspeltEndIsNamedWithTheSpanThatItMeant) {
  {
    MsTraceMaker maker(dir());
    for (uint64_t ms = 0; ms < 30; ms += 10)
      maker.begin(ms, "a:work").begin(ms, "b:step").end(ms + 5, "a:wrok");
    maker.as({10, 11, 1}).begin(0, "a:load").end(5, "c:unlike\n");
  }
  const std::string said = report().err;
  EXPECT_TRUE(
      contains(said, "warning: 3 ends of 'a:wrok' have no beginning in the trace; did you mean 'a:work'?"));
  EXPECT_TRUE(
      contains(said, R"(1 end of 'c:unlike\n' has no beginning in the trace, and 'a:load' was left open)"));
}

TEST_F(SummaryTest, AnEndWhoseBeginningIsBeforeTheTraceOrInAGapGetsNoWarning) {
  {
    MsTraceMaker maker(dir());
    maker.end(1, "a:work").begin(2, "a:work").end(3, "a:work").gap(4, 5).end(6, "a:work");
    maker.end(7, "a:phase1").begin(8, "a:phase2");
  }
  const std::string said = report().err;
  EXPECT_FALSE(contains(said, "no beginning"));
  EXPECT_TRUE(contains(said, "are not counted: 1 of 'a:phase1'\n"));
}

TEST_F(SummaryTest, WaitersAreSummedBySiteAndTheRestGetALine) {
  {
    MsTraceMaker maker(dir());
    for (int32_t i = 0; i < 12; ++i) {
      const Field stack = maker.stack({i < 8 ? "crowd" : "rare" + std::to_string(i)});
      maker.as({10, 20 + i, 1})
          .begin(0, "lock:wait", {{"lock", 64}, {"name", "m"}, stack})
          .end(10, "lock:wait");
    }
  }
  const Args lines = split_lines(report({"--locks"}).out);
  ASSERT_EQ(lines.size(), 6U);
  EXPECT_EQ(split_words(lines[2]), split_words("80 ms 8 waiters: crowd"));
  EXPECT_EQ(split_words(lines[5]), split_words("20 ms (waiters at 2 more sites)"));
}

TEST_F(SummaryTest, ALeakShowsItsLargestStacksAndWhatIsLeftOut) {
  {
    MsTraceMaker maker(dir());
    for (int64_t i = 1; i <= 12; ++i) {
      const Args frames = {"xmalloc", "user" + std::to_string(i), "a", "b", "c", "d", "e", "f", "main"};
      maker.add(i, "malloc:malloc", {{"ptr", 16 * i}, {"size", i}, maker.stack(frames)});
    }
  }
  const std::string text = report({"--malloc"}).out;
  const Args lines = split_lines(text.substr(text.find("LEAKS")));
  EXPECT_EQ(split_words(lines.at(2)), split_words("12 B 1 from user12"));
  EXPECT_EQ(split_words(lines.at(8)), split_words("(2 more callers)"));
  EXPECT_EQ(split_words(lines.at(23)), split_words("45 B 9 (other call stacks)"));
  const Value row = shmtrace_json({"report", "--malloc", dir()}).at(0);
  EXPECT_EQ(row["stacks"].size(), 10U);
  EXPECT_EQ(row["stacks"].at(0)["frames"].size(), 9U);
}

TEST_F(SummaryTest, AWideNameFollowsItsFiguresAndWidensNoOtherRow) {
  const std::string wide(400, 'w');
  {
    MsTraceMaker maker(dir());
    for (const std::string& name : {wide, std::string("f")}) {
      const Field stack = maker.stack({name, name});
      maker.enter(1, name).add(1, name).counter(1, name, {{"value", 1}});
      maker.add(1, "malloc:malloc", {{"ptr", int64_t(name.size())}, {"size", 1}, stack});
      maker.begin(1, "lock:wait", {{"lock", int64_t(name.size())}, {"name", name}, stack});
    }
    maker.end(2, "lock:wait").add(3, "shmtrace:process_end").as({10, 10, 0}).add(1, "sched:run");
  }
  for (const Args& options :
       {Args{}, Args{"--malloc"}, Args{"--locks"}, Args{"--sched"}, Args{"--diff", dir()}}) {
    const std::string out = report(options).out;
    EXPECT_TRUE(contains(out, wide));
    for (const std::string& line : split_lines(out))
      EXPECT_LE(std::min(line.find(wide), line.size()), 80U) << line;
  }
}

TEST_F(SummaryTest, TheReadingCommandsAcceptUserAndSayThatItDoesNothing) {
  MsTraceMaker(dir()).add(1, "e:e");
  for (const Args& command : {Args{"print"}, Args{"report"}, Args{"export", "--format", "csv", "-o", "-"}}) {
    EXPECT_TRUE(contains(shmtrace_ok(concat(command, {"--user", "nobody", dir()})).out, "e:e"));
    EXPECT_TRUE(contains(shmtrace_ok({command[0], "--help"}).out, "No effect here"));
  }
}

}  // namespace
}  // namespace shmtrace::test
