// report --fail-if and --baseline.
#include <random>

#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

class GateTest : public ReadingTest {
 protected:
  /// A trace with one query of that length on the table "users", one of 1 ms on "tags", and a call of 3 ms.
  std::string run_of(uint64_t ms, bool lossy = false) {
    MsTraceMaker maker(scratch("run" + std::to_string(runs_++)));
    maker.begin(0, "db:query", {{"table", "users"}}).end(ms, "db:query");
    maker.begin(ms, "db:query", {{"table", "tags"}}).end(ms + 1, "db:query").add(ms + 1, "db:retry");
    maker.enter(ms + 1, "sort<a, b>(int)").leave(ms + 4, "sort<a, b>(int)");
    if (lossy) maker.gap(ms + 5, ms + 6);
    return maker.done();
  }
  std::string saved(const Args& arguments) {
    std::string path = scratch("saved" + std::to_string(runs_++));
    write_file(path, shmtrace_ok(concat({"report", "--json"}, arguments)).out);
    return path;
  }
  static Result gate(const std::string& rule, const Args& arguments) {
    return shmtrace(concat({"report", "--fail-if", rule}, arguments));
  }
  static void expect_no_verdict(const Result& result, const std::string& reason) {
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_TRUE(contains(result.err, "cannot judge"));
    EXPECT_TRUE(contains(result.err, reason));
  }

 private:
  int runs_ = 0;
};

TEST_F(GateTest, ARuleThatHoldsGivesStatusThreeAndSaysWhy) {
  const std::string trace = run_of(10);
  for (const char* rule : {"db:query max >= 10ms", "db:* p99.9>5ms", "db:query calls < 3",
                           "db:query total > 10ms", "sort<a, b> self <= 3ms", "db:retry count > 0"})
    EXPECT_EQ(gate(rule, {trace}).status, 3) << rule;
  for (const char* rule :
       {"db:query max > 10ms", "db:query p50 > 2ms", "* calls > 2", "function:* max < 3ms"})
    EXPECT_EQ(gate(rule, {trace}).status, 0) << rule;
  const Result result = gate("db:query p50 > 2ms", {"--by", "table", "--top", "1", "--sort", "name", trace});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.err, "shmtrace: 'db:query p50 > 2ms' holds for db:query  table=\"users\": p50 is 10 ms\n");
  EXPECT_EQ(gate("db:query max > 1s", {"--fail-if", "db:query max > 1ms", trace}).status, 3);
}

TEST_F(GateTest, NeverPassesOnAnEmptyLossyOrDamagedTrace) {
  const std::string rule = "db:query max > 1s";
  expect_no_verdict(gate("db:qeury max > 1s", {run_of(10)}), "did you mean 'db:query'?");
  expect_no_verdict(gate(rule, {MsTraceMaker(dir()).done()}),
                    "no span or function selected in the trace matches");
  expect_no_verdict(gate(rule, {run_of(10, true)}), "has lost events");
  const std::string damaged = run_of(10);
  for (const std::string& name : list_directory(damaged)) {
    if (name.starts_with("merged"))
      write_file(damaged + "/" + name, read_file(damaged + "/" + name) + std::string(200, 'x'));
  }
  expect_no_verdict(gate(rule, {damaged}), "is incomplete");
  expect_no_verdict(gate("db:query max > +1s", {"--diff", saved({run_of(10, true)}), run_of(10)}),
                    "has lost events");
  expect_no_verdict(gate("db:query max > +1s", {"--diff", saved({dir()}), run_of(10)}),
                    "no span or function");
}

TEST_F(GateTest, ASavedReportJudgesAsItsTraceDoes) {
  const std::string before = run_of(100);
  const std::string after = run_of(110);
  const Args by = {"--by", "table", "--percentiles", "99.9"};
  const std::string report = saved(concat(by, {before}));
  for (const std::string& baseline : {before, report}) {
    const Args arguments = concat(by, {"--diff", baseline, after});
    for (const char* rule : {"db:* p99.9 > +9.9%", "db:* p50 >= +10%", "db:query max > +9ms"})
      EXPECT_EQ(gate(rule, arguments).status, 3) << rule;
    for (const char* rule :
         {"db:* p50 > +10%", "db:query max > +10ms", "db:query max < -1%", "db:query max > 110ms"})
      EXPECT_EQ(gate(rule, arguments).status, 0) << rule;
  }
  EXPECT_EQ(shmtrace_ok(concat({"report", "--diff", report, after}, by)).out,
            shmtrace_ok(concat({"report", "--diff", before, after}, by)).out);
  expect_no_verdict(gate("db:query p90 > +1%", {"--by", "table", "--diff", report, after}),
                    "save it with --percentiles 90");
  expect_no_verdict(gate("db:query p50 > +1%", {"--diff", report, after}), "the same --by");
  write_file(report, read_file(report) + "{\"name\":1}\n");
  EXPECT_TRUE(contains(gate("db:query p50 > +1%", {"--diff", report, after}).err, "line 4 is not a row"));
}

TEST_F(GateTest, WithSeveralRunsARuleMustHoldForEveryPair) {
  const std::vector<uint64_t> lengths = {100, 104, 111, 120, 135};
  Args traces;
  for (const uint64_t ms : lengths) traces.push_back(run_of(ms));
  std::mt19937 random(1);
  int held = 0;
  for (int round = 0; round < 24; ++round) {
    const std::array<size_t, 4> runs = {random() % 3, random() % 4, 1 + random() % 4, 2 + random() % 3};
    bool every = true;
    for (const size_t before : {runs[0], runs[1]}) {
      for (const size_t after : {runs[2], runs[3]}) every &= 10 * lengths[after] > 11 * lengths[before];
    }
    held += every ? 1 : 0;
    const Result result = gate("db:query max > +10%", {"--baseline", traces[runs[0]], "--baseline",
                                                       traces[runs[1]], traces[runs[2]], traces[runs[3]]});
    EXPECT_EQ(result.status, every ? 3 : 0) << result;
  }
  EXPECT_TRUE(held > 0 && held < 24) << held;
  const Value median =
      shmtrace_json({"report", "--baseline", traces[0], traces[4], traces[1], traces[2]}).at(0);
  EXPECT_EQ(median["change"]["max_ns"].unsigned_integer(), 11 * kMs);
}

TEST_F(GateTest, ABadRuleIsNamedWithWhatWouldBeRight) {
  const std::string trace = run_of(1);
  for (const auto& [rule, advice] : {std::pair("db:query > 5ms", "as in 'db:query p99 > 5ms'"),
                                     {"db:query totl > 5ms", "did you mean 'total'?"},
                                     {"db:query p999 > 5ms", "did you mean '99.9'?"},
                                     {"db:query p99 > 5", "needs a unit"},
                                     {"db:query p99 > 10%", "did you mean '+10%'?"},
                                     {"db:query p99 > +x%", "not a percentage"},
                                     {"db:query p99 > +10%", "give --diff BEFORE AFTER, or --baseline"}}) {
    const Result result = gate(rule, {trace});
    EXPECT_EQ(result.status, 2);
    EXPECT_TRUE(contains(result.err, rule));
    EXPECT_TRUE(contains(result.err, advice));
  }
}

}  // namespace
}  // namespace shmtrace::test
