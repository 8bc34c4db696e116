// The data in the page of `report --html`. `./dev release-test page` shows the page itself in a browser.

#include <numeric>
#include <random>

#include "test/exports/export_fixture.h"

namespace shmtrace::test {
namespace {

using enum FieldType;

class PageTest : public ExportTest {
 protected:
  /// Writes the page, and returns its runs.
  std::vector<Value> runs_of(const Args& arguments) {
    messages_ = shmtrace_ok(concat({"report", "--html", scratch("a.html")}, arguments)).err;
    page_ = read_file(scratch("a.html"));
    const std::string start = R"(<script id="data" type="application/json">)";
    const size_t begin = page_.find(start) + start.size();
    return parse_json(page_.substr(begin, page_.find('<', begin) - begin))["runs"].items();
  }
  Value run_of(const Args& options = {}) { return runs_of(concat({maker_.done()}, options)).at(0); }

  /// Each line of a waterfall, like "100 slice 1 parse 2+3", with its bars in microseconds.
  static Args lines_of(const Value& instance) {
    Args lines;
    for (const Value& line : instance["lines"].items()) {
      std::string& text = lines.emplace_back(line["tid"].text() + " " + line["kind"].string() + " " +
                                             line["depth"].text() + " " + line["name"].string());
      const Numbers times = line["bars"].integers();
      for (size_t i = 0; i < times.size(); ++i)
        text += (i % 2 == 0 ? " " : "+") + std::to_string(times[i] / 1000);
    }
    return lines;
  }

  /// As the `folded` export has them.
  static Args folded_of(const Value& flame) {
    Args lines;
    Args path;
    const Numbers frames = flame["frames"].integers();
    for (size_t at = 4; at < frames.size(); at += 4) {
      path.resize(size_t(frames[at] - 1));
      path.push_back((path.empty() ? "" : path.back() + ";") +
                     flame["names"].at(size_t(frames[at + 1])).string());
      if (frames[at + 3] != 0) lines.push_back(path.back() + " " + std::to_string(frames[at + 3]));
    }
    return lines;
  }

  static int64_t total_of(const Value& numbers) {
    const Numbers all = numbers.integers();
    return std::accumulate(all.begin(), all.end(), int64_t{0});
  }

  UsTraceMaker maker_{scratch("trace")};
  std::string page_;
  std::string messages_;
};

TEST_F(PageTest, ItsTableHasTheFiguresOfTheReport) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    UsTraceMaker maker(scratch("trace" + std::to_string(seed)));
    for (uint64_t i = 0, time = 1; i < 600; ++i, time += 1 + random() % (1U << random() % 12)) {
      const auto tid = int32_t(100 + random() % 3);
      const std::string name = "a:" + std::to_string(random() % 3);
      maker.as({100, tid, 1});
      switch (random() % 9) {
        case 0:
        case 1:
          maker.begin(time, name, {Field("k", int64_t(random() % 2))});
          break;
        case 2:
        case 3:
          maker.end(time, name);
          break;
        case 4:
          maker.enter(time, name);
          break;
        case 5:
          maker.leave(time, name);
          break;
        case 6:
          maker.mark(time, tid, kAsyncBegin, "a:async", random() % 4);
          break;
        case 7:
          maker.mark(time, tid, random() % 2 == 0 ? kAsyncEnd : kFlow, "a:async", random() % 4);
          break;
        default:
          random() % 20 == 0 ? maker.gap(time, time) : maker.add(time, "a:tick");
      }
    }
    const Args arguments = {"--by", "k", "--percentiles", "50,99.9", maker.done()};
    Args expected;
    for (const Value& row : shmtrace_json(concat({"report"}, arguments))) {
      std::string& text = expected.emplace_back(row["name"].string() +
                                                (row["by"].has("k") ? "k=" + row["by"]["k"].text() : ""));
      for (const char* key : {"kind", "calls", "guessed", "total_ns", "self_ns", "max_ns"})
        text += " " + row[key].text();
      text += " " + row["percentiles"]["99.9"].text();
    }
    Args found;
    const Value run = runs_of(arguments).at(0);
    for (const Value& row : run["spans"]["items"].items()) {
      std::string& text = found.emplace_back(row["name"].string() + row["group"].string());
      for (const char* key : {"kind", "calls", "guessed", "total_ns", "self_ns", "max_ns"})
        text += " " + row[key].text();
      text += " " + row["percentiles"].at(1).text();
      EXPECT_EQ(total_of(row["histogram"]), row["calls"].integer());
      EXPECT_EQ(total_of(row["counts"]), row["calls"].integer());
    }
    EXPECT_GE(expected.size(), 9U);
    EXPECT_EQ(found, expected) << "seed " << seed;
  }
}

TEST_F(PageTest, LatencyAndCountersLieInTheColumnsOfTheirTime) {
  maker_.begin(1000, "a:job")
      .end(1001, "a:job")
      .counter(1002, "a:depth", {Field("n", -5)})
      .counter(1003, "a:depth", {{"n", kU8, 2}});
  maker_.begin(9000, "a:job").end(9100, "a:job");
  const Value run = run_of();
  EXPECT_EQ(run["column_ns"].integer(), 65'536);
  const Value& row = run["spans"]["items"].at(0);
  // Bin N holds the durations from 2^(N/4 - 1) ns: 861 for 43, and 92,682 for 70.
  EXPECT_EQ(row["first_bin"].integer(), 43);
  Numbers bins(124);
  bins.front() = 43;
  bins.back() = 70;
  EXPECT_EQ(row["p50"].integers(), bins);
  const Value& counter = run["counters"]["items"].at(0);
  EXPECT_EQ(
      counter["min"].at(0).text() + " " + counter["max"].at(0).text() + " " + counter["last"].at(1).text(),
      "-5 2 null");
}

TEST_F(PageTest, TheSummaryHasLossesAndStalls) {
  maker_.begin(1, "a:job").begin(2, "shmtrace:stall").end(7, "shmtrace:stall").end(9, "a:job");
  maker_.gap(10, 11, 40, "ring_full").gap(12, 13, 2, "ring_full");
  maker_.mark(14, 100, kAsyncBegin, "a:stuck", 1);
  const Value run = run_of();
  const Value& loss = run["losses"].at(0);
  EXPECT_EQ(loss["cause"].string() + " " + loss["times"].text() + " " + loss["amount"].text(),
            "ring_full 2 42");
  EXPECT_EQ(run["stalls"]["amount"].integer(), 5000);
  EXPECT_EQ(run["unpaired"].integer(), 1);
  EXPECT_EQ(lines_of(run["slowest"]["items"].at(0)), Args{"100 stall 0  1+5"});
  EXPECT_TRUE(contains(messages_, "42 events were lost"));
}

TEST_F(PageTest, AWaterfallHasChildrenStatesSamplesAndTheHolderOfALock) {
  const Field door{"lock", kPointer, 64};
  maker_.start(1, "app").begin(2, "a:request").begin(3, "a:parse").end(4, "a:parse").end(5, "a:request");
  maker_.begin(10, "a:request", {Field("cmd", "SET")})
      .begin(11, "a:parse")
      .end(12, "a:parse")
      .begin(13, "a:store");
  maker_.begin(14, "lock:wait", {door, Field("name", "door"), maker_.stack({"store"})}).end(24, "lock:wait");
  maker_.end(25, "a:store")
      .begin(26, "a:parse")
      .end(28, "a:parse")
      .end(30, "a:request", {Field("status", 200)});
  maker_.as({100, 101, 1})
      .name_thread(6, "saver")
      .add(8, "lock:acquire", {door, maker_.stack({"save"})})
      .add(22, "lock:release", {door});
  maker_.as({100, 100, 0}).add(1, "sched:run").add(15, "sched:sleep").add(23, "sched:run");
  maker_.sample(29, 2, {"scan", "main"});
  const Value run = run_of();
  const Value& slowest = run["slowest"]["items"].at(0);
  EXPECT_EQ(slowest["fields"].string() + " " + slowest["cpu"].text() + " " + slowest["lock_wait_ns"].text(),
            "cmd=\"SET\" status=200 [12000, 0, 8000] 10000");
  EXPECT_EQ(lines_of(slowest), (Args{"100 slice 1 a:parse 1+1 16+2", "100 slice 1 a:store 3+12",
                                     "100 lock 0 waits for door 4+10", "101 holding 0 holds door in save 4+8",
                                     "100 asleep 0  5+8", "100 sample 0 ran scan 17+2"}));
  EXPECT_EQ(slowest["threads"].text(), R"({100: "app", 101: "saver"})");
  EXPECT_EQ(lines_of(run["slowest"]["items"].at(1)), Args{"100 slice 1 a:parse 1+1"});
  EXPECT_EQ(run["locks"]["items"].at(0)["holder"].string(), "saver: save");
  EXPECT_EQ(folded_of(run["flames"]["locks"]), Args{"app;store;[lock door] 10000"});
  EXPECT_EQ(folded_of(run["flames"]["cpu"]), Args{"app;main;scan 2000"});
  EXPECT_EQ(run["threads"]["items"].at(0)["cpu"].text(), "[21000, 0, 8000]");
}

TEST_F(PageTest, TheWaterfallOfAnAsyncSpanFollowsItFromThreadToThread) {
  maker_.begin(9, "a:accept").mark(10, 100, kAsyncBegin, "a:job", 7).end(12, "a:accept").as({100, 101, 1});
  maker_.begin(13, "a:other").end(15, "a:other").begin(20, "a:work").mark(21, 101, kFlow, "a:queue", 7);
  maker_.begin(22, "a:step").end(25, "a:step").mark(90, 101, kAsyncEnd, "a:job", 7).end(91, "a:work");
  EXPECT_EQ(lines_of(run_of()["slowest"]["items"].at(0)),
            (Args{"100 slice 1 a:accept 0+2", "101 slice 1 a:work 10+70", "101 slice 2 a:step 12+3"}));
}

TEST_F(PageTest, ALineOfAWaterfallStandsBelowItsParent) {
  maker_.begin(1, "a:request")
      .begin(2, "a:one")
      .end(3, "a:one")
      .begin(4, "a:two")
      .begin(5, "a:x")
      .end(6, "a:x")
      .end(7, "a:two");
  maker_.begin(8, "a:one").begin(9, "a:x").end(10, "a:x").end(11, "a:one").end(12, "a:request");
  EXPECT_EQ(lines_of(rows_with(run_of()["slowest"]["items"].items(), "name", "a:request").at(0)),
            (Args{"100 slice 1 a:one 1+1 7+3", "100 slice 2 a:x 8+1", "100 slice 1 a:two 3+3",
                  "100 slice 2 a:x 4+1"}));
}

TEST_F(PageTest, CoroutinesHaveTheTotalOfTheReportAndAWarning) {
  maker_.begin(1, "a:co").begin(2, "a:co").end(4, "a:co").begin(5, "a:co");
  maker_.mark(11, 100, trace::Role::kTimedEnd, "a:co", 10'000).end(12, "a:co");
  const Value run = run_of();
  EXPECT_EQ(run["spans"]["items"].at(0)["total_ns"].integer(), 19'000);
  EXPECT_EQ(shmtrace_json({"report", maker_.done()}).at(0)["total_ns"].integer(), 19'000);
  EXPECT_TRUE(run["coroutines"].boolean());
}

TEST_F(PageTest, ThousandsOfShortChildrenAndSleepsAreMergedAndKeepTheirSums) {
  maker_.begin(1, "a:request").begin(2, "a:early").end(500, "a:early");
  for (uint64_t time = 500; time < 30'500; time += 10) maker_.begin(time, "a:db").end(time + 9, "a:db");
  maker_.end(30'501, "a:request").as({100, 100, 0});
  for (uint64_t time = 500; time < 30'500; time += 10)
    maker_.add(time + 1, "sched:sleep").add(time + 8, "sched:run");
  const Value request = rows_with(run_of()["slowest"]["items"].items(), "name", "a:request").at(0);
  Args sums;
  size_t bars = 0;
  for (const Value& line : request["lines"].items()) {
    sums.push_back(line["name"].string() + " " + line["count"].text() + " " +
                   std::to_string(total_of(line["busy"]) / 1000));
    bars += line["busy"].size();
  }
  EXPECT_EQ(sums, (Args{"a:early 1 498", "a:db 3000 27000", " 3000 21000"}));
  EXPECT_LE(bars, 300U);
  EXPECT_TRUE(request["whole"].boolean());
}

TEST_F(PageTest, OfChildrenThatCannotBeMergedAWaterfallKeepsTheLongest) {
  maker_.begin(1, "a:request").begin(2, "a:early").end(500, "a:early");
  for (uint64_t time = 500; time < 5000; time += 2)
    maker_.enter(time, "f" + std::to_string(time)).leave(time + 1, "f" + std::to_string(time));
  maker_.end(5001, "a:request");
  const Value request = rows_with(run_of()["slowest"]["items"].items(), "name", "a:request").at(0);
  EXPECT_EQ(lines_of(request).at(0), "100 slice 1 a:early 1+498");
  EXPECT_FALSE(request["whole"].boolean());
}

TEST_F(PageTest, TheSummaryTellsOfACrashAndOfEndsThatWereGuessed) {
  maker_.start(1, "app")
      .begin(2, "db:query")
      .end(3, "db:qeury")
      .add(9, "shmtrace:process_end", {Field("signal", 6)});
  const Value run = run_of();
  EXPECT_EQ(run["killed"].text(), R"json([{name: "app", pid: 100, signal: "6 (Aborted)"}])json");
  EXPECT_EQ(run["guessed"].integer(), 1);
  EXPECT_EQ(run["mistakes"].text(), R"([{name: "db:qeury", count: 1, meant: "db:query"}])");
  EXPECT_TRUE(contains(messages_, "did you mean 'db:query'?"));
}

TEST_F(PageTest, TheHeapHasItsLevelItsSitesAndItsGraphs) {
  maker_.start(1, "app")
      .allocate(2, "malloc", 16, 100, {"grow", "main"})
      .allocate(3, "new", 32, 11, {"main"});
  maker_.add(4, "malloc:free", {{"ptr", kPointer, 16}}).add(5, "shmtrace:process_end");
  const Value run = run_of();
  std::string levels;
  for (const Value& level : run["heaps"]["items"].at(0)["last"].items())
    levels += level.text() == "null" ? "" : level.text() + " ";
  EXPECT_EQ(levels, "100 111 11 ");
  EXPECT_EQ(folded_of(run["flames"]["allocated"]), (Args{"app;main 11", "app;main;grow 100"}));
  EXPECT_EQ(folded_of(run["flames"]["leaked"]), Args{"app;main 11"});
  EXPECT_EQ(run["sites"]["items"].at(0)["name"].string(), "grow");
}

TEST_F(PageTest, TheGraphOfTimeIsThatOfTheExportAndDiffHasBothRuns) {
  const std::string real = record_workshop();
  maker_.start(1, "app").begin(2, "a:job").end(5, "a:job");
  const std::vector<Value> runs = runs_of({"--diff", real, maker_.done()});
  ASSERT_EQ(runs.size(), 2U);
  EXPECT_EQ(folded_of(runs[0]["flames"]["time"]), split_lines(exported("folded", {real})));
  EXPECT_EQ(folded_of(runs[1]["flames"]["time"]), Args{"app;a:job 3000"});
}

TEST_F(PageTest, TracedTextCannotEndTheData) {
  const Value run = runs_of({hostile_trace()}).at(0);
  const std::string text = "=1+1,\"q\";'\\n\\r\\t\\x1b[31m\\xff</script><b>]]>&\xef\xbf\xbf";
  EXPECT_EQ(run["spans"]["items"].at(0)["name"].string(), text);
  EXPECT_EQ(run["hosts"].string(), text);
  EXPECT_FALSE(contains(page_, "<b>"));
  EXPECT_TRUE(contains(page_, "default-src 'none'"));
}

TEST_F(PageTest, ItStaysUnderFiveMegabytesWhateverTheTraceHolds) {
  for (uint64_t i = 0; i < 2500; ++i) {
    const std::string name = std::to_string(i) + std::string(400, '<');
    maker_.begin(10 * i, name).counter(10 * i + 1, name, {Field("n", 1)}).add(10 * i + 2, name);
    maker_.allocate(10 * i + 3, "malloc", 16 * i + 16, i + 1, {name}).end(10 * i + 4 + i % 5, name);
  }
  const Value run = run_of();
  EXPECT_LT(page_.size(), 5'000'000U);
  EXPECT_GT(page_.size(), 3'000'000U);
  EXPECT_EQ(run["spans"]["count"].integer(), 2500);
  EXPECT_GT(run["flames"]["allocated"]["left_out"].integer(), 0);
}

TEST_F(PageTest, ItReplacesOnlyAnEarlierPageAndRefusesWhatDoesNotFit) {
  const std::string trace = maker_.begin(1, "a:job", {Field("cmd", 1)}).end(2, "a:job").done();
  run_of();
  run_of();
  write_file(scratch("notes"), "mine");
  const auto refusal = [&](const std::string& path, const Args& options) {
    const Result result = shmtrace(concat({"report", "--html", path, trace}, options));
    EXPECT_NE(result.status, 0);
    return result.err;
  };
  EXPECT_TRUE(contains(refusal(scratch("notes"), {}), "is not an earlier report"));
  EXPECT_EQ(read_file(scratch("notes")), "mine");
  EXPECT_TRUE(contains(refusal(scratch("a.html"), {"--by", "cmnd"}), "did you mean 'cmd'?"));
  EXPECT_EQ(read_file(scratch("a.html")), page_);
  EXPECT_TRUE(contains(refusal(scratch("a.html"), {"--json"}), "only one of --html and --json"));
  EXPECT_TRUE(contains(refusal(scratch("a.html"), {"--diff"}), "compares two traces"));
  EXPECT_TRUE(contains(refusal(scratch("a.html"), {"--sort", "max"}), "--sort is for"));
}

}  // namespace
}  // namespace shmtrace::test
