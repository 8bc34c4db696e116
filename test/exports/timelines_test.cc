// The perfetto and chrome exports, which must tell the same story, and the csv export.

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "test/exports/export_fixture.h"

namespace shmtrace::test {
namespace {

using enum FieldType;

/// What a viewer would draw.
class Timeline {
 public:
  void name_process(const std::string& process, const std::string& name) { names_[process] = name; }
  void name_track(const std::string& track, const std::string& name) { names_[track] = name; }
  void add(uint64_t ns, const std::string& process, const std::string& track, const std::string& what) {
    rows_.push_back({ns / 1000, process, track, what});
  }

  /// Like "12 app/worker B db:query rows=3", in time order, without the starts of processes.
  Args lines() {
    std::stable_sort(rows_.begin(), rows_.end(), [](const Row& a, const Row& b) { return a.time < b.time; });
    Args lines;
    for (const auto& [time, process, track, what] : rows_) {
      if (!what.starts_with("I shmtrace:process_start"))
        lines.push_back(std::to_string(time) + " " + names_[process] + "/" + names_[track] + " " + what);
    }
    return lines;
  }

 private:
  struct Row {
    uint64_t time;
    std::string process, track, what;
  };
  std::vector<Row> rows_;
  std::map<std::string, std::string> names_;
};

std::string plain(const Value& value) {
  if (value.kind() == Value::Kind::kFloat) return ::testing::PrintToString(value.number());
  return value.kind() == Value::Kind::kString ? value.string() : value.text();
}

Args read_chrome(const std::string& text) {
  Timeline timeline;
  const Value file = parse_json(text);
  for (const Value& event : file["traceEvents"].items()) {
    const std::string& phase = event["ph"].string();
    const std::string& name = event["name"].string();
    const std::string process = event["pid"].text();
    const std::string track = process + "/" + (phase == "C" ? name : event["tid"].text());
    if (phase == "M") {
      timeline.name_track(name == "process_name" ? process : track, event["args"]["name"].string());
      continue;
    }
    std::string args;
    for (size_t i = 0; event.has("args") && i < event["args"].size(); ++i)
      args += " " + event["args"].keys()[i] + "=" + plain(event["args"].items()[i]);
    const auto time = uint64_t(std::llround(1000 * event["ts"].number()));
    if (phase == "C") timeline.name_track(track, name);
    const std::string letter = phase == "X" ? "B" : phase == "i" ? "I" : phase;
    timeline.add(time, process, track, letter + (phase == "E" || phase == "C" ? "" : " " + name) + args);
    if (phase == "X") timeline.add(time + std::llround(1000 * event["dur"].number()), process, track, "E");
  }
  return timeline.lines();
}

/// A message in protoc's text format.
struct Message {
  std::string key;
  std::string value;
  std::vector<Message> members{};

  const Message& operator[](const std::string& name) const {
    static const Message missing;
    for (const Message& member : members) {
      if (member.key == name) return member;
    }
    return missing;
  }
  bool has(const std::string& name) const { return !(*this)[name].key.empty(); }
};

std::string unquote(const std::string& text) {
  if (!text.starts_with('"')) return text;
  std::string out;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      out += text[i];
    } else if (text[++i] <= '3' && text[i] >= '0') {
      out += char(std::stoi(text.substr(i, 3), nullptr, 8));
      i += 2;
    } else {
      out += text[i] == 'n' ? '\n' : text[i];
    }
  }
  return out;
}

Message decode_perfetto(const std::string& path) {
  const std::string proto = runfile("test/exports/perfetto.proto");
  const Result decoded = run_ok({"protoc", "--decode=Trace", "-I", proto.substr(0, proto.rfind('/')), proto},
                                {.stdin_file = path});
  EXPECT_EQ(decoded.err, "");
  std::vector<Message> open(1);
  for (std::string line : split_lines(decoded.out)) {
    line.erase(0, line.find_first_not_of(' '));
    EXPECT_FALSE(std::isdigit(line[0])) << "a field that the .proto lacks: " << line;
    if (const size_t colon = line.find(": "); colon != std::string::npos) {
      open.back().members.push_back({line.substr(0, colon), unquote(line.substr(colon + 2))});
    } else if (line == "}") {
      open[open.size() - 2].members.push_back(open.back());
      open.pop_back();
    } else {
      open.push_back({line.substr(0, line.find(' ')), ""});
    }
  }
  return open[0];
}

// at() fails on a name or a track that is used before it is defined.
Args read_perfetto(const std::string& path) {
  Timeline timeline;
  std::map<std::string, std::string> interned;
  std::map<std::string, std::string> pid_by_track;
  const Message trace = decode_perfetto(path);
  for (const Message& packet : trace.members) {
    EXPECT_EQ(packet["trusted_packet_sequence_id"].value, "1");
    EXPECT_EQ(packet["sequence_flags"].value, &packet == trace.members.data() ? "3" : "2");
    for (const Message& entry : packet["interned_data"].members)
      EXPECT_TRUE(interned.emplace(entry.key + entry["iid"].value, entry["text"].value).second);
    if (packet.has("track_descriptor")) {
      const Message& track = packet["track_descriptor"];
      const std::string& uuid = track["uuid"].value;
      const Message& task = track[track.has("process") ? "process" : "thread"];
      pid_by_track[uuid] = task.has("pid") ? task["pid"].value : pid_by_track.at(track["parent_uuid"].value);
      if (track.has("process")) timeline.name_process(task["pid"].value, task["process_name"].value);
      if (track.has("counter")) interned["counter" + uuid];
      timeline.name_track("/" + uuid, track["name"].value + task["thread_name"].value);
    }
    if (!packet.has("track_event")) continue;
    const Message& event = packet["track_event"];
    const std::string& uuid = event["track_uuid"].value;
    std::string what = event["type"].value.substr(0, 1);
    EXPECT_EQ(what == "C", interned.contains("counter" + uuid));
    if (event.has("name_iid")) what += " " + interned.at("event_names" + event["name_iid"].value);
    for (const Message& member : event.members) {
      if (member.key.ends_with("counter_value")) what += " value=" + member.value;
      if (member.key != "debug_annotations") continue;
      const Message& value = member.members.at(1);
      what += " " + interned.at("debug_annotation_names" + member["name_iid"].value) + "=";
      what += value.key.ends_with("iid") ? interned.at("debug_annotation_string_values" + value.value)
                                         : value.value;
    }
    timeline.add(std::stoull(packet["timestamp"].value), pid_by_track.at(uuid), "/" + uuid, what);
  }
  return timeline.lines();
}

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

class CsvTest : public ExportTest {
 protected:
  Args query(const Args& arguments, const std::string& sql) const {
    const std::string path = export_to("events.csv", "csv", concat({"--force"}, arguments));
    const Result result = run_ok({"sqlite3", ":memory:", ".import --csv " + path + " events", sql});
    EXPECT_EQ(result.err, "");
    return split_lines(result.out);
  }
};

TEST_F(CsvTest, SqliteLoadsAFleetsTracesWithHostPidAndWallClockTime) {
  UsTraceMaker alpha(scratch("alpha"));
  alpha.start(1, "app").begin(10, "db:query", {Field("table", "users")}).end(17, "db:query");
  UsTraceMaker beta(scratch("beta"), "beta");
  beta.as({100, 101, 1}).start(1, "api").begin(12, "db:query").end(1'000'014, "db:query");
  beta.gap(1'000'020, 1'000'023, 5, "ring_full");
  EXPECT_EQ(
      query({alpha.done(), beta.done()}, "SELECT * FROM events WHERE name != 'shmtrace:process_start'"),
      (Args{(R"(2023-11-14T22:13:20.000010000Z|1700000000000010000|10000|alpha|app|100|100|begin|db:query||)"
             R"({"table":"users"})"),
            "2023-11-14T22:13:20.000012000Z|1700000000000012000|12000|beta|api|100|101|begin|db:query||{}",
            "2023-11-14T22:13:20.000017000Z|1700000000000017000|17000|alpha|app|100|100|end|db:query|7000|{}",
            ("2023-11-14T22:13:21.000014000Z|1700000001000014000|1000014000|beta|api|100|101|end|db:query|"
             "1000002000|{}"),
            ("2023-11-14T22:13:21.000020000Z|1700000001000020000|1000020000|beta|api|100|101|lost|"
             R"(shmtrace:lost|3000|{"count":5,"cause":"ring_full"})")}));
}

TEST_F(CsvTest, NanAndWideIntegersSurvive) {
  UsTraceMaker maker(scratch("trace"));
  maker.add(2, "a:b",
            {{"i", kI64, INT64_MAX}, {"u", kU64, UINT64_MAX}, {"x", kF32, std::bit_cast<uint32_t>(NAN)}});
  EXPECT_EQ(query({maker.done()}, "SELECT fields ->> 'i', fields -> 'u', fields ->> 'x' FROM events"),
            Args{"9223372036854775807|18446744073709551615|NaN"});
}

TEST_F(CsvTest, TracedTextStaysTextAndNoCellIsAFormula) {
  const std::string trace = hostile_trace();
  const std::string text = "'=1+1,\"q\";'\\n\\r\\t\\x1b[31m\\xff</script><b>]]>&\xef\xbf\xbf";
  EXPECT_EQ(query({trace},
                  "SELECT host, process, name, substr(fields ->> 'struct', 1, 9) FROM events "
                  "WHERE fields ->> 'event' = 7"),
            Args{text + "|" + text + "|" + text + "|=1+1,\"q\";"});
  EXPECT_EQ(split_lines(read_file(scratch("events.csv"))).size(), 8U);

  UsTraceMaker maker(scratch("trace"));
  maker.add(1, "+a").add(2, "-a").add(3, "@a").add(4, " =a").add(5, "\t=a").add(6, "a=b");
  EXPECT_EQ(query({maker.done()}, "SELECT name FROM events"),
            (Args{"'+a", "'-a", "'@a", "' =a", "\\t=a", "a=b"}));
}

}  // namespace
}  // namespace shmtrace::test
