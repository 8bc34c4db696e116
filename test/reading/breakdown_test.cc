// report --by, --percentiles and --histogram. The expected figures come from the values that made each trace.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

class BreakdownTest : public ReadingTest {
 protected:
  std::vector<Value> rows(const Args& options) const {
    return shmtrace_json(concat({"report", dir()}, options));
  }

  /// The nearest rank, for a percentile in thousandths.
  template <class Number>
  static double exact(std::vector<Number> values, size_t thousandths) {
    std::sort(values.begin(), values.end());
    return double(values[(values.size() * thousandths + 999) / 1000 - 1]);
  }
};

TEST_F(BreakdownTest, GroupsByFieldsOfBothEndsMatchAnExactComputation) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    const std::string trace = scratch("trace" + std::to_string(seed));
    std::mt19937_64 random(seed);
    std::map<std::pair<std::string, int64_t>, std::vector<uint64_t>> durations;
    {
      TraceMaker maker({.directory = trace}, kStart, 1, kMain);
      uint64_t now = 0;
      for (int i = 0; i < 4000; ++i) {
        const std::string command = std::array{"GET", "SET", ""}[random() % 3];
        const int64_t status = random() % 8 == 0 ? -1 : 200;
        const uint64_t duration = random() >> (36 + random() % 24);
        durations[{command, status}].push_back(duration);
        // Sites of one marker may differ in the width of a field.
        const FieldType width = i % 2 == 0 ? FieldType::kI32 : FieldType::kI64;
        maker.begin(now, "kv:cmd", {{"cmd", command}})
            .end(now + duration, "kv:cmd", {{"status", width, uint64_t(status)}});
        now += duration + 1;
      }
    }
    const std::vector<Value> groups = shmtrace_json(
        {"report", "--by", "cmd", "--by", "status", "--percentiles", "50,90,99.9,100", "--histogram", trace});
    ASSERT_EQ(groups.size(), durations.size());
    for (const Value& row : groups) {
      const std::vector<uint64_t>& all =
          durations.at({row["by"]["cmd"].string(), row["by"]["status"].integer()});
      EXPECT_EQ(row["calls"].unsigned_integer(), all.size());
      EXPECT_EQ(row["total_ns"].unsigned_integer(), std::accumulate(all.begin(), all.end(), uint64_t{0}));
      for (const auto& [name, thousandths] :
           {std::pair("50", 500), {"90", 900}, {"99.9", 999}, {"100", 1000}})
        EXPECT_NEAR(row["percentiles"][name].number(), exact(all, thousandths), exact(all, thousandths) / 100)
            << name;
      uint64_t binned = 0;
      for (const Value& bin : row["histogram"].items()) {
        const auto is_inside = [&](uint64_t ns) {
          return ns >= bin["from_ns"].unsigned_integer() && ns < bin["to_ns"].unsigned_integer();
        };
        EXPECT_EQ(bin["count"].integer(), std::ranges::count_if(all, is_inside));
        binned += bin["count"].unsigned_integer();
      }
      EXPECT_EQ(binned, all.size());
    }
  }
}

TEST_F(BreakdownTest, TheTableNamesEachGroupAndKeepsRowsThatLackTheField) {
  {
    MsTraceMaker maker(dir());
    maker.begin(0, "kv:cmd", {{"cmd", "GET"}})
        .begin(1, "kv:cmd", {{"cmd", "\x1b"}})
        .end(4, "kv:cmd")
        .end(10, "kv:cmd");
    maker.begin(10, "kv:save").end(12, "kv:save").add(12, "kv:miss", {{"cmd", "GET"}}).add(12, "kv:miss");
  }
  EXPECT_EQ("\n" + shmtrace_ok({"report", "--by", "cmd", "--percentiles", "99.9", dir()}).out, R"(
TOTAL  SELF  CALLS  P99.9    MAX  NAME
10 ms  7 ms      1  10 ms  10 ms  kv:cmd  cmd="GET"
 3 ms  3 ms      1   3 ms   3 ms  kv:cmd  cmd="\x1b"
 2 ms  2 ms      1   2 ms   2 ms  kv:save

COUNT  EVENT
    1  kv:miss
    1  kv:miss  cmd="GET"
)");
  EXPECT_EQ(rows({"--by", "$tid", "-e", "kv:save"})[0]["by"].text(), "{$tid: 10}");
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--histogram", "-e", "kv:save", dir()}).out,
                       "1.05 ms to 2.1 ms   ####"));
}

TEST_F(BreakdownTest, CountersHavePercentilesOfTheirValuesAndAllAddsThemToJson) {
  std::mt19937_64 random(1);
  std::vector<double> loads;
  {
    MsTraceMaker maker(dir());
    for (uint64_t ms = 0; ms < 2000; ++ms) {
      loads.push_back(std::ldexp(double(random() % 2001) - 1000, int(random() % 20) - 10));
      maker.counter(ms, "c:load", {{"value", FieldType::kF64, std::bit_cast<uint64_t>(loads.back())}});
      maker.add(ms, "e:rx", {{"port", int64_t(ms % 4 == 0 ? 80 : 443)}});
    }
  }
  EXPECT_TRUE(rows({"--by", "port"}).empty());
  const std::vector<Value> all = rows({"--all", "--by", "port", "--percentiles", "10,75,99", "--histogram"});
  ASSERT_EQ(all.size(), 3U);
  EXPECT_EQ(all[0]["by"].text() + all[0]["count"].text(), "{port: 443}1500");
  EXPECT_EQ(all[1]["by"].text() + all[1]["count"].text(), "{port: 80}500");
  const Value& counter = all[2];
  EXPECT_EQ(counter["min"].number(), std::ranges::min(loads));
  EXPECT_EQ(counter["last"].number(), loads.back());
  for (const auto& [name, thousandths] : {std::pair("10", 100), {"75", 750}, {"99", 990}})
    EXPECT_NEAR(counter["percentiles"][name].number(), exact(loads, thousandths),
                std::abs(exact(loads, thousandths)) / 100);
  ASSERT_GT(counter["histogram"].size(), 20U);
  for (const Value& bin : counter["histogram"].items()) {
    const auto is_inside = [&](double load) {
      return load >= bin["min"].number() && load <= bin["max"].number();
    };
    EXPECT_EQ(bin["count"].integer(), std::ranges::count_if(loads, is_inside));
  }
}

TEST_F(BreakdownTest, GroupsPastTheLimitShareOneRowAndNoRuleJudgesThem) {
  {
    MsTraceMaker maker(dir());
    for (int64_t id = 0; id < 10'005; ++id) maker.begin(id, "a:job", {{"id", id}}).end(id + 1, "a:job");
    maker.begin(20'000, "a:job", {{"id", 7}}).end(20'002, "a:job");
  }
  const Result result = shmtrace_ok({"report", "--by", "id", "--top", "2", "--json", dir()});
  const std::vector<Value> top = parse_json_lines(result.out);
  EXPECT_TRUE(top[0]["other_values"].boolean());
  EXPECT_EQ(top[0]["calls"].integer(), 5);
  EXPECT_EQ(top[1]["by"].text() + top[1]["calls"].text(), "{id: 7}2");
  EXPECT_TRUE(contains(result.err, "more than 10,000 groups"));
  EXPECT_EQ(shmtrace({"report", "--by", "id", "--top", "1", "--fail-if", "a:job max > 1s", dir()}).status, 1);
}

TEST_F(BreakdownTest, DiffComparesEachGroup) {
  const auto run = [&](const std::string& name, uint64_t set_ms) {
    MsTraceMaker maker(scratch(name));
    maker.begin(0, "kv:cmd", {{"cmd", "GET"}}).end(5, "kv:cmd").begin(5, "kv:cmd", {{"cmd", "SET"}});
    return maker.end(5 + set_ms, "kv:cmd").done();
  };
  const Args command = {"report", "--diff",      "--by",           "cmd",          "--percentiles",
                        "99.9",   "--histogram", run("before", 2), run("after", 6)};
  const Value set = shmtrace_json(command).at(0);
  EXPECT_EQ(set["by"]["cmd"].string(), "SET");
  EXPECT_EQ(set["before"]["percentiles"]["99.9"].unsigned_integer(), 2 * kMs);
  EXPECT_EQ(set["change"]["percentiles"]["99.9"].unsigned_integer(), 4 * kMs);
  EXPECT_EQ(set["before"]["histogram"].at(0)["from_ns"].integer(), 1 << 20);
  EXPECT_EQ(set["histogram"].at(0)["from_ns"].integer(), 1 << 22);
  EXPECT_TRUE(contains(shmtrace_ok(command).out, "CALLS BEFORE  AFTER  P99.9 BEFORE  AFTER  NAME"));
}

TEST_F(BreakdownTest, ABadFieldOrPercentileIsNamedWithTheNearestGoodOne) {
  MsTraceMaker(dir()).begin(0, "kv:cmd", {{"command", "GET"}}).end(1, "kv:cmd");
  const Result field = shmtrace({"report", "--by", "comand", dir()});
  EXPECT_EQ(field.status, 1);
  EXPECT_EQ(field.out + field.err,
            "shmtrace: --by: no selected event has the field 'comand'; did you mean 'command'?\n");
  for (const auto& [bad, advice] : {std::pair("999", "'99.9'?"),
                                    {"101", "'100'?"},
                                    {"0", "'0.0001'?"},
                                    {"99.5%", "'99.5'?"},
                                    {"nan", "like 50"}}) {
    const Result result = shmtrace({"report", "--percentiles", std::string("50,") + bad, dir()});
    EXPECT_EQ(result.status, 2);
    EXPECT_TRUE(contains(result.err, std::string("'") + bad + "' is not a percentile"));
    EXPECT_TRUE(contains(result.err, advice));
  }
  EXPECT_TRUE(contains(shmtrace({"report", "--sched", "--by", "command", dir()}).err,
                       "--by is for the report of spans"));
}

TEST_F(BreakdownTest, AChosenFunctionOrTheTopRowIsNotCalledAFlood) {
  {
    TraceMaker maker({.directory = dir()}, kStart, 1, kMain);
    for (uint64_t ns = 0; ns < 24'000; ns += 4)
      maker.enter(ns, "command").enter(ns + 1, "tiny").leave(ns + 2, "tiny").leave(ns + 3, "command");
    maker.enter(24'000, "tiny").leave(24'001, "tiny");
  }
  EXPECT_FALSE(contains(shmtrace_ok({"report", dir()}).err, "command"));
  EXPECT_TRUE(contains(shmtrace_ok({"report", dir()}).err, "--hide 'tiny'"));
  EXPECT_EQ(shmtrace_ok({"report", "-e", "tiny", dir()}).err, "");
}

}  // namespace
}  // namespace shmtrace::test
