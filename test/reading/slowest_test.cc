// report --slowest.
#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

using SlowestTest = ReadingTest;

TEST_F(SlowestTest, ExplainsEachPartOfAnInstanceAndGivesTheCommandThatShowsIt) {
  const Field lock{"lock", FieldType::kPointer, 0x40};
  {
    MsTraceMaker maker(dir());
    maker.start(0, "server").enter(0, "main").begin(0, "a:req", {{"id", 1}}).end(5, "a:req");
    maker.begin(10, "a:req", {{"id", 2}}).begin(20, "a:db");
    maker.begin(30, "lock:wait", {lock, {"name", "table"}, maker.stack({"query"})}).end(70, "lock:wait");
    maker.end(80, "a:db")
        .begin(85, "shmtrace:stall")
        .end(90, "shmtrace:stall")
        .end(110, "a:req", {{"status", 500}});
    maker.add(115, "a:later").leave(120, "main");
    maker.as({10, 11, 1})
        .name_thread(0, "gc")
        .add(1, "lock:acquire", {lock, maker.stack({"sweep"})})
        .add(60, "lock:release", {lock});
    maker.as({10, 12, 1})
        .add(60, "lock:acquire", {lock, maker.stack({"flush"})})
        .add(70, "lock:release", {lock});
    maker.as({10, 10, 0})
        .add(0, "sched:run")
        .add(6, "sched:sleep")
        .add(9, "sched:run")
        .add(31, "sched:sleep")
        .add(69, "sched:run");
    maker.add(100, "sched:preempt").add(102, "sched:run");
  }
  EXPECT_EQ("\n" + shmtrace_ok({"report", "--slowest", "1", dir()}).out, R"(
DURATION  SHARE  NAME
  100 ms         a:req  id=2 status=500
                   at 100.010000000 in thread 10 server
   60 ms    60%    in a:db (1 call)
   35 ms    35%    in itself
   60 ms    60%    on CPU
    2 ms     2%    preempted
   38 ms    38%    asleep
   40 ms    40%    waiting for lock table (1 wait)
   30 ms    30%      held by 11 gc: sweep
   10 ms    10%      held by 12 server: flush
    5 ms     5%    stalled by shmtrace
                   shmtrace print --pid 10 --tid 10 --from 100.010000000 --to 100.110000000 )" +
                                                                             dir() + "\n");

  for (const Args& selection :
       {Args{"-e", "a:req"}, Args{"--tid", "10", "--filter", "id == 2", "--depth", "2"},
        Args{"--within", "a:req", "--min-duration", "50ms"}}) {
    const Value row = shmtrace_json(concat({"report", "--slowest", "1", dir()}, selection)).at(0);
    std::string parts;
    for (const char* key :
         {"duration_ns", "stall_ns", "on_cpu_ns", "preempted_ns", "asleep_ns", "lock_wait_ns"})
      parts += std::to_string(row[key].integer() / kMs) + " ";
    EXPECT_EQ(parts, "100 5 60 2 38 40 ");
    EXPECT_EQ(row["locks"].at(0)["holders"].at(0)["tid"].integer(), 11);
    const Args command = split_words(row["command"].string());
    const std::vector<Value> lines = shmtrace_json({command.begin() + 1, command.end()});
    EXPECT_EQ(brief(lines.front()) + " " + brief(lines.back()), "10{a:req 110}a:req");
  }
  EXPECT_EQ(shmtrace_json({"report", "--slowest", "1", "-e", "main", dir()})
                .at(0)["duration_ns"]
                .unsigned_integer(),
            120 * kMs);
  EXPECT_TRUE(shmtrace_json({"report", "--slowest", "1", "--to", "50ms", dir()}).at(0)["clipped"].boolean());
}

TEST_F(SlowestTest, ASpanThatHangsIsTheSlowestAndNoGatePassesOverIt) {
  {
    MsTraceMaker maker(dir());
    maker.begin(0, "a:req").end(2, "a:req").begin(10, "a:req").begin(11, "a:db");
    maker.as({10, 11, 1}).begin(499, "a:req").add(500, "shmtrace:process_end");
  }
  const Value hang = shmtrace_json({"report", "--slowest", "1", dir()}).at(0);
  EXPECT_TRUE(hang["guessed"].boolean());
  EXPECT_EQ(hang["duration_ns"].text() + " " + hang["self_ns"].text() + " " +
                hang["children"].at(0)["total_ns"].text(),
            "490000000 1000000 489000000");
  write_file(scratch("saved"), shmtrace_ok({"report", "--json", dir()}).out);
  for (const auto& [rule, status] : {std::pair{"a:req max > 100ms", 3},
                                     {"a:req p99 > 100ms", 1},
                                     {"a:req p99 > 1s", 0},
                                     {"a:req calls > 3", 0}}) {
    EXPECT_EQ(shmtrace({"report", "--fail-if", rule, dir()}).status, status) << rule;
    EXPECT_EQ(shmtrace({"report", "--diff", "--fail-if", rule, dir(), scratch("saved")}).status, status)
        << rule;
  }
}

TEST_F(SlowestTest, GivesOnlyWhatWasRecordedAndRanksCallsIfThereAreNoSpans) {
  MsTraceMaker(dir()).enter(0, "f").leave(2, "f").enter(2, "g").add(9, "a:last");
  const std::vector<Value> rows = shmtrace_json({"report", "--slowest", "5", dir()});
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_TRUE(rows[0]["name"].string() == "g" && rows[0]["guessed"].boolean());
  EXPECT_FALSE(rows[1].has("on_cpu_ns") || rows[1].has("lock_wait_ns"));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--slowest", "5", "-e", "h", dir()}).err,
                       "no span or function matches 'h'"));
}

}  // namespace
}  // namespace shmtrace::test
