// The figures of `report --profile` and `export --profile`, on traces whose samples are known exactly.
#include <string>
#include <utility>
#include <vector>

#include "test/support/support.h"
#include "test/trace/trace_maker.h"

namespace shmtrace::test {
namespace {

constexpr uint64_t kNsInMs = 1'000'000;

class SampleMaker : public TraceMaker {
 public:
  explicit SampleMaker(const std::string& directory)
      : TraceMaker({.directory = directory}, 1000 * kNsInMs, kNsInMs, {10, 10, 0}) {
    name_thread(0, "app");
  }

  /// Times are in milliseconds, and frames innermost first.
  void sample(uint64_t end, uint64_t ms, const Args& frames, trace::Role role = trace::Role::kOnCpu,
              int32_t tid = 10) {
    trace::EventClass type;
    type.name = role == trace::Role::kOnCpu ? "profile:cpu" : "profile:sleep";
    type.role = role;
    type.fields = {{"duration_ns", FieldType::kU64},
                   {"stack", FieldType::kU32, {}, trace::FieldRole::kStack}};
    const shm::FieldValue values[] = {{.bits = ms * kNsInMs}, {.bits = stack(frames).bits}};
    writer().begin_run({10, tid, 0}, 0, 0);
    writer().add(writer().declare(type), (1000 + end) * kNsInMs, values);
    writer().end_run();
  }

  void edge(uint64_t time, const char* name, MarkerKind kind, trace::Role role, uint64_t first_field) {
    trace::EventClass type;
    type.name = name;
    type.kind = kind;
    type.role = role;
    type.fields = {{"id", FieldType::kU64}};
    const shm::FieldValue value{.bits = first_field};
    writer().begin_run({10, 10, 1}, 0, 0);
    writer().add(writer().declare(type), (1000 + time) * kNsInMs, {&value, 1});
    writer().end_run();
  }
};

class ProfileReport : public TracingTest {
 protected:
  /// The span `req` lasts from 10 to 40 ms, and from 50 to 53.
  std::string make_trace(const std::string& name = "trace", uint64_t parse_ms = 4) {
    SampleMaker maker(scratch(name));
    maker.as({10, 10, 1})
        .begin(10, "req", {{"id", 1}})
        .end(40, "req")
        .begin(50, "req", {{"id", 2}})
        .end(53, "req");
    maker.sample(5, 1, {"main"});
    maker.sample(15, parse_ms, {"parse", "walk", "walk", "main"});
    maker.sample(16, 8, {"other", "[cut]"}, trace::Role::kOnCpu, 11);
    maker.sample(17, 2, {"walk", "main"});
    maker.sample(39, 20, {"read", "load", "main"}, trace::Role::kOffCpu);
    maker.sample(52, 1, {"parse", "main"});
    return maker.done();
  }

  /// Each row as its name and, in milliseconds, the values of `keys`.
  static Args table(const Args& options, const Args& keys = {"self_ns", "total_ns"}) {
    Args lines;
    for (const Value& row : shmtrace_json(concat({"report", "--profile"}, options))) {
      lines.push_back(row["name"].string());
      for (const std::string& key : keys)
        lines.back() +=
            " " + std::to_string(row[key].integer() / (key.ends_with("_ns") ? int64_t{kNsInMs} : 1));
    }
    return lines;
  }
};

TEST_F(ProfileReport, FunctionsHaveSelfAndTotalTimeAndRecursionCountsOnce) {
  const std::string trace = make_trace();
  EXPECT_EQ(table({trace}, {"samples", "self_ns", "total_ns"}),
            (Args{"other 1 8 8", "parse 2 5 5", "walk 1 2 6", "main 1 1 8", "[cut] 0 0 8"}));
  EXPECT_EQ(table({"--sort", "total", "--tid", "10", "--top", "2", trace}), (Args{"main 1 8", "walk 2 6"}));
  EXPECT_EQ(table({"--off-cpu", trace}), (Args{"read 20 20", "load 0 20", "main 0 20"}));
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--profile", trace}).out,
                       "16 ms on CPU, from 5 samples; 50.0% in stacks that were cut"));
}

TEST_F(ProfileReport, TreeAndCallersSplitTheSameTime) {
  const std::string trace = make_trace();
  EXPECT_EQ(table({"--tree", "--tid", "10", trace}, {"depth", "samples", "self_ns", "total_ns"}),
            (Args{"main 0 4 1 8", "walk 1 2 2 6", "walk 2 1 0 4", "parse 3 1 4 4", "parse 1 1 1 1"}));
  EXPECT_EQ(table({"--callers", "parse", trace}, {"total_ns"}), (Args{"walk 4", "main 1"}));
  EXPECT_EQ(table({"--callers", "walk", trace}, {"total_ns"}), Args{"main 6"});
  EXPECT_EQ(table({"--off-cpu", "--callers", "read", trace}, {"total_ns"}), Args{"load 20"});
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--profile", "--callers", "prase", trace}).err,
                       "did you mean 'parse'"));
}

TEST_F(ProfileReport, WithinTakesTheSamplesOfTheSpansOwnThread) {
  const std::string trace = make_trace();
  EXPECT_EQ(table({"--within", "req", trace}), (Args{"parse 5 5", "walk 2 6", "main 0 7"}));
  EXPECT_EQ(table({"--within", "req", "--min-duration", "10ms", trace}),
            (Args{"parse 4 4", "walk 2 6", "main 0 6"}));
  EXPECT_EQ(table({"--within", "req", "--filter", "id == 2", trace}), (Args{"parse 1 1", "main 0 1"}));
}

TEST_F(ProfileReport, HiddenAndDeepFramesGiveTheirTimeToTheirCallers) {
  const std::string trace = make_trace();
  EXPECT_EQ(table({"--tid", "10", "--hide", "walk", trace}), (Args{"parse 5 5", "main 3 8"}));
  EXPECT_EQ(table({"--tid", "10", "--tree", "--depth", "2", trace}),
            (Args{"main 1 8", "walk 6 6", "parse 1 1"}));
}

// The one sleep lasts from 19 to 39 ms.
TEST_F(ProfileReport, SleepsAreClippedToTheWindow) {
  const std::string trace = make_trace();
  EXPECT_EQ(table({"--off-cpu", "--from", "22ms", "--to", "25ms", trace}).at(0), "read 3 3");
  EXPECT_EQ(table({"--off-cpu", "--from", "30ms", trace}).at(0), "read 9 9");
  EXPECT_EQ(table({"--off-cpu", "--to", "18ms", trace}), Args{});
}

TEST_F(ProfileReport, CommandsThatFindNoSpansPointToTheSamples) {
  SampleMaker(scratch("bare")).sample(5, 1, {"main"});
  EXPECT_TRUE(contains(shmtrace_ok({"report", scratch("bare")}).err, "add --profile"));
  EXPECT_TRUE(contains(shmtrace({"export", "-o", scratch("a.svg"), scratch("bare")}).err, "add --profile"));
}

TEST_F(ProfileReport, WithinWarnsOfSpansThatAreNotTiedToAThread) {
  {
    SampleMaker maker(scratch("async"));
    maker.sample(5, 1, {"main"});
    maker.as({10, 10, 1}).begin(3, "co");
    maker.edge(1, "job", MarkerKind::kBegin, trace::Role::kAsyncBegin, 7);
    maker.edge(8, "job", MarkerKind::kEnd, trace::Role::kAsyncEnd, 7);
    maker.edge(9, "co", MarkerKind::kEnd, trace::Role::kTimedEnd, 6 * kNsInMs);
  }
  const auto said = [&](const char* span) {
    return shmtrace_ok({"report", "--profile", "--within", span, scratch("async")}).err;
  };
  EXPECT_TRUE(contains(said("job"), "'job' is an async span"));
  EXPECT_TRUE(contains(said("co"), "'co' was suspended"));
}

TEST_F(ProfileReport, DiffPutsTheLargestChangeFirst) {
  const Args traces = {make_trace("before"), make_trace("after", 1)};
  const Value first = shmtrace_json(concat({"report", "--profile", "--diff"}, traces)).at(0);
  EXPECT_EQ(first["name"].string(), "parse");
  EXPECT_EQ(first["self_ns"].integer(), 2'000'000);
  EXPECT_EQ(first["before"]["self_ns"].integer(), 5'000'000);
  EXPECT_EQ(first["change"]["self_ns"].integer(), -3'000'000);
  EXPECT_TRUE(contains(shmtrace_ok(concat({"report", "--profile", "--diff"}, traces)).out, "-3 ms"));
}

TEST_F(ProfileReport, FoldedStacksAndFlameGraphsTakeSamples) {
  const std::string trace = make_trace();
  const auto exported = [&](const Args& options) {
    return shmtrace_ok(concat({"export", "--profile", "-o", "-", trace}, options)).out;
  };
  EXPECT_EQ(exported({"--format", "folded", "--within", "req", "--min-duration", "10ms"}),
            "app;main;walk 2000000\napp;main;walk;walk;parse 4000000\n");
  EXPECT_EQ(exported({"--format", "folded", "--off-cpu"}), "app;main;load;read 20000000\n");
  EXPECT_TRUE(contains(exported({"--format", "flamegraph"}), ">Time on CPU: 16 ms<"));
  EXPECT_TRUE(contains(exported({"--format", "flamegraph", "--off-cpu"}), ">Time asleep: 20 ms<"));
}

TEST_F(ProfileReport, SamplesLeaveTheReportOfSpansAsItIs) {
  const Value row = rows_with(shmtrace_json({"report", make_trace()}), "name", "req").at(0);
  EXPECT_EQ(row["calls"].integer(), 2);
  EXPECT_EQ(row["self_ns"].integer(), 33'000'000);
}

TEST_F(ProfileReport, LostSamplesCastNoDoubtOnSpans) {
  SampleMaker(scratch("lossy")).as({10, 10, 1}).begin(1, "req").end(9, "req").as({}).gap(2, 3, 7, "profile");
  for (const Args& options : {Args{"--fail-if", "req max > 1s"}, Args{"--tree"}}) {
    const Result result = shmtrace_ok(concat({"report", scratch("lossy")}, options));
    EXPECT_TRUE(contains(result.out, "8 ms"));
    EXPECT_FALSE(contains(result.err, "lost"));
  }
}

TEST_F(ProfileReport, AProgramsOwnMarkerOfThatNameIsNoSample) {
  SampleMaker(scratch("plain"))
      .add(1, "profile:cpu", {{"duration_ns", FieldType::kU64, 5}, {"stack", FieldType::kU32, 7}});
  for (const Args& command :
       {Args{"report", "--profile"}, Args{"export", "--profile", "-o", scratch("a.svg")}}) {
    const Result result = shmtrace(concat(command, {scratch("plain")}));
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_TRUE(contains(result.err, "record them with 'shmtrace record --profile'"));
  }
}

TEST_F(ProfileReport, OptionsThatDoNotFitAreRefused) {
  const std::string trace = make_trace();
  for (const auto& [options, message] : std::vector<std::pair<Args, std::string>>{
           {{"--profile", "-e", "req"}, "give --within GLOB"},
           {{"--profile", "--min-duration", "1ms"}, "give --within GLOB"},
           {{"--profile", "--tree", "--callers", "main"}, "give only one of"},
           {{"--profile", "--malloc"}, "give only one of"},
           {{"--profile", "--diff"}, "compares two traces"},
           {{"--profile", "--sort", "p99"}, "self, total or name"},
           {{"--off-cpu"}, "--off-cpu is for --profile"}}) {
    const Result result = shmtrace(concat(concat({"report"}, options), {trace}));
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_TRUE(contains(result.err, message));
  }
}

}  // namespace
}  // namespace shmtrace::test
