// The perfetto and chrome exports, which must tell the same story.

#include <bit>
#include <cmath>
#include <map>

#include "test/exports/export_fixture.h"
#include "test/exports/timeline_readers.h"

namespace shmtrace::test {
namespace {

using enum FieldType;

class TimelineTest : public ExportTest, public ::testing::WithParamInterface<std::string> {
 protected:
  static bool is_chrome() { return GetParam() == "chrome"; }
  Args timeline(const Args& arguments) const {
    const std::string path = export_to("timeline", GetParam(), concat({"--force"}, arguments));
    return is_chrome() ? read_chrome(read_file(path)) : read_perfetto(path);
  }

  UsTraceMaker maker_{scratch("trace")};
};

INSTANTIATE_TEST_SUITE_P(, TimelineTest, ::testing::Values("perfetto", "chrome"),
                         [](const auto& info) { return info.param; });

TEST_P(TimelineTest, HasNamedThreadsSlicesWithFieldsCountersAndInstants) {
  maker_.start(1, "app").enter(10, "main").begin(11, "db:query", {Field("table", "users")});
  maker_.add(12, "db:depth", {{"n", kI32, uint64_t(-3)}}, MarkerKind::kCounter);
  maker_.add(13, "db:load", {{"x", kF64, std::bit_cast<uint64_t>(0.5)}}, MarkerKind::kCounter);
  maker_.add(14, "db:query", {{"rows", kU16, 9}}, MarkerKind::kEnd).leave(20, "main");
  maker_.as({100, 101, 1}).add(15, "app:log", {{"i", kI32, 2}}, MarkerKind::kPrintf, "try %d");
  maker_.add(16, "app:flag", {{"on", kBool, 1}}).name_thread(17, "worker");
  EXPECT_EQ(
      timeline({maker_.done()}),
      (Args{"10 app/app B main", "11 app/app B db:query table=users", "12 app/db:depth C value=-3",
            "13 app/db:load C value=0.5", "14 app/app E rows=9", "15 app/worker I app:log i=2 message=try 2",
            "16 app/worker I app:flag on=true", "20 app/app E"}));
}

TEST_P(TimelineTest, ShowsARealProgram) {
  std::string all;
  for (const std::string& line : timeline({record_workshop()})) all += line.substr(line.find(' ') + 1) + "\n";
  EXPECT_TRUE(contains(all, "workshop/workshop B build_chair\nworkshop/workshop B shop:chair legs=4\n"));
  EXPECT_TRUE(contains(all, "workshop/shop:legs C value=4\n"));
  EXPECT_TRUE(contains(all, "workshop/painter B paint\nworkshop/painter B sand\nworkshop/painter E\n"));
  EXPECT_TRUE(contains(all, "I shmtrace:process_end status=0"));
  EXPECT_FALSE(contains(all, "unseen"));
}

TEST_P(TimelineTest, ASpanThatOutlastsItsCallIsSplitSoThatSlicesNest) {
  maker_.start(1, "app").enter(10, "open").begin(11, "io:file").leave(12, "open").end(15, "io:file");
  EXPECT_EQ(timeline({maker_.done()}),
            (Args{"10 app/app B open", "11 app/app B io:file", "12 app/app E shmtrace_end=split",
                  "12 app/app E", "12 app/app B io:file shmtrace_begin=split", "15 app/app E"}));
}

TEST_P(TimelineTest, AsyncSpansThatOverlapHaveATrackEachAndFreeTracksAreUsedAgain) {
  maker_.start(1, "app");
  maker_.mark(10, 100, kAsyncBegin, "a:job", 1).mark(11, 100, kAsyncBegin, "a:job", 2);
  maker_.mark(12, 101, kAsyncEnd, "a:job", 1, {Field("status", 200)}).mark(13, 100, kAsyncBegin, "a:job", 3);
  maker_.mark(14, 101, kAsyncEnd, "a:job", 2).add(15, "a:last");
  EXPECT_EQ(timeline({maker_.done()}),
            (Args{"10 app/a:job B a:job id=1", "11 app/a:job B a:job id=2", "12 app/a:job E status=200",
                  "13 app/a:job B a:job id=3", "14 app/a:job E", "15 app/app I a:last",
                  "15 app/a:job E shmtrace_end=unseen"}));
  Args tracks;
  if (is_chrome()) {
    const Value file = parse_json(read_file(scratch("timeline")));
    for (const Value& event : file["traceEvents"].items()) {
      if (event["name"].string() == "a:job") tracks.push_back(event["tid"].text());
    }
  } else {
    for (const Message& packet : decode_proto("perfetto", "Trace", scratch("timeline")).members) {
      const Message& event = packet["track_event"];
      if (event.has("type") && event["type"].value != "INSTANT") tracks.push_back(event["track_uuid"].value);
    }
  }
  ASSERT_EQ(tracks.size(), 6U);
  EXPECT_NE(tracks[0], tracks[1]);
  EXPECT_EQ(tracks, (Args{tracks[0], tracks[1], tracks[0], tracks[0], tracks[1], tracks[0]}));
}

TEST_P(TimelineTest, AFlowLinksTheEventsOfOneNameAndIdInAnyProcess) {
  maker_.start(1, "app").as({200, 200, 1}).start(2, "db");
  maker_.mark(10, 100, kFlow, "a:queue", 7)
      .mark(11, 100, kFlow, "a:queue", 8)
      .mark(12, 100, kFlow, "a:other", 7);
  maker_.mark(13, 200, kFlow, "a:queue", 7, {}, 200);
  EXPECT_EQ(timeline({maker_.done()}),
            (Args{"10 app/app I a:queue id=7", "10 app/app flow 1", "11 app/app I a:queue id=8",
                  "11 app/app flow 2", "12 app/app I a:other id=7", "12 app/app flow 3",
                  "13 db/db I a:queue id=7", "13 db/db flow 1"}));
}

TEST_P(TimelineTest, ASpanThatOtherSpansKeepSplittingMovesToATrackOfItsOwn) {
  maker_.start(1, "app").begin(10, "a:1").begin(11, "a:2").begin(12, "a:3").begin(13, "a:long",
                                                                                  {Field("n", 5)});
  maker_.end(20, "a:3").end(21, "a:2").end(22, "a:1").begin(23, "a:next").end(24, "a:long").end(25, "a:next");
  const Args lines = timeline({"--label", "n", maker_.done()});
  EXPECT_EQ(Args(lines.begin() + 4, lines.end()),
            (Args{"20 app/app E shmtrace_end=split", "20 app/app E",
                  "20 app/app B a:long 5 shmtrace_begin=split", "21 app/app E shmtrace_end=split",
                  "21 app/app E", "21 app/a:long B a:long 5 shmtrace_begin=split", "22 app/app E",
                  "23 app/app B a:next", "24 app/a:long E", "25 app/app E"}));
}

TEST_F(ExportTest, OverlappingSpansMakeNoExportQuadratic) {
  const auto make = [&](uint64_t count) {
    UsTraceMaker maker(scratch("trace" + std::to_string(count)));
    uint64_t time = 1;
    for (uint64_t i = 0; i < 2 * count; ++i) maker.begin(++time, i < count ? "io:read" : "io:write");
    for (uint64_t i = 0; i < 2 * count; ++i) maker.end(++time, i < count ? "io:read" : "io:write");
    return maker.done();
  };
  const std::string few = make(100);
  const std::string many = make(1000);
  for (const char* format : {"perfetto", "chrome", "folded", "flamegraph", "csv"})
    EXPECT_LT(exported(format, {many}).size(), 12 * exported(format, {few}).size()) << format;
  EXPECT_LT(read_file(export_to("many", "lttng", {many}) + "/events").size(),
            12 * read_file(export_to("few", "lttng", {few}) + "/events").size());
  // Each span keeps the self time that `report` gives it.
  std::map<std::string, int64_t> self;
  for (const std::string& line : split_lines(exported("folded", {many}))) {
    const Args words = split_words(line, "; ");
    self[words[words.size() - 2]] += std::stoll(words.back());
  }
  ASSERT_EQ(self.size(), 2U);
  for (const Value& row : shmtrace_json({"report", many}))
    EXPECT_EQ(self[row["name"].string()], row["self_ns"].integer());
}

TEST_P(TimelineTest, SlicesTooDeepForPerfettoGoOnInAnotherTrack) {
  maker_.start(1, "app");
  for (uint64_t time = 10; time < 262; ++time) maker_.enter(time, "f");
  for (uint64_t time = 300; time < 552; ++time) maker_.leave(time, "f");
  const Args lines = timeline({maker_.done()});
  ASSERT_EQ(lines.size(), 504U);
  EXPECT_EQ(Args(lines.begin() + 249, lines.begin() + 255),
            (Args{"259 app/app B f", "260 app/app 100 deeper B f", "261 app/app 100 deeper B f",
                  "300 app/app 100 deeper E", "301 app/app 100 deeper E", "302 app/app E"}));
}

TEST_P(TimelineTest, LabelAddsTheValuesOfFieldsToNames) {
  maker_.start(1, "app").begin(10, "db:cmd", {Field("key", 3), Field("cmd", "GET")}).begin(11, "db:parse");
  maker_.end(12, "db:parse").add(13, "db:miss", {Field("key", 4)}).end(14, "db:cmd");
  maker_.mark(15, 100, kAsyncBegin, "db:job", 1, {Field("cmd", "SAVE")})
      .mark(16, 100, kAsyncEnd, "db:job", 1);
  EXPECT_EQ(timeline({"--label", "cmd", "--label", "key", maker_.done()}),
            (Args{"10 app/app B db:cmd GET 3 key=3 cmd=GET", "11 app/app B db:parse", "12 app/app E",
                  "13 app/app I db:miss 4 key=4", "14 app/app E", "15 app/db:job B db:job SAVE id=1 cmd=SAVE",
                  "16 app/db:job E"}));
  const Result wrong =
      shmtrace({"export", "--format", GetParam(), "--label", "cmnd", "-o", scratch("x"), maker_.done()});
  EXPECT_EQ(wrong.status, 1);
  EXPECT_TRUE(contains(wrong.err, "has the field 'cmnd'; did you mean 'cmd'?"));
  EXPECT_FALSE(exists(scratch("x")));
  EXPECT_EQ(shmtrace({"export", "--label", "cmd", "-o", scratch("x.csv"), maker_.done()}).status, 2);
}

TEST_P(TimelineTest, AFieldAtBothEndsOfASpanKeepsBothValues) {
  maker_.start(1, "app")
      .begin(10, "a:pack", {Field("size", 90)})
      .end(11, "a:pack", {Field("size", 30), Field("n", 1)});
  EXPECT_EQ(timeline({maker_.done()}), (Args{"10 app/app B a:pack size=90", "11 app/app E size_end=30 n=1"}));
}

TEST_P(TimelineTest, ACounterThatIsNotFiniteIsAnInstantSoThatItsTrackKeepsAScale) {
  maker_.start(1, "app").counter(2, "a:load", {{"x", kF64, std::bit_cast<uint64_t>(0.5)}});
  maker_.counter(3, "a:load", {{"x", kF32, std::bit_cast<uint32_t>(INFINITY)}});
  EXPECT_EQ(timeline({maker_.done()}),
            (Args{"2 app/a:load C value=0.5",
                  is_chrome() ? "3 app/app I a:load x=Infinity" : "3 app/app I a:load x=inf"}));
}

TEST_P(TimelineTest, AStateTrackHasTheLastNameOfItsThread) {
  maker_.as({100, 101, 0}).add(1, "sched:run").add(2, "sched:sleep");
  maker_.as({100, 102, 0}).add(1, "sched:run").add(3, "sched:exit");
  maker_.as({100, 100, 1}).start(4, "app").as({100, 101, 1}).name_thread(5, "worker");
  const Args lines = timeline({maker_.done()});
  EXPECT_EQ(lines.at(0), "1 app/worker 101 state B Running");
  EXPECT_EQ(lines.at(1), "1 app/app 102 state B Running");
}

TEST_P(TimelineTest, SamplesLieBesideTheirThreadNamedByTheirInnermostFunction) {
  maker_.start(1, "app").sample(20, 10, {"[kernel]", "write", "main"}).sample(25, 10, {"parse", "main"});
  maker_.sample(90, 60, {"read", "main"}, trace::Role::kOffCpu);
  EXPECT_EQ(timeline({maker_.done()}),
            (Args{"10 app/app 100 samples B write stack=[kernel]\nwrite\nmain state=on CPU",
                  "20 app/app 100 samples E", "20 app/app 100 samples B parse stack=parse\nmain state=on CPU",
                  "25 app/app 100 samples E", "30 app/app 100 samples B read stack=read\nmain state=asleep",
                  "90 app/app 100 samples E"}));
}

TEST_P(TimelineTest, AGapIsASliceOfItsOwnAndNothingIsPairedAcrossIt) {
  maker_.start(1, "app").begin(10, "a:job").gap(12, 18, 40, "ring_full").end(20, "a:job");
  EXPECT_EQ(timeline({maker_.done()}),
            (Args{"10 app/app B a:job", "12 app/app E shmtrace_end=unseen",
                  "12 app/app 100 lost events B shmtrace:lost count=40 cause=ring_full",
                  "18 app/app 100 lost events E", "20 app/app I a:job shmtrace_begin=unseen"}));
}

TEST_P(TimelineTest, ThreadStatesLieBesideTheSlicesAndStopAtAGap) {
  maker_.start(1, "app").begin(9, "a:job").end(30, "a:job");
  maker_.as({100, 100, 0}).add(10, "sched:run").add(12, "sched:preempt").add(13, "sched:sleep");
  maker_.add(20, "sched:run").add(31, "sched:exit").as({100, 0, 0}).gap(15, 19, 2, "sched");
  EXPECT_EQ(timeline({maker_.done()}),
            (Args{"9 app/app B a:job", "10 app/app 100 state B Running", "12 app/app 100 state E",
                  "12 app/app 100 state B Runnable", "13 app/app 100 state E",
                  "13 app/app 100 state B Sleeping", "15 app/app 100 state E",
                  "15 app/lost events B shmtrace:lost count=2 cause=sched", "19 app/lost events E",
                  "20 app/app 100 state B Running", "30 app/app E", "31 app/app 100 state E"}));
}

TEST_P(TimelineTest, ShowsTheThreadStatesOfARealProgram) {
  if (!can_preload()) GTEST_SKIP() << "the runtime is sanitized";
  const Result probe = run({"perf", "stat", "-e", "task-clock:u", "true"});
  if (probe.status != 0) GTEST_SKIP() << probe.err;
  const Recording recording = record_ok({"--sched"}, {program("pantry")});
  std::string all;
  for (const std::string& line : timeline({recording.directory})) all += line + "\n";
  EXPECT_TRUE(contains(all, " state B Sleeping\n"));
  EXPECT_TRUE(contains(all, " state B Running\n"));
  EXPECT_FALSE(contains(all, "(pid "));
}

TEST_P(TimelineTest, AnExecEndsTheSlicesAndRenamesTheProcess) {
  maker_.start(1, "sh").enter(2, "main").add(5, "shmtrace:process_exec");
  maker_.as({100, 100, 2}).start(6, "cc").add(7, "a:b");
  EXPECT_EQ(timeline({maker_.done()}), (Args{"2 cc/cc B main", "5 cc/cc E shmtrace_end=unseen",
                                             "5 cc/cc I shmtrace:process_exec", "7 cc/cc I a:b"}));
}

TEST_P(TimelineTest, ProcessesWithOnePidStayApart) {
  maker_.start(1, "one").begin(10, "a:job").end(12, "a:job").add(20, "shmtrace:process_end");
  maker_.as({100, 100, 2}).start(30, "later").add(31, "a:b");
  UsTraceMaker other(scratch("other"), "beta");
  other.start(2, "two").begin(11, "a:job").end(13, "a:job");
  const std::string two = " two (pid 100 on beta)/two ";
  EXPECT_EQ(timeline({maker_.done(), other.done()}),
            (Args{"10 one/one B a:job", "11" + two + "B a:job", "12 one/one E", "13" + two + "E",
                  "20 one/one I shmtrace:process_end", "31 later (pid 100 on alpha)/later I a:b"}));
}

TEST_P(TimelineTest, ProcessesThatWereForgottenKeepTheirNames) {
  Args expected;
  for (int32_t pid = 1; pid <= 1100; ++pid) {
    const std::string name = "p" + std::to_string(pid);
    const uint64_t time = 10 * uint64_t(pid);
    maker_.as({pid, pid, 1}).start(time, name).add(time + 1, "shmtrace:process_end");
    expected.push_back(std::to_string(time + 1) + " " + name + "/" + name + " I shmtrace:process_end");
  }
  EXPECT_EQ(timeline({maker_.done()}), expected);
}

TEST_P(TimelineTest, ASelectionKeepsTheNamesAndClipsSlicesToItsWindow) {
  maker_.start(1, "app").begin(10, "a:job").add(11, "a:early").add(25, "a:b").add(26, "b:c").end(40, "a:job");
  maker_.as({200, 200, 1}).start(1, "other").add(27, "a:b");
  EXPECT_EQ(timeline({"-e", "a:*", "--pid", "100", "--from", "19us", "--to", "29us", maker_.done()}),
            (Args{"20 app/app B a:job shmtrace_begin=clipped", "25 app/app I a:b",
                  "30 app/app E shmtrace_end=clipped"}));
}

TEST_P(TimelineTest, AStackIsShownByItsFrames) {
  maker_.start(1, "app").allocate(2, "malloc", 16, 8, {"grow", "main"});
  EXPECT_EQ(timeline({maker_.done()}).at(0),
            is_chrome() ? R"(2 app/app I malloc:malloc ptr=0x10 size=8 stack=["grow", "main"])"
                        : "2 app/app I malloc:malloc ptr=16 size=8 stack=grow\nmain");
}

TEST_P(TimelineTest, ShowsLabelsHexadecimalAndLevels) {
  EXPECT_EQ(timeline({styled_trace()}),
            Args{R"(2 app/app I a:b mode="busy"(2) level=0xff shmtrace_level=warning)"});
}

TEST_P(TimelineTest, NanAndWideIntegersSurvive) {
  maker_.start(1, "app").add(2, "a:b",
                             {{"u", kU64, UINT64_MAX},
                              {"i", kI64, uint64_t(INT64_MIN + 1)},
                              {"v", shm::array_of(kI64), 0, std::string(8, '\x7f') + std::string(8, '\xff')},
                              {"x", kF64, std::bit_cast<uint64_t>(double(NAN))}});
  EXPECT_EQ(timeline({maker_.done()}).at(0),
            "2 app/app I a:b u=18446744073709551615 i=-9223372036854775807 v=" +
                std::string(is_chrome() ? R"(["9187201950435737471", -1] x=NaN)"
                                        : "[9187201950435737471, -1] x=nan"));
  // A browser would round a bare number.
  EXPECT_EQ(bool(contains(read_file(scratch("timeline")), R"("u":"18446744073709551615")")), is_chrome());
}

TEST_P(TimelineTest, TracedTextStaysText) {
  const std::string text = is_chrome() ? "=1+1,\"q\";'\n\r\t\x1b[31m\ufffd</script><b>]]>&\xef\xbf\xbf"
                                       : "=1+1,\"q\";'\\n\\r\\t\\x1b[31m\\xff</script><b>]]>&\xef\xbf\xbf";
  const Args lines = timeline({hostile_trace()});
  ASSERT_EQ(lines.size(), 5U);
  EXPECT_EQ(lines[0], "2 " + text + "/" + text + " B " + text);
  EXPECT_EQ(lines[2], "4 " + text + "/" + text + " I " + text + " struct=" + text + " event=7");
  EXPECT_FALSE(contains(read_file(scratch("timeline")), "\x1b["));
}

TEST_P(TimelineTest, AnEmptyTraceGivesAValidFile) {
  EXPECT_EQ(timeline({maker_.done()}), Args{});
  EXPECT_NE(read_file(scratch("timeline")), "");
}

TEST_F(ExportTest, PerfettoWritesEachNameOnce) {
  UsTraceMaker maker(scratch("trace"));
  for (uint64_t i = 1; i <= 50; ++i)
    maker.begin(2 * i, "db:query", {{"table", kU8, 1}}).end(2 * i + 1, "db:query");
  const std::string bytes = exported("perfetto", {maker.done()});
  for (const char* name : {"db:query", "table"}) {
    EXPECT_NE(bytes.find(name), std::string::npos);
    EXPECT_EQ(bytes.find(name), bytes.rfind(name));
  }
}

}  // namespace
}  // namespace shmtrace::test
