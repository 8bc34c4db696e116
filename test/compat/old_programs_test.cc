// Programs that were built against the release are recorded by today's tools. `./dev release-test compat`
// builds the release, and names its prefix in RELEASED_PREFIX.
#include <csignal>
#include <cstdlib>

#include "test/compat/tour.h"

namespace shmtrace::test {
namespace {

std::string released() {
  const char* prefix = std::getenv("RELEASED_PREFIX");
  if (prefix == nullptr)
    throw std::runtime_error("RELEASED_PREFIX is not set; run ./dev release-test compat");
  return prefix;
}

void released_shmtrace(const Args& args) { run_ok(concat({released() + "/bin/shmtrace"}, args)); }

/// The parameter is the runtime: the release's `shared` or `static` one, or today's after the library was
/// `upgraded`.
class OldProgram : public TourTest, public ::testing::WithParamInterface<std::string> {
 protected:
  Args build(const Args& common = {}) {
    if (GetParam() == "static") return build_tour(released(), static_runtime(released()), common);
    const std::string folder = GetParam() == "shared" ? released() + "/lib" : installed("lib");
    return build_tour(released(), {"-L" + released() + "/lib", "-Wl,-rpath," + folder, "-lshmtrace"}, common);
  }

  /// Returns once the program is running, under a control file that the release made.
  Process start_under_released_control(const ProcessOptions& options = {}) {
    if (GetParam() == "upgraded") released_shmtrace({"create", "earlier"});
    Process app({build().at(0), "wait"}, options);
    app.expect_line("ready");
    const std::string runtime =
        GetParam() == "upgraded" ? "prefix/lib/libshmtrace" : released() + "/lib/libshmtrace";
    EXPECT_EQ(bool(contains(read_file("/proc/" + app.pid_text() + "/maps"), runtime)),
              GetParam() != "static");
    return app;
  }

  static void emit_hundred(Process& app) {
    app.write_line();
    app.expect_line("done");
  }

  Numbers numbers_in(const std::string& name) const {
    return read_trace(scratch(name)).values("tour:n", "n");
  }
};

TEST_P(OldProgram, IsRecordedWhole) {
  const Args tour = build();
  expect_whole_tour(record_ok({}, tour).trace());
  expect_whole_tour(record_ok({"--subbuf-size", "4K", "--num-subbuf", "2"}, tour).trace());
  expect_whole_tour(record_ok({"--rotate-size", "32K"}, tour, {.env = {"SHMTRACE_CLOCK=monotonic"}}).trace());
  const Args filter = {"-e", "tour:n", "--filter", R"(text == "ch*" && n >= 7)"};
  EXPECT_EQ(record_ok(filter, tour).trace().values("tour:n", "n"), iota(3, 7));
}

TEST_P(OldProgram, HasItsFunctionsAllocationsAndLocksRecorded) {
  const Args tour = build({"-finstrument-functions"});
  const Recording recording = record_ok({"--functions", "--hide", "require", "--malloc", "--locks"}, tour);
  expect_whole_tour(recording.trace());
  expect_calls_and_resources(recording.directory);
  EXPECT_EQ(rows_with(shmtrace_json({"report", recording.directory}), "name", "require").size(), 0U);
}

TEST_P(OldProgram, ThatWasAlreadyRunningIsRecorded) {
  Process app = start_under_released_control();
  Process record = start_shmtrace({"record", "-o", scratch("trace"), "--pid", app.pid_text()});
  wait_until([&] { return rows_with(shmtrace_json({"list"}), "name", "tour:n").at(0)["enabled"].boolean(); });
  emit_hundred(app);
  EXPECT_EQ(app.finish().status, 0);
  const Result result = record.wait();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(numbers_in("trace"), iota(100));
}

TEST_P(OldProgram, InTheReleasesSessionIsCollectedAndTakesNewRules) {
  released_shmtrace({"create", "old", "--on-full", "wait"});
  released_shmtrace({"enable", "-s", "old", "tour:n", "--filter", "n < 3"});
  released_shmtrace({"start", "old"});
  Process app = start_under_released_control();
  emit_hundred(app);
  Process collector = start_collector(scratch("trace"), {"-s", "old"});
  shmtrace_ok({"enable", "-s", "old", "tour:n", "--filter", "n >= 98"});
  shmtrace_ok({"enable", "tour:*"});
  emit_hundred(app);
  shmtrace_ok({"disable", "-s", "old", "tour:*"});
  shmtrace_ok({"snapshot", "-o", scratch("snapshot")});
  emit_hundred(app);
  EXPECT_EQ(collector.stop(SIGTERM).status, 0);
  EXPECT_EQ(numbers_in("trace"), (Numbers{0, 1, 2, 98, 99}));
  EXPECT_EQ(numbers_in("snapshot"), iota(100));
}

TEST_P(OldProgram, IsNamedIfItsRuntimeCannotRecordTheCpuOrEvaluateAFilter) {
  const bool is_old = GetParam() != "upgraded";
  const Args tour = build();
  const Recording with_cpu = record_ok({"--context", "cpu"}, tour);
  expect_whole_tour(with_cpu.trace());
  EXPECT_EQ(bool(contains(with_cpu.err, "has an older libshmtrace, which ignores --context cpu")), is_old);
  const Recording filtered = record_ok({"-e", "tour:n", "--filter", "n & 1 != 0"}, tour);
  EXPECT_EQ(filtered.trace().count("tour:n") == 0, is_old);
  EXPECT_EQ(bool(contains(filtered.err, "has an older libshmtrace, in which no event passes")), is_old);

  const Process app = start_under_released_control();
  EXPECT_EQ(bool(contains(shmtrace_ok({"enable", "tour:n", "--filter", "n & 1"}).err,
                          "process " + app.pid_text() + " has an older libshmtrace")),
            is_old);
}

TEST_P(OldProgram, IsRecoveredAfterACrash) {
  Process app = start_under_released_control({.env = {"SHMTRACE_ENABLE=*"}});
  emit_hundred(app);
  ASSERT_EQ(app.stop(SIGKILL).signal, SIGKILL);
  EXPECT_EQ(shmtrace_json({"inspect"}).at(0)["state"].string(), "died");
  shmtrace_ok({"recover", "-o", scratch("trace")});
  EXPECT_EQ(numbers_in("trace"), iota(100));
}

INSTANTIATE_TEST_SUITE_P(With, OldProgram, ::testing::Values("shared", "static", "upgraded"),
                         [](const auto& runtime) { return runtime.param; });

}  // namespace
}  // namespace shmtrace::test
