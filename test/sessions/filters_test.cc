// Filters and sampling in traced programs.
#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

class FilterTest : public SessionFixture {
 protected:
  Trace filtered(const Args& options, const std::string& order) {
    return record_trace(options, "puppet", {order});
  }

  /// The spans of one name, as in "(2 (0 ) )".
  static std::string shape(const Trace& trace, std::string_view name) {
    std::string text;
    for (const TraceEvent& event : trace.named(name))
      text += event.has_context("begin") ? " (" + std::to_string(event.integer("n")) : " )";
    return text.empty() ? text : text.substr(1);
  }
};

TEST_F(FilterTest, OnlyEventsThatPassAreKeptAndNoneCountsAsLost) {
  const std::pair<const char*, Numbers> cases[] = {{"n >= 2 && n < 4 || n == 7", {2, 3, 7}},
                                                   {"!(n > 1)", {0, 1}},
                                                   {"ratio > 1.3", {6, 7}},
                                                   {"path == '/etc/*' && path != '*.h'", {0, 4}},
                                                   {"!path", {3, 7}}};
  for (const auto& [filter, kept] : cases) {
    const Trace trace = filtered({"--filter", filter}, "read 8");
    EXPECT_EQ(trace.values("io:read", "n"), kept) << filter;
    EXPECT_EQ(trace.count("io:idle"), 0U) << filter;
    EXPECT_EQ(trace.lost, 0U);
  }
}

TEST_F(FilterTest, SamplingCountsTheEventsThatPassForEachMarker) {
  const Trace trace = filtered({"--sample", "4"}, "read 10");
  EXPECT_EQ(trace.values("io:read", "n"), (Numbers{0, 4, 8}));
  EXPECT_EQ(trace.count("io:idle"), 3U);
  EXPECT_EQ(filtered({"--sample", "3", "--filter", "n > 10"}, "count 20").values("flood:count", "n"),
            (Numbers{11, 14, 17}));
}

TEST_F(FilterTest, SpanIsKeptWholeOrNotAtAll) {
  const Trace trace = filtered({"--filter", "n == 3 || n == 1"}, "nest 4");
  EXPECT_EQ(shape(trace, "span:scope"), "(3 (1 ) )");
  EXPECT_EQ(shape(trace, "span:pair"), "(3 (1 ) )");
  const TraceEvents pairs = trace.named("span:pair");
  EXPECT_EQ(values({pairs.at(2), pairs.at(3)}, "level"), (Numbers{1, 3}));
  const Trace sampled = filtered({"--sample", "2"}, "nest 4");
  EXPECT_EQ(shape(sampled, "span:scope"), "(4 (2 (0 ) ) )");
  EXPECT_EQ(shape(sampled, "span:pair"), "(4 (2 (0 ) ) )");
}

TEST_F(FilterTest, ThreadsAreChosenByIdOrName) {
  Puppet app;
  begin("id", {"net:rx", "--filter", "$tid == " + app.pid_text()});
  begin("name", {"net:rx", "--filter", "$thread == 'worker-*'"});
  app.order("threads");
  EXPECT_EQ(end("id").values("net:rx", "n"), Numbers{0});
  EXPECT_EQ(end("name").values("net:rx", "n"), (Numbers{8, 9}));
}

TEST_F(FilterTest, EachSessionHasItsOwnFilterOnOneMarker) {
  Puppet app;
  begin("low", {"io:read", "span:*", "--filter", "n < 2"});
  begin("high", {"io:read", "span:*", "--filter", "n > 0", "--sample", "2"});
  begin("all", {"io:read", "span:*"});
  app.order("read 6");
  app.order("nest 3");
  const Trace low = end("low");
  const Trace high = end("high");
  const Trace all = end("all");
  EXPECT_EQ(low.values("io:read", "n"), (Numbers{0, 1}));
  EXPECT_EQ(high.values("io:read", "n"), (Numbers{1, 3, 5}));
  EXPECT_EQ(all.values("io:read", "n"), iota(6));
  for (const char* span : {"span:scope", "span:pair"}) {
    EXPECT_EQ(shape(low, span), "(1 (0 ) )");
    EXPECT_EQ(shape(high, span), "(3 (1 ) )");
    EXPECT_EQ(shape(all, span), "(3 (2 (1 (0 ) ) ) )");
  }
}

TEST_F(FilterTest, LaterRuleReplacesTheFilterOnARunningProgram) {
  Puppet app;
  begin("s", {"flood:*", "--filter", "n == 1"});
  app.order("count 3");
  shmtrace_ok({"enable", "-s", "s", "flood:count", "--filter", "n == 2"});
  app.order("count 3");
  shmtrace_ok({"enable", "-s", "s", "*"});
  app.order("count 3");
  EXPECT_EQ(end("s").values("flood:count", "n"), (Numbers{1, 2, 0, 1, 2}));
}

TEST_F(FilterTest, FieldThatNoMarkerHasIsNamed) {
  const Puppet app;
  EXPECT_TRUE(fails(shmtrace({"enable", "io:*", "--filter", "pth == 'x'"}), 2, "unknown field 'pth'"));
  EXPECT_TRUE(fails(shmtrace({"enable", "io:*", "--filter", "path > 3"}), 2, "field 'path'"));
  EXPECT_EQ(enabled(app.pid()), Args{});
  EXPECT_TRUE(fails(record({"--filter", "pth == 'x'"}, "puppet", {"read 1"}), 0, "unknown field 'pth'"));
}

TEST_F(FilterTest, FieldOfASpansEndIsLeftToTheReader) {
  const Puppet app;
  const char* advice = "it is a field of the end of span 'span:pair'";
  EXPECT_TRUE(fails(shmtrace({"enable", "span:pair", "--filter", "level == 1"}), 2, advice));
  EXPECT_TRUE(
      fails(record({"-e", "span:pair", "--filter", "n > 0 && level == 1"}, "puppet", {"nest 1"}), 0, advice));
}

TEST_F(FilterTest, TriggerJudgesASpanByItsEndIfItsBeginningLacksTheFields) {
  Puppet app;
  shmtrace_ok({"enable", "span:*"});
  const Args trigger = {"trigger",  "-o", scratch("t"), "--on", "span:pair",
                        "--before", "0",  "--after",    "0",    "--filter"};
  EXPECT_TRUE(fails(shmtrace(concat(trigger, {"n == 1 && level == 1"})), 2, "cannot mix"));
  int snapshots = 0;
  for (const Args& options : {Args{"-n", "1"}, Args{"-n", "1", "--slower-than", "1ns"}}) {
    Process watcher = start_shmtrace(concat(concat(trigger, {"level == 2"}), options));
    watcher.wait_for_stderr("watching");
    app.order("nest 1");
    shmtrace_ok({"status"});  // Parts the two orders by more than the margin of a snapshot.
    const uint64_t between = now_ns();
    app.order("nest 2");
    EXPECT_TRUE(fails(watcher.wait(), 0, "span:pair took"));
    const TraceEvents events =
        read_trace(scratch("t/snapshot-00000") + std::to_string(++snapshots)).named("span:pair");
    ASSERT_EQ(events.size(), 6U);
    EXPECT_GT(events.back().time, between);
    EXPECT_EQ(events.back().integer("level"), 2);
  }
}

TEST_F(FilterTest, TriggerJudgesAnEndWhoseBeginningItNeverSaw) {
  Puppet app;
  shmtrace_ok({"enable", "span:*"});
  Process watcher = start_shmtrace({"trigger", "-o", scratch("t"), "--on", "span:pair", "--after", "0", "-n",
                                    "1", "--filter", "level == 2"});
  watcher.wait_for_stderr("watching");
  app.order("end 1");
  app.order("end 2");
  EXPECT_TRUE(fails(watcher.wait(), 0, "span:pair ended"));
  EXPECT_EQ(read_trace(scratch("t/snapshot-000001")).values("span:pair", "level"), (Numbers{1, 2}));
}

TEST_F(FilterTest, RuleThatNamesFunctionCallsTakesNoFilterOrRate) {
  for (const Args& options : {Args{"--sample", "10"}, Args{"--filter", "$tid > 0"}}) {
    EXPECT_TRUE(
        fails(shmtrace(concat({"enable", "function:*"}, options)), 2, "do not apply to function calls"));
    EXPECT_TRUE(
        fails(record_command(concat({"--functions", "-e", "function:*"}, options), {"true"}), 2, "--only"));
  }
}

}  // namespace
}  // namespace shmtrace::test
