// The exports in real viewers, and at full scale.

#include <cstdio>

#include "test/exports/export_fixture.h"

namespace shmtrace::test {
namespace {

using enum FieldType;

class ViewerTest : public ExportTest {
 protected:
  /// Runs one of the checks in viewers.js. Its screenshot goes to the test's outputs.
  static void check_in_browser(const Args& arguments) {
    static const TempDir packages;
    if (!exists(packages.path("node_modules"))) {
      run_ok({"npm", "install", "--prefix", packages.path(), "--ignore-scripts", "--no-audit", "--no-fund",
              "--fetch-retries=0", "--fetch-timeout=30000", "speedscope@1", "playwright-core@1"},
             {.deadline_seconds = 90});
    }
    const Result result =
        run(concat({"node", runfile("test/exports/viewers.js")}, arguments),
            {.env = {"NODE_PATH=" + packages.path("node_modules")}, .deadline_seconds = 120});
    EXPECT_EQ(result.status, 0) << result;
  }
};

TEST_F(ViewerTest, SpeedscopeLoadsTheChromeAndFoldedExports) {
  const std::string trace = record_workshop();
  for (const std::string& file :
       {export_to("a.json", "chrome", {trace}), export_to("a.folded", "folded", {trace})})
    check_in_browser({"speedscope", file, "main", "build_chair", "shop:chair", "sand"});
}

TEST_F(ViewerTest, TheFlameGraphZoomsSearchesAndExplains) {
  UsTraceMaker maker(scratch("trace"));
  maker.start(1, "app")
      .enter(10, "main")
      .enter(10, "load")
      .enter(10, "parse(char*)")
      .leave(10'010, "parse(char*)");
  maker.enter(10'010, "tiny").leave(10'020, "tiny").leave(25'010, "load");
  maker.enter(25'010, "store")
      .enter(25'010, "parse(char*)")
      .leave(55'010, "parse(char*)")
      .leave(100'010, "store");
  const std::string trace = maker.leave(100'010, "main").done();
  for (const char* name : {"flame.svg", "flame.html"})
    check_in_browser({"flame", export_to(name, "flamegraph", {trace})});
}

TEST_F(ViewerTest, TracedTextStaysTextInABrowser) {
  const std::string trace = hostile_trace();
  for (const char* name : {"text.svg", "text.html"}) {
    check_in_browser({"text", export_to(name, "flamegraph", {trace}),
                      R"(=1+1,"q";'\n\r\t\x1b[31m\xff</script><b>]]>&\uffff)"});
  }
}

class ScaleTest : public ExportTest, public ::testing::WithParamInterface<std::string> {
 protected:
  /// Half of the events are one process's. The other half come from short ones, 100 from each.
  std::string make_trace(const std::string& name, uint64_t events) const {
    UsTraceMaker maker(scratch(name));
    trace::TraceWriter& writer = maker.writer();
    const auto declare = [&](const char* marker, MarkerKind kind, const char* field) {
      trace::EventClass type;
      type.name = marker;
      type.kind = kind;
      type.fields.push_back({field, kU32});
      return writer.declare(type);
    };
    const uint32_t entry = declare("function:call", MarkerKind::kEntry, "function");
    const uint32_t exit = declare("function:call", MarkerKind::kExit, "function");
    const uint32_t tick = declare("app:tick", MarkerKind::kEvent, "n");
    const uint32_t counter = declare("app:depth", MarkerKind::kCounter, "n");
    for (uint64_t i = 0; i < 1000; ++i)
      writer.declare(trace::FunctionInfo{"f" + std::to_string(i), "/app", 16 * i});

    uint64_t time = 1000;
    const auto add_run = [&](Origin origin, uint64_t count) {
      writer.begin_run(origin, 0, 0);
      const auto add = [&](uint32_t type, uint64_t value) {
        const shm::FieldValue field{.bits = value};
        writer.add(type, time += 20, {&field, 1});
      };
      for (uint64_t i = 0; i < count / 6; ++i) {
        const uint64_t outer = time % 97;
        const uint64_t inner = time % 991;
        add(entry, outer);
        add(entry, inner);
        add(tick, i);
        add(exit, inner);
        add(counter, i);
        add(exit, outer);
      }
      writer.end_run();
    };
    const std::vector<Field> module = {{"base", kPointer}, {"size", kU64, 1 << 20}, Field("path", "/app")};
    maker.start(1, "server");
    for (uint32_t image = 2; image < 2 + events / 200; ++image) {
      const auto pid = int32_t(1000 + image % 30'000);
      std::vector<Field> placed = module;
      placed[0].bits = uint64_t{image} << 20;
      maker.as({pid, pid, image}).start(time / 1000, "job").add(time / 1000, "shmtrace:module", placed);
      add_run({pid, pid, image}, 96);
      maker.add(time / 1000 + 1, "shmtrace:process_end");
      if (image % 50 == 0) add_run({100, int32_t(100 + image), 1}, 50 * 101);
      if (image % 1000 == 0) maker.done();
    }
    return maker.done();
  }

  /// Prints the figures, for the manual.
  void export_within_200_mb(const std::string& name, uint64_t events) const {
    const std::string trace = make_trace(name, events);
    const std::string path = GetParam() == "lttng" ? scratch(name + ".ust") : "/dev/null";
    const bool is_page = GetParam() == "html";
    const Args command = is_page ? Args{"report", "--html", scratch("page"), trace}
                                 : Args{"export", "--format", GetParam(), "-o", path, trace};
    const Result result = run_ok(concat({"time", "-f", "%U %S %M", installed("bin/shmtrace")}, command),
                                 {.deadline_seconds = 600});
    if (is_page) {
      EXPECT_LT(read_file(scratch("page")).size(), 5'000'000U);
    }
    std::fputs(result.err.c_str(), stdout);
    EXPECT_LT(std::stoull(result.err.substr(result.err.rfind(' '))) * 1024, 200'000'000U);
  }
};

INSTANTIATE_TEST_SUITE_P(, ScaleTest,
                         ::testing::Values("perfetto", "chrome", "flamegraph", "folded", "pprof", "lttng",
                                           "spans", "otlp", "csv", "html"),
                         [](const auto& info) { return info.param; });

TEST_P(ScaleTest, TenMillionEventsFitIn200Megabytes) { export_within_200_mb("trace", 10'000'000); }

TEST_P(ScaleTest, HundredMillionEventsFitIn200Megabytes) { export_within_200_mb("trace", 100'000'000); }

}  // namespace
}  // namespace shmtrace::test
