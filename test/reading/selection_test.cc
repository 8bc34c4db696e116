// The options that print, report and export share, and the merging of traces.
#include <algorithm>
#include <random>

#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

class SelectionTest : public ReadingTest {
 protected:
  void write_server() const {
    MsTraceMaker maker({.directory = dir(), .clock_offset_ns = 1'700'000'000'000'000'000});
    maker.add(0, "shmtrace:thread_name", {{"name", "main"}});
    maker.begin(10, "db:query", {{"table", "users"}}).add(20, "net:rx", {{"bytes", 100}});
    maker.begin(30, "db:query", {{"table", "index"}}).end(31, "db:query").end(50, "db:query");
    maker.as({10, 11, 1})
        .add(1, "shmtrace:thread_name", {{"name", "io"}})
        .add(25, "net:rx", {{"bytes", 2000}});
    maker.as({20, 20, 2}).add(40, "net:tx", {{"bytes", 5000}});
  }
  /// Rows of `report --sched` like "db:query 30 10": total and sleeping time in milliseconds.
  Args asleep(const Args& options) const {
    Args rows;
    for (const Value& row : shmtrace_json(concat({"report", "--sched", dir()}, options))) {
      rows.push_back(row["name"].string() + " " + std::to_string(row["total_ns"].integer() / kMs) + " " +
                     std::to_string(row["asleep_ns"].integer() / kMs));
    }
    return rows;
  }
  /// The events of a Chrome export, like "5 B db:query".
  Args drawn(const Args& options) const {
    Args rows;
    const Value file =
        parse_json(shmtrace_ok(concat({"export", "--format", "chrome", "-o", "-", dir()}, options)).out);
    for (const Value& row : file["traceEvents"].items()) {
      const std::string& phase = row["ph"].string();
      if (phase == "M") continue;
      rows.push_back(std::to_string((uint64_t(row["ts"].number()) * 1000 - kStart) / kMs) + " " + phase +
                     " " + (phase == "E" ? "" : row["name"].string()));
    }
    return rows;
  }
  std::string warning_for(const Args& options) const {
    const Result result = shmtrace_ok(concat({"print", dir()}, options));
    EXPECT_EQ(result.out, "");
    return result.err;
  }
};

TEST_F(SelectionTest, NamesProcessesAndThreadsNarrowEachOther) {
  write_server();
  EXPECT_EQ(printed({"-e", "net:*"}), (Args{"20 net:rx", "25 net:rx", "40 net:tx"}));
  EXPECT_EQ(printed({"-e", "*:tx", "-e", "shmtrace:*", "--tid", "11,20"}),
            (Args{"1 shmtrace:thread_name", "40 net:tx"}));
  EXPECT_EQ(printed({"-e", "net:*", "--pid", "10"}), (Args{"20 net:rx", "25 net:rx"}));
  EXPECT_EQ(printed({"--pid", "20", "--pid", "10"}), printed({}));
}

TEST_F(SelectionTest, AnEndFollowsItsBeginningThroughTheFilter) {
  write_server();
  EXPECT_EQ(printed({"--filter", "table == 'users'"}), (Args{"10{db:query", "50}db:query"}));
  EXPECT_EQ(reported({"--filter", "table == 'ind*'"}), (Args{"db:query 1 1 1"}));
  EXPECT_EQ(printed({"--filter", "bytes > 1500"}), (Args{"25 net:rx", "40 net:tx"}));
  EXPECT_EQ(printed({"--filter", "bytes && $thread == 'io'"}), (Args{"25 net:rx"}));
}

TEST_F(SelectionTest, FunctionsAreChosenWithOrWithoutParametersOrAsAGroup) {
  MsTraceMaker(dir())
      .enter(1, "main")
      .enter(2, "db::find(int)")
      .add(3, "e:e")
      .leave(4, "db::find(int)")
      .leave(9, "main");
  EXPECT_EQ(printed({"-e", "db::find"}), (Args{"2{db::find(int)", "4}db::find(int)"}));
  EXPECT_EQ(printed({"-e", "function:*"}).size(), 4U);
  EXPECT_EQ(reported({"-e", "main"}), (Args{"main 1 8 8"}));
  EXPECT_EQ(reported({"--from", "2ms", "--to", "2ms"}), (Args{"db::find(int) 1 0 0", "main 1 0 0"}));
  EXPECT_FALSE(contains(shmtrace_ok({"print", "--to", "2ms", dir()}).out, "guessed"));
}

TEST_F(SelectionTest, TimesAreTakenInEveryFormThatIsShown) {
  write_server();
  const Args middle = {"20 net:rx", "25 net:rx"};
  EXPECT_EQ(printed({"--from", "20ms", "--to", "+0.025s"}), middle);
  EXPECT_EQ(printed({"--from", "-30ms", "--to", "-25ms"}), middle);
  EXPECT_EQ(printed({"--from", "100.02", "--to", "100.025000000"}), middle);
  EXPECT_EQ(printed({"--from", "100020000000", "--to", "100029999999"}), middle);
  EXPECT_EQ(printed({"--from", "2023-11-14T22:15:00.02Z", "--to", "2023-11-15 00:15:00.025+02:00"}), middle);
  const Result local =
      shmtrace_ok({"print", "--json", "--from", "2023-11-14T17:15:00.05", dir()}, {.env = {"TZ=EST5"}});
  EXPECT_EQ(brief(parse_json(local.out)), "50}db:query");
}

TEST_F(SelectionTest, ASpanAcrossAnEdgeCountsForItsPartAndPrintsItsWholeDuration) {
  write_server();
  EXPECT_EQ(reported({"--from", "15ms", "--to", "35ms"}), (Args{"db:query 2 20 20"}));
  EXPECT_EQ(reported({"--from", "41ms", "--to", "44ms"}), (Args{"db:query 1 3 3"}));
  const Args lines = split_lines(shmtrace_ok({"print", "--from", "45ms", dir()}).out);
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_TRUE(contains(lines[0], "40.000 ms  } db:query"));
}

TEST_F(SelectionTest, TheFilterSeesTheFieldsOfAnEndIfTheBeginningLacksThem) {
  MsTraceMaker(dir())
      .begin(0, "a:req", {{"i", 1}})
      .begin(1, "a:req", {{"i", 2}})
      .end(2, "a:req", {{"status", 200}})
      .end(9, "a:req", {{"status", 500}})
      .begin(10, "a:req", {{"i", 3}});
  EXPECT_EQ(printed({"--filter", "status == 500"}), (Args{"0{a:req", "9}a:req"}));
  EXPECT_EQ(printed({"--filter", "status == 500", "--follow"}), (Args{"0{a:req", "9}a:req"}));
  EXPECT_EQ(reported({"--filter", "status == 500", "--from", "5ms"}), (Args{"a:req 1 4 4"}));
  EXPECT_EQ(warning_for({"--filter", "status == 200", "--min-duration", "2ms"}), "");
  EXPECT_TRUE(contains(warning_for({"--filter", "i == 1 && status == 500"}), "all of the filter's fields"));
}

TEST_F(SelectionTest, ASelectionDoesNotChangeTheLengthOfASpanThatNeverEnds) {
  MsTraceMaker(dir()).begin(0, "a:main").add(10, "e:e").begin(20, "a:short").end(30, "a:short");
  EXPECT_EQ(reported({}).at(0), "a:main 1 30 20");
  EXPECT_EQ(reported({"-e", "a:main"}), (Args{"a:main 1 30 30"}));
  EXPECT_EQ(reported({"--min-duration", "15ms"}), (Args{"a:main 1 30 30"}));
}

TEST_F(SelectionTest, AHangIsChosenByTheEndOfItsProcess) {
  MsTraceMaker(dir()).begin(0, "a:hang").add(50, "shmtrace:process_end").as({20, 20, 2}).add(90, "e:e");
  EXPECT_EQ(printed({"-e", "a:*", "--min-duration", "50ms"}), (Args{"0{a:hang"}));
  EXPECT_EQ(printed({"-e", "a:*", "--min-duration", "51ms"}), Args{});
  EXPECT_EQ(reported({"--from", "51ms"}), Args{});
  EXPECT_EQ(drawn({"--from", "30ms", "--to", "40ms"}), (Args{"30 B a:hang", "40 E "}));
}

TEST_F(SelectionTest, AWindowStartsWithEachThreadsStateAndEachCountersValue) {
  {
    MsTraceMaker maker(dir());
    maker.counter(0, "a:level", {{"value", 1}}).counter(1, "a:level", {{"value", 2}});
    maker.begin(2, "a:nap").end(60, "a:nap");
    maker.as({10, 10, 0}).add(0, "sched:run").add(3, "sched:sleep").add(50, "sched:run");
    maker.as({10, 11, 0}).add(0, "sched:run").add(5, "sched:exit");
  }
  EXPECT_EQ(asleep({"--from", "10ms"}), (Args{"a:nap 50 40", " 50 40"}));
  EXPECT_EQ(asleep({"--from", "10ms", "--to", "30ms"}), (Args{"a:nap 20 20", " 20 20"}));
  EXPECT_EQ(shmtrace_json({"report", "--sched", "--from", "10ms", dir()}).at(1)["switches"].integer(), 0);
  EXPECT_EQ(drawn({"--from", "10ms", "--to", "30ms"}),
            (Args{"10 C a:level", "10 B a:nap", "30 E ", "10 X Sleeping"}));
  EXPECT_EQ(printed({"--from", "10ms"}), (Args{"50 sched:run", "60}a:nap"}));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--sched", "--pid", "99", dir()}).err,
                       "no scheduling event is selected"));
}

TEST_F(SelectionTest, ASpanThatItsThreadIsStuckInSleepsUntilTheThreadOrTheTraceEnds) {
  {
    MsTraceMaker maker(dir());
    maker.begin(0, "a:killed").as({10, 10, 0}).add(1, "sched:sleep").add(20, "sched:exit");
    maker.as({20, 20, 2}).begin(0, "a:stuck").as({20, 20, 0}).add(2, "sched:sleep");
    maker.as({30, 30, 3}).add(50, "e:e");
  }
  const Args expected = {"a:stuck 50 48", "a:killed 20 19", " 50 48", " 20 19"};
  EXPECT_EQ(asleep({}), expected);
  EXPECT_EQ(asleep({"-e", "a:*"}), expected);
}

TEST_F(SelectionTest, AProgramsOwnSchedMarkerIsNoContextSwitch) {
  MsTraceMaker(dir()).begin(0, "a:nap").add(20, "sched:tick").end(60, "a:nap");
  EXPECT_TRUE(contains(shmtrace({"report", "--sched", dir()}).err, "there are no scheduling events"));

  MsTraceMaker(scratch("b"))
      .as({10, 10, 0})
      .add(1, "sched:sleep")
      .as(kMain)
      .add(2, "sched:tick")
      .add(50, "e:e");
  const std::vector<Value> rows = shmtrace_json({"report", "--sched", "--from", "9ms", scratch("b")});
  EXPECT_EQ(rows.at(0)["asleep_ns"].unsigned_integer(), 40 * kMs);
}

TEST_F(SelectionTest, AProgramsOwnSchedSpanIsReportedOnlyIfItIsSelected) {
  {
    MsTraceMaker maker(dir());
    maker.begin(0, "a:nap").end(10, "a:nap").begin(10, "sched:plan").end(15, "sched:plan");
    maker.as({10, 10, 0}).add(1, "sched:sleep").add(7, "sched:run");
  }
  EXPECT_EQ(asleep({"-e", "a:*"}), (Args{"a:nap 10 6", " 15 6"}));
  EXPECT_EQ(asleep({"-e", "sched:plan"}).at(0), "sched:plan 5 0");
  EXPECT_EQ(shmtrace_ok({"report", "--sched", "-e", "a:*", dir()}).err, "");
}

TEST_F(SelectionTest, AProgramsOwnSpanInTheShmtraceGroupIsNoNote) {
  MsTraceMaker(dir())
      .begin(0, "shmtrace:mine")
      .as({10, 10, 0})
      .add(1, "sched:sleep")
      .add(7, "sched:run")
      .as(kMain)
      .end(10, "shmtrace:mine");
  EXPECT_EQ(asleep({}), (Args{"shmtrace:mine 10 6", " 10 6"}));
}

TEST_F(SelectionTest, ADeadlockAndItsHolderShowInEverySelectionThatMeetsIt) {
  {
    MsTraceMaker maker(dir());
    const Fields lock = {{"lock", 64}, {"shared", 0}};
    maker.as({10, 12, 1}).add(0, "lock:acquire", lock).add(1, "lock:release", lock);
    maker.as(kMain).add(2, "lock:acquire", lock).add(100, "e:e");
    maker.as({10, 11, 1}).begin(10, "lock:wait", {{"lock", 64}, {"name", "m"}});
  }
  for (const auto& [options, ms] :
       std::vector<std::pair<Args, uint64_t>>{{{"--min-duration", "10ms"}, 90},
                                              {{"-e", "lock:*"}, 90},
                                              {{"--from", "-20ms"}, 20},
                                              {{"--from", "20ms", "--to", "50ms"}, 30}}) {
    const Value lock = shmtrace_json(concat({"report", "--locks", dir()}, options)).at(0);
    EXPECT_EQ(lock["wait_ns"].unsigned_integer(), ms * kMs);
    EXPECT_EQ(lock["unfinished"].integer(), 1);
    ASSERT_EQ(lock["holders"].size(), 1U);
    EXPECT_EQ(lock["holders"].items()[0]["tid"].integer(), 10);
  }
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--locks", "--to", "5ms", dir()}).err,
                       "no wait for a lock is selected"));
}

TEST_F(SelectionTest, ASpanWhoseThreadFellSilentIsInALaterWindowButAddsNoTime) {
  MsTraceMaker(dir()).begin(0, "a:left").add(5, "e:e").as({10, 11, 1}).begin(1, "a:long").end(90, "a:long");
  EXPECT_EQ(reported({"--from", "10ms", "--to", "20ms"}), (Args{"a:left 1 0 0", "a:long 1 10 10"}));
  EXPECT_EQ(reported({"--to", "20ms"}), (Args{"a:left 1 5 5", "a:long 1 19 19"}));
}

TEST_F(SelectionTest, MinDurationLeavesOutShortSpansAndNotesThatAreNotAskedFor) {
  write_server();
  EXPECT_EQ(printed({"--min-duration", "40ms", "--tid", "10"}),
            (Args{"10{db:query", "20 net:rx", "50}db:query"}));
  EXPECT_EQ(printed({"--min-duration", "40ms", "--tid", "10", "-e", "shmtrace:*"}),
            Args{"0 shmtrace:thread_name"});
  EXPECT_EQ(printed({"--min-duration", "41ms", "-e", "db:*"}), Args{});
  EXPECT_EQ(reported({"--min-duration", "40ms", "--from", "30ms", "--to", "32ms"}), (Args{"db:query 1 2 2"}));
}

TEST_F(SelectionTest, GapsThatMayHideWhatWasAskedForAreShown) {
  MsTraceMaker(dir()).add(0, "a:a").gap(1, 2).gap(5, 15).add(20, "a:a").as({20, 20, 2}).gap(21, 22);
  EXPECT_EQ(printed({"-e", "a:a", "--pid", "10", "--from", "10ms"}), (Args{"5 shmtrace:lost", "20 a:a"}));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--from", "10ms", dir()}).err, "6 events were lost"));
}

TEST_F(SelectionTest, WhatMatchesNothingIsNamed) {
  write_server();
  EXPECT_TRUE(
      contains(warning_for({"-e", "db:qeury"}), "no event matches 'db:qeury'; did you mean 'db:query'?"));
  EXPECT_TRUE(contains(warning_for({"--filter", "byts > 1"}), "field 'byts'; did you mean 'bytes'?"));
  EXPECT_TRUE(contains(warning_for({"--filter", "table > 1"}), "with types that it can compare"));
  EXPECT_TRUE(contains(warning_for({"--pid", "99"}), "no event is from process 99"));
  EXPECT_TRUE(contains(warning_for({"--tid", "99"}), "no event is from thread 99"));
  EXPECT_TRUE(contains(warning_for({"--from", "1h"}), "lasts 50 ms, from 100.000000000 to 100.050000000"));
  EXPECT_TRUE(contains(warning_for({"--to", "1.5"}), "write 1.5s"));
  EXPECT_EQ(warning_for({"--filter", "bytes > 9999"}), "");
}

TEST_F(SelectionTest, BadValuesAreUsageErrors) {
  write_server();
  for (const auto& [options, message] : std::vector<std::pair<Args, std::string>>{
           {{"--from", "noon"}, "--from: 'noon' is not a time"},
           {{"--to", "2023-11-14T22:15:00X"}, "is not a time"},
           {{"--from", "2026-02-31T00:00:00Z"}, "is not a time"},
           {{"--from", "2s", "--to", "1s"}, "--from is later than --to"},
           {{"--pid", "10,x"}, "--pid: '10,x' is not an id"},
           {{"--filter", "bytes = 1"}, "bad filter at column 7"}}) {
    const Result result = shmtrace(concat({"report", dir()}, options));
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_TRUE(contains(result.err, message));
  }
}

TEST_F(SelectionTest, RandomSelectionsOfRandomSpansAgreeWithAModel) {
  struct Span {
    uint64_t begin, end;
    std::string name;
    int64_t n;
  };
  std::mt19937_64 random(7);
  std::vector<Span> spans;
  {
    MsTraceMaker maker({.directory = dir(), .rotation = {.size = 1}});
    std::array<std::vector<size_t>, 3> open;
    maker.add(0, "e:e");
    for (uint64_t ms = 1; ms < 600 || open != decltype(open){}; ++ms) {
      const size_t thread = random() % open.size();
      maker.as({10, int32_t(10 + thread), 1});
      if (ms < 600 && (open[thread].empty() || random() % 2 == 0)) {
        open[thread].push_back(spans.size());
        spans.push_back({ms, 0, "s:" + std::to_string(random() % 3), int64_t(random() % 10)});
        maker.begin(ms, spans.back().name, {{"n", spans.back().n}});
      } else if (!open[thread].empty()) {
        Span& span = spans[open[thread].back()];
        maker.end(span.end = ms, span.name);
        open[thread].pop_back();
      }
      if (ms % 100 == 0) maker.commit();
    }
  }
  for (int round = 0; round < 12 && !HasFailure(); ++round) {
    const uint64_t from = random() % 400;
    const uint64_t to = from + random() % 300;
    const uint64_t least = round % 2 * (random() % 30);
    const auto limit = int64_t(random() % 12);
    const Args options = {
        "--from",         std::to_string(from) + "ms",  "--to",     std::to_string(to) + "ms",
        "--min-duration", std::to_string(least) + "ms", "--filter", "n < " + std::to_string(limit)};
    Args expected;
    int64_t calls = 0;
    for (const Span& span : spans) {
      if (span.end - span.begin < least || span.n >= limit || span.end < from || span.begin > to) continue;
      ++calls;
      if (span.begin >= from) expected.push_back(std::to_string(span.begin) + "{" + span.name);
      if (span.end <= to) expected.push_back(std::to_string(span.end) + "}" + span.name);
    }
    std::ranges::sort(expected, {}, [](const std::string& row) { return std::stoi(row); });
    EXPECT_EQ(printed(options), expected) << round;
    for (const Value& row : shmtrace_json(concat({"report", dir()}, options))) {
      calls -= row["calls"].integer();
      EXPECT_EQ(row["guessed"].integer(), 0);
    }
    EXPECT_EQ(calls, 0) << round;
  }
}

using MergeTest = ReadingTest;

TEST_F(MergeTest, OtherHostsComeInCalendarOrderAndTheirEqualPidsStayApart) {
  constexpr int64_t kOffset = 1'700'000'000'000'000'000;
  MsTraceMaker({.directory = dir(), .clock_offset_ns = kOffset + 5000 * kMs, .host = "late"})
      .begin(10, "s:s")
      .end(30, "s:s");
  MsTraceMaker({.directory = scratch("b"), .clock_offset_ns = kOffset, .host = "early-boot"})
      .begin(5020, "s:s")
      .end(5100, "s:s");
  Args rows;
  for (const Value& row : shmtrace_json({"print", dir(), scratch("b")}))
    rows.push_back(row["wall_time"].string() + " " + row["host"].string() + " " + row["pid"].text());
  EXPECT_EQ(rows,
            (Args{"2023-11-14T22:15:05.010000000Z late 10", "2023-11-14T22:15:05.020000000Z early-boot 10",
                  "2023-11-14T22:15:05.030000000Z late 10", "2023-11-14T22:15:05.100000000Z early-boot 10"}));
  EXPECT_EQ(reported({scratch("b")}), (Args{"s:s 2 100 100"}));
  EXPECT_EQ("\n" + shmtrace_ok({"print", "--from", "15ms", dir(), scratch("b")}).out, R"(
late           105.030000000      10      10  20.000 ms  } s:s
early-boot     105.100000000      10      10  80.000 ms  } s:s
)");
}

TEST_F(MergeTest, OneBootKeepsItsOwnClockAndAnotherBootComesAfterIt) {
  MsTraceMaker({.directory = dir(), .clock_offset_ns = 900 * kMs, .host = "h"}).add(1, "a:a").add(3, "a:a");
  MsTraceMaker({.directory = scratch("b"), .clock_offset_ns = 0, .host = "h"}).add(2, "b:b");
  MsTraceMaker({.directory = scratch("c"), .clock_offset_ns = 200'000 * kMs, .host = "h"}).add(0, "c:c");
  EXPECT_EQ(printed({scratch("c"), scratch("b")}), (Args{"1 a:a", "2 b:b", "3 a:a", "200000 c:c"}));
}

TEST_F(MergeTest, NoSpanReachesAcrossAMissingChunk) {
  MsTraceMaker({.directory = dir(), .rotation = {.size = 1}})
      .begin(0, "s:s")
      .add(1, "e:e")
      .commit()
      .end(2, "s:s")
      .begin(50, "s:s")
      .commit()
      .end(51, "s:s");
  MsTraceMaker(scratch("b")).begin(0, "t:t").end(60, "t:t");
  const std::vector<Value> rows =
      shmtrace_json({"report", scratch("b"), dir() + "/chunk-000003", dir() + "/chunk-000001"});
  EXPECT_EQ(rows.at(0)["total_ns"].unsigned_integer(), 60 * kMs);
  EXPECT_EQ(rows.at(1)["total_ns"].unsigned_integer(), kMs);
  EXPECT_EQ(rows.at(1)["guessed"].integer(), 1);

  run_ok({"rm", "-r", dir() + "/chunk-000002"});
  const Result result = shmtrace({"print", "--min-duration", "10ms", dir()});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(contains(result.err, "chunk-000002' is missing"));
  EXPECT_TRUE(contains(result.out, "cause=missing_chunk"));
  EXPECT_FALSE(contains(result.out, "s:s"));
}

TEST_F(MergeTest, AMissingChunkAlsoCutsAProgramsOwnSchedSpans) {
  MsTraceMaker({.directory = dir(), .rotation = {.size = 1}})
      .begin(0, "sched:job")
      .commit()
      .end(2, "sched:job")
      .begin(50, "sched:job")
      .commit()
      .end(51, "sched:job");
  const Value row = shmtrace_json({"report", dir() + "/chunk-000001", dir() + "/chunk-000003"}).at(0);
  EXPECT_EQ(row["total_ns"].integer(), 0);
  EXPECT_EQ(row["guessed"].integer(), 1);
}

TEST_F(MergeTest, ADeletedLaneIsNoticed) {
  MsTraceMaker(dir()).add(0, "e:e");
  run_ok({"rm", dir() + "/merged-00"});
  const Result result = shmtrace({"print", dir()});
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(contains(result.err, "merged-00' is missing"));
}

TEST_F(MergeTest, ChunksGivenOneByOneAreStillOneRecording) {
  MsTraceMaker({.directory = dir(), .rotation = {.size = 1}}).begin(1, "s:s").commit().end(8, "s:s");
  const std::vector<Value> rows =
      shmtrace_json({"report", dir() + "/chunk-000002/", dir() + "/chunk-000001"});
  EXPECT_EQ(rows.at(0)["total_ns"].unsigned_integer(), 7 * kMs);
  EXPECT_EQ(printed({dir() + "/chunk-000002"}), (Args{"1{s:s", "8}s:s"}));
}

}  // namespace
}  // namespace shmtrace::test
