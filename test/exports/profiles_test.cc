// The folded, flamegraph and lttng exports.

#include <algorithm>
#include <map>

#include "test/exports/export_fixture.h"

namespace shmtrace::test {
namespace {

using enum FieldType;

size_t count_of(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

class ProfileTest : public ExportTest {
 protected:
  static Args folded(const Args& arguments) { return split_lines(exported("folded", arguments)); }

  UsTraceMaker maker_{scratch("trace")};
};

TEST_F(ProfileTest, FoldedTimeIsEachPathsOwnOverAllThreads) {
  maker_.start(1, "app").enter(10, "main").begin(12, "db:query").enter(13, "parse").leave(17, "parse");
  maker_.end(18, "db:query").enter(20, "open").begin(21, "io:file").leave(23, "open").end(28, "io:file");
  maker_.leave(30, "main").as({100, 101, 1}).enter(11, "main").leave(111, "main");
  EXPECT_EQ(folded({maker_.done()}),
            (Args{"app;main 106000", "app;main;db:query 2000", "app;main;db:query;parse 4000",
                  "app;main;io:file 5000", "app;main;open 1000", "app;main;open;io:file 2000"}));
}

TEST_F(ProfileTest, FoldedTimeAgreesWithTheReport) {
  const std::string trace = record_workshop();
  std::map<std::string, int64_t> self;
  for (const std::string& line : folded({trace})) {
    const size_t name = line.rfind(';') + 1;
    self[line.substr(name, line.rfind(' ') - name)] += std::stoll(line.substr(line.rfind(' ')));
  }
  const std::vector<Value> rows = shmtrace_json({"report", trace});
  EXPECT_EQ(rows.size(), 5U);
  for (const Value& row : rows) EXPECT_EQ(self[row["name"].string()], row["self_ns"].integer()) << row;
}

TEST_F(ProfileTest, TimeInAGapIsNotCountedAndTheLossIsTold) {
  maker_.start(1, "app").enter(10, "main").add(12, "a:b").gap(15, 90, 7, "ring_full").leave(99, "main");
  const Result result = shmtrace_ok({"export", "--format", "folded", "-o", "-", maker_.done()});
  EXPECT_EQ(result.out, "app;main 2000\n");
  EXPECT_TRUE(contains(result.err, "7 events were lost"));
}

TEST_F(ProfileTest, AllocatedBytesGoToTheirStacks) {
  maker_.start(1, "app")
      .allocate(2, "malloc", 16, 100, {"grow", "main"})
      .allocate(3, "new", 32, 11, {"grow", "main"});
  maker_.allocate(4, "calloc", 48, 5, {"main"}).allocate(5, "malloc", 0, 1 << 30, {"main"});
  maker_.allocate(6, "aligned", 64, 3, {}).add(7, "malloc:free", {{"ptr", kPointer, 16}});
  EXPECT_EQ(folded({"--malloc", maker_.done()}),
            (Args{"app;[no stack] 3", "app;main 5", "app;main;grow 111"}));
  EXPECT_TRUE(contains(exported("flamegraph", {"--malloc", maker_.done()}), "Allocated bytes: 119 B"));
}

TEST_F(ProfileTest, LockWaitsGoToTheirStacksAndOneThatNeverEndsCounts) {
  const auto wait = [&](uint64_t time, const std::string& marker, const std::string& name) -> TraceMaker& {
    return maker_.begin(time, marker,
                        {{"lock", kPointer, 0xa0}, Field("name", name), maker_.stack({"put", "main"})});
  };
  maker_.start(1, "app").enter(2, "main");
  wait(10, "lock:wait", "table_lock").end(14, "lock:wait");
  wait(20, "lock:cond_wait", "ready").end(50, "lock:cond_wait");
  wait(60, "lock:wait", "").add(69, "shmtrace:process_end");
  EXPECT_EQ(folded({"--locks", maker_.done()}),
            (Args{"app;main;put;[lock 0xa0] 9000", "app;main;put;[lock table_lock] 4000"}));
  EXPECT_TRUE(contains(exported("flamegraph", {"--locks", maker_.done()}), "Lock wait: 13 us"));
}

TEST_F(ProfileTest, ShowsTheAllocationsAndLockWaitsOfARealProgram) {
  if (!can_preload()) GTEST_SKIP() << "the runtime is sanitized";
  const std::string trace = record({"--malloc", "--locks"}, "pantry").directory;
  EXPECT_TRUE(contains(exported("folded", {"--malloc", trace}), ";main;stock 12345\n"));
  EXPECT_TRUE(contains(exported("folded", {"--locks", trace}), ";visit;[lock door] "));
  const Args lines =
      split_lines(run_ok({"babeltrace2", "--debug-info", export_to("ust", "lttng", {trace})}).out);
  const auto line = std::find_if(lines.begin(), lines.end(),
                                 [](const std::string& text) { return contains(text, "{ size = 12345,"); });
  ASSERT_NE(line, lines.end());
  EXPECT_TRUE(contains(*line, "lttng_ust_libc:malloc"));
  EXPECT_TRUE(contains(*line, "func = \"stock+"));
}

TEST_F(ProfileTest, RecursionPastTheLimitKeepsItsTimeAndIsTold) {
  for (uint64_t i = 0; i < 4200; ++i) maker_.enter(1, "f");
  const Result result = shmtrace_ok({"export", "--format", "folded", "-o", "-", maker_.add(8, "a:b").done()});
  EXPECT_EQ(count_of(result.out, ";f"), 4095U);
  EXPECT_TRUE(result.out.ends_with(";f 7000\n"));
  EXPECT_TRUE(contains(result.err, "deeper than 4,096"));
}

TEST_F(ProfileTest, FramesOfAFlameGraphHaveTheirShareOfTheWidth) {
  maker_.start(1, "app").enter(10, "a").leave(35, "a").enter(35, "b").enter(35, "c").leave(85, "c").leave(
      110, "b");
  const std::string svg = read_file(export_to("flame.svg", "flamegraph", {maker_.done()}));
  EXPECT_TRUE(svg.starts_with("<?xml"));
  EXPECT_TRUE(contains(svg, R"(x="0.0000%" y="40" width="25.0000%")"));
  EXPECT_TRUE(contains(svg, R"(x="25.0000%" y="40" width="75.0000%")"));
  EXPECT_TRUE(contains(svg, R"(x="25.0000%" y="60" width="50.0000%")"));
  EXPECT_TRUE(contains(svg, R"(data-total="75 us" data-self="25 us")"));
  EXPECT_TRUE(
      read_file(export_to("flame.html", "flamegraph", {maker_.done()})).starts_with("<!DOCTYPE html>"));
}

TEST_F(ProfileTest, TracedTextStaysText) {
  const std::string trace = hostile_trace();
  const std::string frame = "=1+1,\"q\"\\x3b'\\n\\r\\t\\x1b[31m\\xff</script><b>]]>&\xef\xbf\xbf";
  EXPECT_EQ(folded({trace}),
            (Args{frame + ";" + frame + " 2000", frame + ";" + frame + ";" + frame + " 5000"}));
  const std::string svg = exported("flamegraph", {trace});
  EXPECT_EQ(
      count_of(svg, R"(>=1+1,&quot;q&quot;;'\n\r\t\x1b[31m\xff&lt;/script&gt;&lt;b&gt;]]&gt;&amp;\uffff<)"),
      3U);
  EXPECT_EQ(count_of(svg, "</script>"), 1U);
}

TEST_F(ProfileTest, WithNothingToDrawItSaysWhatToRecordAndWritesNoFile) {
  const std::string trace = maker_.add(1, "a:b").done();
  for (const auto& [option, advice] : {std::pair("--force", "--functions"),
                                       {"--malloc", "record --malloc"},
                                       {"--locks", "record --locks"}}) {
    const Result result =
        shmtrace({"export", "--format", "flamegraph", "-o", scratch("f.svg"), option, trace});
    EXPECT_EQ(result.status, 1);
    EXPECT_TRUE(contains(result.err, advice));
    EXPECT_EQ(list_directory(scratch()), Args{"trace"});
  }
}

class LttngTest : public ProfileTest {
 protected:
  /// The flame chart as Trace Compass would label it from the map: "main(parse())".
  static std::string flame_chart(const std::string& directory) {
    std::map<uint64_t, std::string> names;
    for (const std::string& line : split_lines(read_file(directory + "/symbols/names.txt")))
      EXPECT_TRUE(names.emplace(std::stoull(line, nullptr, 16), line.substr(19)).second) << line;
    std::string chart;
    std::map<int64_t, std::vector<int64_t>> open;
    for (const TraceEvent& event : read_trace(directory).named("lttng_ust_cyg_profile:*")) {
      std::vector<int64_t>& stack = open[event.context()["vtid"].integer()];
      if (event.name.ends_with("func_entry")) {
        chart += names.at(stack.emplace_back(event.integer("addr"))) + "(";
      } else {
        EXPECT_EQ(stack.at(stack.size() - 1), event.integer("addr"));
        stack.pop_back();
        chart += ")";
      }
    }
    return chart;
  }

  /// Of each entry, as `babeltrace2 --debug-info` has it.
  static std::string debug_info_names(const std::string& directory) {
    const Result result = run_ok({"babeltrace2", "--debug-info", directory});
    EXPECT_EQ(result.err, "");
    std::string names;
    for (const std::string& line : split_lines(result.out)) {
      const size_t name = line.find("func = \"");
      if (line.find("func_entry") != std::string::npos && name != std::string::npos)
        names += line.substr(name + 8, line.find_first_of("+\"", name + 8) - name - 8) + " ";
    }
    return names;
  }
};

TEST_F(LttngTest, BabeltraceNamesTheFunctionsFromDebugInformation) {
  const std::string directory = export_to("ust", "lttng", {record_workshop()});
  EXPECT_EQ(debug_info_names(directory), "main build_chair  sand sand sand sand paint sand ");
  EXPECT_TRUE(contains(run_ok({"babeltrace2", "--debug-info", directory}).out, "workshop.c:"));
}

TEST_F(LttngTest, BabeltraceNamesTheFunctionsOfAFixedExecutableAndOfAPlugin) {
  if (!can_preload()) GTEST_SKIP() << "the runtime is sanitized";
  write_file(scratch("plugin.c"), "void plugged(void) {}");
  write_file(scratch("app.c"), R"(#include <dlfcn.h>
    int main(int argc, char** argv) { ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plugged"))(); })");
  const Args gcc = {"gcc", "-g", "-finstrument-functions"};
  run_ok(concat(gcc, {"-shared", "-fPIC", scratch("plugin.c"), "-o", scratch("plugin.so")}));
  run_ok(concat(gcc, {"-fno-pie", "-no-pie", scratch("app.c"), "-o", scratch("app")}));
  shmtrace_ok({"record", "--functions", "-o", scratch("calls"), "--", scratch("app"), scratch("plugin.so")});
  EXPECT_EQ(debug_info_names(export_to("ust", "lttng", {scratch("calls")})), "main plugged ");
}

TEST_F(LttngTest, HasWhatTraceCompassNeedsAndSpansAreInTheFlameChart) {
  const std::string directory = export_to("ust", "lttng", {record_workshop()});
  EXPECT_EQ(flame_chart(directory), "main(build_chair(shop:chair(sand()sand()sand()sand()))paint(sand()))");
  const std::string metadata = read_file(directory + "/metadata");
  for (const char* part : {"domain = \"ust\";", "tracer_name = \"lttng-ust\";", "tracer_major = 2;",
                           "tracer_minor = 13;", "libc:malloc\"", "libc:free\"", "libc:calloc\"",
                           "libc:realloc\"", "libc:memalign\"", "libc:posix_memalign\""})
    EXPECT_TRUE(contains(metadata, part));
  const Trace trace = read_trace(directory);
  EXPECT_EQ(trace.names().front(), "lttng_ust_statedump:start");
  EXPECT_EQ(trace.count("lttng_ust_statedump:end"), 1U);
  // A binary stays hidden until the build id that it promises has come.
  size_t promised = 0;
  for (const int64_t has_id : trace.values("lttng_ust_statedump:bin_info", "has_build_id"))
    promised += has_id;
  EXPECT_GT(promised, 0U);
  EXPECT_EQ(trace.count("lttng_ust_statedump:build_id"), promised);
  const TraceEvent span = trace.only("shop:chair_begin");
  EXPECT_EQ(span.integer("legs"), 4);
  EXPECT_EQ(span.context()["procname"].string(), "workshop");
  EXPECT_EQ(span.context()["vpid"].integer(), span.context()["vtid"].integer());
}

TEST_F(LttngTest, FunctionsOfTwoProgramsAtOneAddressKeepTheirNames) {
  const std::vector<Field> module = {
      {"base", kPointer, 0}, {"size", kU64, 0x500000}, Field("path", "/no/such/app")};
  maker_.start(1, "a").add(1, "shmtrace:module", module).enter(2, "one").leave(3, "one");
  maker_.as({200, 200, 1}).start(4, "b").add(4, "shmtrace:module", module).enter(5, "two").leave(6, "two");
  const std::string directory = export_to("ust", "lttng", {maker_.done()});
  EXPECT_EQ(flame_chart(directory), "one()two()");
  EXPECT_EQ(read_trace(directory).values("lttng_ust_cyg_profile:func_entry", "addr").at(0), 0x401000);
}

TEST_F(LttngTest, AThreadKeepsItsNameUntilItsCallsHaveEnded) {
  maker_.start(1, "app").enter(2, "f").name_thread(3, "worker").leave(4, "f").enter(5, "g").leave(6, "g");
  Args names;
  for (const TraceEvent& event :
       read_trace(export_to("ust", "lttng", {maker_.done()})).named("lttng_ust_cyg_profile:*"))
    names.push_back(event.context()["procname"].string());
  EXPECT_EQ(names, (Args{"app", "app", "worker", "worker"}));
}

TEST_F(LttngTest, AllocationsBecomeThoseOfTheLibcWrapper) {
  maker_.allocate(1, "malloc", 16, 1, {"f"})
      .allocate(2, "new", 32, 2, {"f"})
      .allocate(3, "calloc", 48, 3, {"f"});
  maker_.allocate(4, "aligned", 64, 4, {"f"}).add(5, "malloc:realloc_start", {{"ptr", kPointer, 16}});
  maker_.add(6, "malloc:realloc",
             {{"ptr", kPointer, 80}, {"size", kU64, 5}, {"old", kPointer, 16}, maker_.stack({"f"})});
  maker_.add(7, "malloc:free", {{"ptr", kPointer, 80}});
  Args events;
  for (const TraceEvent& event : read_trace(export_to("ust", "lttng", {maker_.done()})).events)
    events.push_back(event.name + event.fields().text());
  EXPECT_EQ(
      events,
      (Args{"lttng_ust_libc:malloc{size: 1, ptr: 16}", "lttng_ust_libc:malloc{size: 2, ptr: 32}",
            "lttng_ust_libc:calloc{nmemb: 1, size: 3, ptr: 48}", "lttng_ust_libc:memalign{size: 4, ptr: 64}",
            "lttng_ust_libc:realloc{in_ptr: 16, size: 5, ptr: 80}", "lttng_ust_libc:free{ptr: 80}"}));
}

TEST_F(LttngTest, KeepsLabelsHexadecimalAndLevels) {
  const std::string text =
      run_ok({"babeltrace2", "-f", "loglevel", export_to("ust", "lttng", {styled_trace()})}).out;
  EXPECT_TRUE(contains(text, "TRACE_WARNING (4) a:b"));
  EXPECT_TRUE(contains(text, R"(mode = ( "busy" : container = 2 ), level = 0xFF)"));
}

TEST_F(LttngTest, KeepsTimesAndLosses) {
  constexpr uint64_t kLater = 9'000'000;  // More than a short timestamp holds.
  maker_.enter(10, "f").gap(12, 18, 40, "ring_full").leave(20, "f").add(kLater, "a:b");
  maker_.as({100, 101, 1}).gap(14, 16, 2, "ring_full");
  const std::string directory = export_to("ust", "lttng", {maker_.done()});
  const Trace trace = read_trace(directory);
  EXPECT_EQ(trace.lost, 42U);
  EXPECT_EQ(trace.losses.at(0).begin, 12'000U);
  EXPECT_EQ(trace.losses.at(0).end, 18'000U);
  EXPECT_EQ(trace.values("shmtrace:lost", "count"), (std::vector<int64_t>{40, 2}));
  EXPECT_EQ(trace.only("a:b").time, 1000 * kLater);
  EXPECT_EQ(flame_chart(directory), "f()");
  EXPECT_TRUE(contains(run_ok({"babeltrace2", "--clock-seconds", directory}).out, "[1700000009.000000000]"));
}

// Its CTF reader skips packets that have no event, and does not decode octal escapes.
TEST_F(LttngTest, LossesAndNamesAreAsTraceCompassCanReadThem) {
  maker_.add(10, "caf\u00e9:\"x\"").gap(12, 18, 40, "ring_full").gap(20, 21, 2, "ring_full");
  const std::string directory = export_to("ust", "lttng", {maker_.done()});
  EXPECT_TRUE(contains(read_file(directory + "/metadata"), "name = \"caf\u00e9:\\\"x\\\"\";"));
  const std::string messages =
      run_ok({"babeltrace2", directory, "-c", "sink.text.details", "-p", "compact=yes,with-metadata=no"}).out;
  EXPECT_TRUE(contains(messages, "caf\u00e9:\"x\""));
  // The kinds of message in the second stream.
  std::string kinds;
  for (const std::string& line : split_lines(messages)) {
    if (const size_t at = line.find(" 0 1} "); at != std::string::npos) kinds += line[at + 6];
  }
  EXPECT_EQ(kinds, "SPEPDPEPPEPDPEPS");
}

TEST_F(LttngTest, TracedTextStaysTextAndKeywordsAreFieldNames) {
  const std::string directory = export_to("ust", "lttng", {hostile_trace()});
  const std::string text = run_ok({"babeltrace2", "--debug-info", directory}).out;
  EXPECT_TRUE(contains(text, R"({ struct = "=1+1,\"q\";\'\n\r\t\e[31m)"));
  EXPECT_TRUE(contains(text, "event = 7 }"));
  EXPECT_EQ(split_lines(read_file(directory + "/symbols/names.txt")).size(), 1U);

  maker_.add(1, "lttng_ust_statedump:bin_info")
      .add(2, "a:log", {{"i", kI32, 3}}, MarkerKind::kPrintf, "try %d");
  maker_.add(3, "a:b", {Field("s", "x")}).add(4, "a:b", {Field("s", "")});
  const std::string other = export_to("other", "lttng", {maker_.done()});
  EXPECT_TRUE(
      contains(run_ok({"babeltrace2", "--debug-info", other}).out, "app_lttng_ust_statedump:bin_info"));
  EXPECT_EQ(read_trace(other).strings("a:log", "msg"), Args{"try 3"});
  EXPECT_EQ(read_trace(other).strings("a:b", "s"), (Args{"x", ""}));
}

}  // namespace
}  // namespace shmtrace::test
