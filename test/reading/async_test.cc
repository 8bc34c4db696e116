// Spans that cross threads: async spans, flows, and scopes in coroutines.
#include <csignal>
#include <map>

#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

class AsyncTest : public ReadingTest {
 protected:
  static TraceMaker& mark(TraceMaker& maker, int32_t tid, uint64_t ms, trace::Role role, int64_t id) {
    const bool is_flow = role == trace::Role::kFlow;
    const MarkerKind kind = is_flow                            ? MarkerKind::kEvent
                            : role == trace::Role::kAsyncBegin ? MarkerKind::kBegin
                                                               : MarkerKind::kEnd;
    const trace::EventClass type{.name = is_flow ? "a:queue" : "a:job",
                                 .kind = kind,
                                 .fields = {{"id", FieldType::kI64}},
                                 .format = "",
                                 .role = role};
    const shm::FieldValue value{.bits = uint64_t(id)};
    maker.writer().begin_run({10, tid, 1}, 0, 0);
    maker.writer().add(maker.writer().declare(type), kStart + ms * kMs, {&value, 1});
    maker.writer().end_run();
    return maker;
  }
  static constexpr trace::Role kBegins = trace::Role::kAsyncBegin;
  static constexpr trace::Role kEnds = trace::Role::kAsyncEnd;

  static size_t occurrences(const std::string& text, const std::string& part) {
    size_t count = 0;
    for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
    return count;
  }
};

TEST_F(AsyncTest, EverySpanHasTheDurationThatTheProgramMeasured) {
  const Recording recording = record_ok({}, {program("crossing")});
  std::map<std::string, int64_t> durations;
  const Result report = shmtrace_ok({"report", "--json", "--by", "id", recording.directory});
  EXPECT_EQ(split_lines(report.err).size(), 1U) << report.err;
  EXPECT_TRUE(contains(report.err, "were suspended, as in coroutines"));
  for (const Value& row : parse_json_lines(report.out)) {
    if (!row["by"].has("id")) continue;
    EXPECT_EQ(row["calls"].integer() + row["guessed"].integer(), 1);
    durations[row["name"].string() + " " + row["by"]["id"].text()] = row["max_ns"].integer();
  }
  const Args lines = split_lines(recording.out);
  ASSERT_EQ(lines.size(), 173U);
  for (const std::string& line : lines) {
    constexpr int64_t kClockError = 40'000;
    const Args words = split_words(line);
    const int64_t duration = durations.at(words[0] + " " + words[1]);
    EXPECT_GE(duration, std::stoll(words[2]) - kClockError) << line;
    EXPECT_LE(duration, std::stoll(words[3]) + kClockError) << line;
  }
  int64_t total = 0;
  for (const auto& [span, duration] : durations) total += span.starts_with("co:request") ? duration : 0;
  EXPECT_EQ(shmtrace_json({"report", "-e", "co:request", recording.directory}).at(0)["total_ns"].integer(),
            total);
  const auto longest = [&](const std::string& filter) {
    return shmtrace_json({"report", "-e", "co:request", "--filter", filter, recording.directory})
        .at(0)["max_ns"]
        .integer();
  };
  EXPECT_EQ(longest("id == 151"), durations["co:request 151"]);
  EXPECT_EQ(longest("id == 0"), durations["co:request 0"]);

  const std::vector<Value> rows =
      shmtrace_json({"print", "-e", "job:*", "--filter", "id == 3", recording.directory});
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_TRUE(rows[0]["async"].boolean() && rows[1]["flow"].boolean() && rows[2]["async"].boolean());
  EXPECT_EQ(rows[0]["kind"].string() + rows[1]["kind"].string() + rows[2]["kind"].string(), "begineventend");
  EXPECT_EQ(rows[0]["fields"].text() + rows[2]["fields"].text(),
            R"({id: 3, kind: "odd"}{id: 3, status: 200})");
  EXPECT_NE(rows[0]["tid"].integer(), rows[2]["tid"].integer());
  EXPECT_GT(recording.trace().events.size(), 660U);
  for (const char* format : {"perfetto", "chrome", "flamegraph", "csv", "lttng"})
    shmtrace_ok({"export", "--format", format, "-o", scratch(format), recording.directory});
  EXPECT_GT(read_trace(scratch("lttng")).events.size(), 660U);
}

TEST_F(AsyncTest, AFilterWhileRecordingKeepsTheEndsOfTheSpansThatItChooses) {
  const Recording recording =
      record_ok({"-e", "job:run", "--filter", "kind == \"odd\""}, {program("crossing")});
  EXPECT_EQ(shmtrace_json({"report", recording.directory}).at(0)["calls"].integer(), 10);
}

TEST_F(AsyncTest, IdsThatAreReusedNeverEndedOrLostAreReportedAndNotPaired) {
  {
    MsTraceMaker maker(dir());
    // Three spans share the id 1, until each has had an end. Then it is good again.
    mark(mark(mark(maker, 10, 0, kBegins, 1), 13, 20, kBegins, 1), 11, 22, kEnds, 1);
    mark(mark(mark(maker, 10, 30, kBegins, 1), 11, 33, kEnds, 1), 11, 40, kEnds, 1);
    mark(mark(maker, 10, 45, kBegins, 1), 11, 52, kEnds, 1);
    // The gap may have taken the end of each of these, and a later beginning with its id.
    mark(maker, 10, 60, kBegins, 2).as({10, 12, 1}).gap(61, 70);
    mark(mark(maker, 10, 62, kBegins, 4), 11, 68, kEnds, 4);
    mark(mark(maker, 11, 200, kEnds, 2), 10, 210, kBegins, 3).add(300, "a:last");
  }
  const Result whole = shmtrace_ok({"report", dir()});
  for (const char* warning : {"1 async span of 'a:job' not counted: never ended",
                              "3 async spans of 'a:job' not counted: the id was reused",
                              "2 async spans of 'a:job' not counted: open when events were lost"})
    EXPECT_TRUE(contains(whole.err, warning));
  // A selection may hide the beginning that made an id doubtful, or the end that made it good.
  for (const Args& selection : {Args{}, Args{"--tid", "10"}, Args{"--from", "21ms"}, Args{"--from", "31ms"},
                                Args{"--min-duration", "1ms"}, Args{"--within", "a:job"}}) {
    SCOPED_TRACE(::testing::PrintToString(selection));
    EXPECT_EQ(reported(selection), Args{"a:job 1 7 0"});
    std::string slowest;
    for (const Value& row : shmtrace_json(concat({"report", "--slowest", "9", dir()}, selection)))
      slowest += row["fields"]["id"].text() + (row["guessed"].boolean() ? " hangs, " : " ends");
    EXPECT_EQ(slowest, "3 hangs, 1 ends");
    EXPECT_TRUE(contains(shmtrace_ok(concat({"report", dir()}, selection)).err, "the id was reused"));
    EXPECT_TRUE(
        contains(shmtrace_ok(concat({"export", "--format", "folded", "-o", "-", dir()}, selection)).out,
                 "[async];a:job 7000000\n"));
  }
  EXPECT_EQ(reported({"--tid", "13"}), Args{});
  EXPECT_TRUE(contains(shmtrace({"report", "--to", "55ms", "--fail-if", "a:job p99 > 1s", dir()}).err,
                       "has reused ids"));
  EXPECT_EQ(shmtrace({"report", "--from", "205ms", "--fail-if", "a:job max > 1s", dir()}).status, 1);
  EXPECT_EQ(reported({"--from", "31ms", "--to", "32ms"}), Args{});
  const std::string text = shmtrace_ok({"print", dir()}).out;
  EXPECT_EQ(occurrences(text, "(not paired: id reused)"), 3U);
  EXPECT_EQ(occurrences(text, "(not paired: events were lost)"), 1U);
  EXPECT_EQ(occurrences(text, " ms  } a:job"), 1U);
}

TEST_F(AsyncTest, ACoroutineIsNotTakenForAnotherThreadsOrForWorkOnARequest) {
  {
    TraceMaker maker({.directory = dir()}, kStart, 1000, kMain);
    const auto end_after = [&](uint64_t us, uint64_t duration_us, const char* name = "a:co") {
      const trace::EventClass type{.name = name,
                                   .kind = MarkerKind::kEnd,
                                   .fields = {{"duration_ns", FieldType::kU64}},
                                   .format = "",
                                   .role = trace::Role::kTimedEnd};
      const shm::FieldValue value{.bits = 1000 * duration_us};
      maker.writer().begin_run({10, 12, 1}, 0, 0);
      maker.writer().add(maker.writer().declare(type), kStart + 1000 * us, {&value, 1});
      maker.writer().end_run();
    };
    // These two end in the order in which they began, so the first has a plain end.
    maker.as({10, 12, 1}).begin(10'000, "a:first").begin(10'100, "a:second").end(10'200, "a:first");
    end_after(10'300, 200, "a:second");
    maker.as(kMain);
    // Two threads each begin one at nearly the same time.
    maker.begin(0, "a:co").as({10, 11, 1}).begin(2, "a:co");
    end_after(3000, 3000);
    end_after(9002, 9000);
    mark(mark(mark(maker, 10, 1, kBegins, 1), 11, 5, trace::Role::kFlow, 1), 12, 8, kEnds, 1);
  }
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--from", "9500us", dir()}).err,
                       "'a:first' and of 1 more name were suspended"));
  EXPECT_TRUE(contains(shmtrace_ok({"print", "--within", "a:first", dir()}).err, "'a:first' were suspended"));
  EXPECT_EQ(shmtrace_json({"report", "-e", "a:co", "--tid", "11", dir()}).at(0)["max_ns"].unsigned_integer(),
            9 * kMs);
  EXPECT_EQ(
      shmtrace_json({"report", "--slowest", "1", "-e", "a:job", dir()}).at(0)["queued_ns"].unsigned_integer(),
      7 * kMs);
}

TEST_F(AsyncTest, EachChunkStartsWithTheSpansThatAreOpen) {
  {
    MsTraceMaker maker({.directory = dir(), .rotation = {.size = 1}});
    // One thread's events are written before the other's. The ids 1 and 2 stay open, and 3 does not.
    mark(mark(maker.start(0, "app"), 11, 4, kEnds, 2), 11, 6, kEnds, 3);
    mark(mark(mark(mark(maker, 10, 1, kBegins, 1), 10, 2, kBegins, 2), 10, 5, kBegins, 2), 10, 5, kBegins, 3)
        .commit();
    mark(maker.start(10, "app"), 11, 15, kEnds, 2).commit();
    mark(maker.start(20, "app"), 11, 31, kEnds, 1).commit();
  }
  const auto restated_ids = [&](const std::string& trace) {
    std::string ids;
    for (const Value& row : shmtrace_json({"print", "-e", "a:job", trace}))
      ids += row.has("restated") ? row["fields"]["id"].text() : "";
    return ids;
  };
  EXPECT_EQ(restated_ids(dir() + "/chunk-000002"), "12");
  EXPECT_EQ(restated_ids(dir() + "/chunk-000003"), "1");
  EXPECT_EQ(read_trace(dir() + "/chunk-000002").events.size(), 4U);
  EXPECT_EQ(restated_ids(dir()), "");
  EXPECT_EQ(reported({}), Args{"a:job 4 43 0"});
  const Value alone = shmtrace_json({"report", dir() + "/chunk-000003"}).at(0);
  EXPECT_EQ(alone["calls"].text() + " " + alone["total_ns"].text(), "0 11000000");
}

TEST_F(AsyncTest, SelectionsTimelinesAndTheSlowestFollowASpanAcrossThreads) {
  {
    MsTraceMaker maker(dir());
    maker.as(kMain).begin(0, "a:accept").end(12, "a:accept");
    maker.as({10, 11, 1}).begin(40, "a:work").end(70, "a:work").begin(90, "a:send").end(120, "a:send");
    mark(mark(mark(maker, 10, 10, kBegins, 1), 11, 41, trace::Role::kFlow, 1), 11, 110, kEnds, 1);
    mark(mark(mark(maker, 10, 11, kBegins, 2), 11, 42, trace::Role::kFlow, 2), 11, 43, kEnds, 2);
    mark(maker, 10, 11, trace::Role::kFlow, 1);
  }
  EXPECT_EQ(reported({"-e", "a:job"}), Args{"a:job 2 132 0"});
  EXPECT_EQ(reported({"-e", "a:job", "--tid", "10", "--min-duration", "50ms"}), Args{"a:job 1 100 0"});
  EXPECT_EQ(reported({"-e", "a:job", "--from", "50ms", "--to", "80ms"}), Args{"a:job 1 30 0"});
  EXPECT_EQ(printed({"--within", "a:job", "--filter", "id == 2"}),
            (Args{"11{a:job", "42 a:queue", "43}a:job"}));

  const Value slowest = shmtrace_json({"report", "--slowest", "1", dir()}).at(0);
  std::string legs;
  for (const Value& leg : slowest["threads"].items())
    legs += leg["span"].string() + "@" + leg["tid"].text() + ":" +
            std::to_string(leg["duration_ns"].integer() / kMs) + " ";
  EXPECT_EQ(legs, "a:accept@10:2 a:work@11:30 a:send@11:20 ");
  EXPECT_EQ(slowest["queued_ns"].unsigned_integer(), 48 * kMs);
  EXPECT_TRUE(contains(shmtrace({"report", "--fail-if", "a:job self > 1ms", dir()}).err, "has no self time"));

  const std::string chrome = shmtrace_ok({"export", "--format", "chrome", "-o", "-", dir()}).out;
  std::map<int64_t, std::string> by_track;
  const Value document = parse_json(chrome);
  for (const Value& event : document["traceEvents"].items()) {
    if (event["name"].string() == "a:job")
      by_track[event["tid"].integer()] +=
          event["ph"].string() + std::to_string(int64_t(event["ts"].number() / 1000) % 1000);
  }
  ASSERT_EQ(by_track.size(), 2U);
  EXPECT_EQ(by_track.begin()->second + " " + by_track.rbegin()->second, "B10E110 B11E43");
  EXPECT_EQ(occurrences(chrome, R"("ph":"s")") * 10 + occurrences(chrome, R"("ph":"t")"), 21U);
  EXPECT_TRUE(contains(shmtrace_ok({"export", "--format", "folded", "-o", "-", dir()}).out,
                       "[async];a:job 132000000\n"));
}

TEST_F(AsyncTest, TopAndTheTriggerTimeThemAndInspectListsThoseLeftOpen) {
  shmtrace_ok({"create", "default", "--on-full", "overwrite"});
  shmtrace_ok({"enable", "job:*"});
  shmtrace_ok({"start"});
  Process app({program("handoff"), "die"});
  app.expect_line("ready");
  Process trigger = start_shmtrace(
      {"trigger", "--on", "job:run", "--slower-than", "10ms", "--count", "1", "-o", scratch("shots")});
  trigger.wait_for_stderr("watching");
  Process top = start_shmtrace({"top", "--json", "--interval", "20ms", "-n", "100000"});
  top.read_line();
  app.write_line("");
  app.expect_line("done");
  Value row;
  wait_until([&] { return (row = parse_json(top.read_line())).has("max_ns"); });
  EXPECT_GE(row["max_ns"].unsigned_integer(), 20 * kMs);
  EXPECT_TRUE(contains(trigger.wait().err, "job:run took"));
  const std::string pid = app.pid_text();
  app.close_stdin();
  app.wait();
  const std::string seen = shmtrace_ok({"inspect", pid}).out;
  EXPECT_TRUE(contains(seen, "job:stuck id=77  (open for"));
  EXPECT_EQ(occurrences(seen, "(open for"), 1U);
}

TEST_F(AsyncTest, TopAndTheTriggerWarnOfAReusedIdAndDoNotTimeIt) {
  shmtrace_ok({"create", "default", "--on-full", "overwrite"});
  shmtrace_ok({"enable", "job:*"});
  shmtrace_ok({"start"});
  Process app({program("handoff")});
  app.expect_line("ready");
  Process trigger =
      start_shmtrace({"trigger", "--on", "job:run", "--slower-than", "1ms", "-o", scratch("shots")});
  trigger.wait_for_stderr("watching");
  Process top =
      start_shmtrace({"top", "--json", "--interval", "20ms", "-n", "100000", "--pid", app.pid_text()});
  top.read_line();
  app.write_line("twice");
  app.expect_line("done");
  app.finish();
  const Result shown = top.wait();
  EXPECT_TRUE(contains(shown.err, "2 async spans of 'job:run' not counted: the id was reused"));
  EXPECT_FALSE(contains(shown.out, "max_ns"));
  trigger.wait_for_stderr("has reused an id of 'job:run'");
  kill(trigger.pid(), SIGINT);
  EXPECT_FALSE(contains(trigger.wait().err, "job:run took"));
}

}  // namespace
}  // namespace shmtrace::test
