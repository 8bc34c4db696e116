// The otlp export, read by protoc.

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "test/exports/export_fixture.h"
#include "test/exports/proto_reader.h"

namespace shmtrace::test {
namespace {

using enum FieldType;

/// Like " n=3 s=x".
std::string attributes_in(const Message& message) {
  std::string text;
  for (const Message& pair : message.all("attributes")) {
    const Message& value = pair["value"].members.at(0);
    text += " " + pair["key"].value + "=" + value.value;
    for (const Message& item : value.members) text += item.members.at(0).value + ",";
  }
  return text;
}

std::vector<Message> spans_in(const std::string& path) {
  std::vector<Message> spans;
  for (const Message& process : decode_proto("otlp", "Request", path).members) {
    for (const Message& span : process["scope_spans"].all("spans")) spans.push_back(span);
  }
  return spans;
}

/// For each span in the order of their beginnings, like "B in A of R, after C": the span B has the parent A
/// and a link to C, and its trace is that of the root R. A span is named with the microsecond of its
/// beginning.
Args family_of(std::vector<Message> spans) {
  std::ranges::stable_sort(spans, {}, [](const Message& span) { return span["start_time_unix_nano"].value; });
  std::map<std::string, std::string> names;
  std::map<std::string, std::string> traces;
  std::map<std::string, std::string> roots;
  for (const Message& span : spans) {
    const int64_t us = (std::stoll(span["start_time_unix_nano"].value) - UsTraceMaker::kBootTime) / 1000;
    const std::string name = span["name"].value + "@" + std::to_string(us);
    EXPECT_EQ(span["span_id"].value.size(), 8U);
    EXPECT_EQ(span["trace_id"].value.size(), 16U);
    EXPECT_TRUE(names.emplace(span["span_id"].value, name).second);
    traces[span["span_id"].value] = span["trace_id"].value;
    const bool is_only_root =
        span.has("parent_span_id") || roots.emplace(span["trace_id"].value, name).second;
    EXPECT_TRUE(is_only_root) << name;
  }
  Args lines;
  for (const Message& span : spans) {
    std::string& line = lines.emplace_back(names[span["span_id"].value]);
    if (span.has("parent_span_id"))
      line += " in " + names.at(span["parent_span_id"].value) + " of " + roots.at(span["trace_id"].value);
    for (const Message& link : span.all("links")) {
      line += ", after " + names.at(link["span_id"].value);
      EXPECT_EQ(link["trace_id"].value, traces.at(link["span_id"].value));
    }
  }
  return lines;
}

class OtlpTest : public ExportTest {
 protected:
  Args family(const Args& options = {}) {
    return family_of(spans_in(export_to("a.otlp", "otlp", concat({"--force", maker_.done()}, options))));
  }
  UsTraceMaker& on(int32_t tid, int32_t pid = 100) {
    maker_.as({pid, tid, 1});
    return maker_;
  }

  UsTraceMaker maker_{scratch("trace")};
};

TEST_F(OtlpTest, ASpanHasItsResourceWallTimesAttributesAndEvents) {
  maker_.add(1, "shmtrace:process_start",
             {Field("name", "app"), Field("executable", "/bin/app"), Field("cmdline", "app --key")});
  maker_.add(2, "a:early")
      .begin(10, "db:query", {Field("table", "users"), {"big", kU64, UINT64_MAX}, {"at", kPointer, 255}});
  maker_.add(11, "db:log", {{"i", kI32, 2}}, MarkerKind::kPrintf, "try %d");
  maker_.end(14, "db:query",
             {Field("table", -3),
              {"x", kF64, std::bit_cast<uint64_t>(0.5)},
              {"hit", kBool, 0},
              {"v", shm::array_of(kI16), 0, std::string("\1\0\xff\xff", 4)}});
  maker_.as({100, 100, 0}).add(5, "sched:run").add(12, "sched:sleep").add(13, "sched:run");
  const Result result = shmtrace_ok({"export", "-o", scratch("a.otlp"), maker_.done()});
  EXPECT_TRUE(contains(result.err, "1 event is in no span"));
  const Message process = decode_proto("otlp", "Request", scratch("a.otlp"))["resource_spans"];
  EXPECT_EQ(attributes_in(process["resource"]),
            " service.name=app host.name=alpha process.pid=100 process.executable.path=/bin/app");
  EXPECT_EQ(process["scope_spans"]["scope"]["name"].value, "shmtrace");
  const Message& span = process["scope_spans"]["spans"];
  EXPECT_EQ(span["start_time_unix_nano"].value + " " + span["end_time_unix_nano"].value,
            "1700000000000010000 1700000000000014000");
  EXPECT_EQ(attributes_in(span),
            " table=users big=18446744073709551615 at=0xff table_end=-3 x=0.5 hit=false v=1,-1, "
            "thread.id=100 thread.name=app"
            " shmtrace.on_cpu_ns=3000 shmtrace.preempted_ns=0 shmtrace.asleep_ns=1000");
  EXPECT_EQ(span["events"]["time_unix_nano"].value + " " + span["events"]["name"].value +
                attributes_in(span["events"]),
            "1700000000000011000 db:log i=2 message=try 2");
}

TEST_F(OtlpTest, EachOutermostSpanBeginsATraceAndRootChoosesOthers) {
  maker_.enter(1, "main")
      .begin(2, "conn")
      .begin(3, "get")
      .enter(4, "f")
      .leave(5, "f")
      .end(6, "get")
      .end(7, "conn")
      .leave(8, "main");
  EXPECT_EQ(family(), (Args{"main@1", "conn@2", "get@3 in conn@2 of conn@2", "f@4 in get@3 of conn@2"}));
  EXPECT_EQ(family({"--root", "g*"}), (Args{"main@1", "conn@2", "get@3", "f@4 in get@3 of get@3"}));
  EXPECT_TRUE(contains(shmtrace_ok({"export", "--root", "gett", "-o", scratch("b.otlp"), maker_.done()}).err,
                       "did you mean 'get'?"));
  EXPECT_EQ(shmtrace({"export", "--root", "get", "-o", scratch("b.csv"), maker_.done()}).status, 2);
}

TEST_F(OtlpTest, ARequestAndWhatFlowsFromItAreOneTraceEvenIfTheIdIsUsedAgain) {
  for (const uint64_t at : {10, 30}) {
    on(100).begin(at, "request").mark(at + 1, 100, kFlow, "queue", 7);
    // `early` ends before its parent is known to be part of the request.
    on(200, 200).begin(at + 2, "work").begin(at + 3, "early").end(at + 4, "early").enter(at + 5, "pop");
    maker_.mark(at + 6, 200, kFlow, "queue", 7, {}, 200).leave(at + 7, "pop").end(at + 8, "work");
    on(100).mark(at + 9, 100, kFlow, "queue", 7).end(at + 10, "request");
  }
  EXPECT_EQ(family(),
            (Args{"request@10, after work@12", "work@12 in request@10 of request@10, after request@10",
                  "early@13 in work@12 of request@10", "pop@15 in work@12 of request@10",
                  "request@30, after work@32", "work@32 in request@30 of request@30, after request@30",
                  "early@33 in work@32 of request@30", "pop@35 in work@32 of request@30"}));
}

TEST_F(OtlpTest, AFlowWithTheIdOfAnAsyncSpanBelongsToThatSpan) {
  maker_.mark(10, 100, kAsyncBegin, "request", 1).mark(11, 100, kAsyncBegin, "request", 2);
  on(101).begin(12, "work").mark(13, 101, kFlow, "queue", 2).end(14, "work");
  on(101)
      .begin(15, "work")
      .mark(16, 101, kFlow, "queue", 1)
      .mark(17, 101, kAsyncBegin, "write", 9)
      .end(18, "work");
  maker_.mark(20, 102, kAsyncEnd, "write", 9)
      .mark(21, 102, kAsyncEnd, "request", 1)
      .mark(22, 102, kAsyncEnd, "request", 2);
  EXPECT_EQ(
      family(),
      (Args{"request@10", "request@11", "work@12 in request@11 of request@11, after request@11",
            "work@15 in request@10 of request@10, after request@10", "write@17 in work@15 of request@10"}));
}

TEST_F(OtlpTest, ABatchJoinsItsFirstRequestAndLinksToTheOthers) {
  on(100)
      .begin(10, "a")
      .mark(11, 100, kFlow, "queue", 1)
      .end(12, "a")
      .begin(13, "a")
      .mark(14, 100, kFlow, "queue", 2)
      .end(15, "a");
  on(101)
      .begin(20, "batch")
      .mark(21, 101, kFlow, "queue", 1)
      .mark(22, 101, kFlow, "queue", 2)
      .end(23, "batch");
  EXPECT_EQ(family(), (Args{"a@10", "a@13", "batch@20 in a@10 of a@10, after a@10, after a@13"}));
}

TEST_F(OtlpTest, AnIdThatSeveralKindsOfRequestUseDoesNotChainThem) {
  uint64_t at = 0;
  for (const char* kind : {"get", "put", "put", "get"}) {
    at += 10;
    on(100).begin(at, kind).mark(at + 1, 100, kFlow, "queue", 7).end(at + 2, kind);
    on(101).begin(at + 3, "job").mark(at + 4, 101, kFlow, "queue", 7).end(at + 5, "job");
  }
  const Args lines = family();
  // The first `put` cannot be told from a third stage of `get`.
  EXPECT_EQ(Args(lines.begin() + 4, lines.end()),
            (Args{"put@30", "job@33 in put@30 of put@30, after put@30", "get@40",
                  "job@43 in get@40 of get@40, after get@40"}));
}

TEST_F(OtlpTest, ASpanWhoseChildrenHaveBeenWrittenKeepsItsTraceAndOnlyLinks) {
  on(100).begin(1, "a").mark(2, 100, kFlow, "queue", 7).end(3, "a");
  on(101).begin(4, "work");
  for (uint64_t time = 10; time < 4020; time += 2) maker_.begin(time, "step").end(time + 1, "step");
  maker_.mark(5000, 101, kFlow, "queue", 7).end(5001, "work");
  const Result result = shmtrace_ok({"export", "-o", scratch("a.otlp"), maker_.done()});
  EXPECT_TRUE(contains(result.err, "1 span is only linked"));
  const Args lines = family_of(spans_in(scratch("a.otlp")));
  EXPECT_EQ(lines.at(1), "work@4, after a@1");
  EXPECT_EQ(
      std::ranges::count_if(lines, [](const std::string& line) { return line.ends_with(" of work@4"); }),
      2005);
}

TEST_F(OtlpTest, CoroutinesThatOverlapAreTracesOfTheirOwn) {
  maker_.begin(10, "co").begin(11, "co").begin(12, "step").end(13, "step").begin(14, "co");
  maker_.mark(20, 100, trace::Role::kTimedEnd, "co", 9000)
      .mark(21, 100, trace::Role::kTimedEnd, "co", 11'000)
      .end(22, "co");
  EXPECT_EQ(family(), (Args{"co@10", "co@11", "step@12 in co@11 of co@11", "co@14"}));
}

TEST_F(OtlpTest, ChunksExportedOneByOneHaveTheIdsOfTheWholeTrace) {
  const std::string trace = rotated_requests();
  const auto ids_of = [](const std::vector<Message>& spans) {
    std::multiset<std::string> ids;
    for (const Message& span : spans)
      ids.insert(span["trace_id"].value + span["span_id"].value + span["parent_span_id"].value);
    return ids;
  };
  std::vector<Message> parts;
  for (const std::string& name : list_directory(trace)) {
    if (!name.starts_with("chunk-")) continue;
    for (const Message& span : spans_in(export_to(name, "otlp", {"--root", "a:request", trace + "/" + name})))
      parts.push_back(span);
  }
  EXPECT_EQ(ids_of(parts), ids_of(spans_in(export_to("whole", "otlp", {"--root", "a:request", trace}))));
  const Args lines = family_of(parts);
  ASSERT_EQ(lines.size(), 13U);
  EXPECT_EQ(lines[3], "a:work@13 in a:request@10 of a:request@10, after a:request@10");
}

TEST_F(OtlpTest, ALargeExportIsSplitIntoWholeRequestsThatReplaceEarlierOnes) {
  maker_.start(1, "app").begin(2, "outer");
  for (uint64_t i = 2; i < 2502; ++i) maker_.begin(2 * i, "job").end(2 * i + 1, "job");
  const std::string trace = maker_.end(9000, "outer").done();
  run_ok({"mkdir", scratch("out")});
  const auto export_by = [&](const Args& options) {
    return shmtrace(concat({"export", "-o", scratch("out/a.otlp"), trace}, options));
  };
  EXPECT_TRUE(contains(export_by({"--max-size", "64K"}).err,
                       "wrote 4 files, " + scratch("out/a.otlp") + " to " + scratch("out/a-000004.otlp")));
  std::string joined;
  for (const std::string& name : list_directory(scratch("out"))) {
    const std::string bytes = read_file(scratch("out/" + name));
    EXPECT_LE(bytes.size(), 64U * 1024);
    joined += bytes;
  }
  write_file(scratch("joined"), joined);
  EXPECT_EQ(family_of(spans_in(scratch("joined"))).size(), 2501U);
  EXPECT_EQ(exported("otlp", {"--max-size", "64K", trace}).size(), joined.size());

  run_ok({"rm", scratch("out/a.otlp"), scratch("out/a-000002.otlp")});
  EXPECT_TRUE(contains(export_by({"--max-size", "64K"}).err, "a-000003.otlp' already exists"));
  EXPECT_EQ(list_directory(scratch("out")), (Args{"a-000003.otlp", "a-000004.otlp"}));
  EXPECT_EQ(export_by({"--max-size", "200K", "--force"}).status, 0);
  EXPECT_EQ(list_directory(scratch("out")), (Args{"a-000002.otlp", "a.otlp"}));
  run_ok({"rm", scratch("out/a.otlp")});
  EXPECT_TRUE(contains(export_by({}).err, "a-000002.otlp' already exists"));
}

TEST_F(OtlpTest, EventsBeyondTheLimitAreCounted) {
  maker_.begin(1, "job");
  for (uint64_t i = 0; i < 130; ++i) maker_.add(2 + i, "tick");
  const Message span = spans_in(export_to("a.otlp", "otlp", {maker_.end(200, "job").done()})).at(0);
  EXPECT_EQ(span.all("events").size(), 128U);
  EXPECT_EQ(span["dropped_events_count"].value, "2");
}

// protoc refuses a string that is not UTF-8, as back ends do.
TEST_F(OtlpTest, TracedTextStaysText) {
  const std::string text = "=1+1,\"q\";'\\n\\r\\t\\x1b[31m\\xff</script><b>]]>&\xef\xbf\xbf";
  const Message span = spans_in(export_to("a.otlp", "otlp", {hostile_trace()})).at(0);
  EXPECT_EQ(span["name"].value, text);
  EXPECT_EQ(attributes_in(span["events"]), " struct=" + text + " event=7");
}

}  // namespace
}  // namespace shmtrace::test
