// Programs that are built with a sanitizer and use the shipped runtime, and the runtime under
// ThreadSanitizer.

#include "test/process/checks.h"

namespace shmtrace::test {
namespace {

constexpr size_t kSanitizedRounds = size_t{2} * 4 * 1500;

// Small rings, so that sub-buffers pass from thread to thread.
const Args kSmallRings = {"--subbuf-size", "16K", "--num-subbuf", "8"};

struct SanitizedBuild {
  std::string name;
  Args compiler;
  std::string runtime;
  std::string bug;
  std::string report;

  friend std::ostream& operator<<(std::ostream& out, const SanitizedBuild& build) {
    return out << build.name;
  }
};

class SanitizerTest : public TracingTest {
 protected:
  /// As a test script that sets the sanitizer's options, and so drops any that `record` had set.
  static Args from_script(const std::string& path, const Args& args = {}) {
    return concat({"env", "-uUBSAN_OPTIONS", "ASAN_OPTIONS=exitcode=66",
                   "TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0", path, program("plain_plugin.so")},
                  args);
  }

  void expect_clean(const std::string& path, const Args& options) {
    SCOPED_TRACE(::testing::PrintToString(options));
    const Recording recording = record_command(concat(kSmallRings, options), from_script(path));
    EXPECT_EQ(recording.status, 0) << recording;
    EXPECT_EQ(recording.out, "done\n");
    const std::string texts = shmtrace_ok({"print", "-e", "clean:round", recording.directory}).out;
    EXPECT_EQ(split_lines(texts).size(), 2 * kSanitizedRounds);
  }
};

class SanitizedProgramTest : public SanitizerTest, public ::testing::WithParamInterface<SanitizedBuild> {};

TEST_P(SanitizedProgramTest, RunsCleanUnderEveryOptionAndItsOwnBugIsStillFound) {
  const SanitizedBuild& build = GetParam();
  const std::string path = scratch("sanitized");
  run_ok(concat(build.compiler, {"-D_GNU_SOURCE", "-I.", "-I" + installed("include"),
                                 "-finstrument-functions", "test/process/sanitized.c",
                                 installed(build.runtime), "-Wl,-rpath," + installed("lib"), "-o", path}));
  if (run(from_script(path), {.env = {"SHMTRACE_OFF=1"}}).status != 0)
    GTEST_SKIP() << "this sanitizer does not work with this kernel";
  const Args everything = {"--functions", "--malloc", "--locks"};
  for (const Args& options : {Args{}, Args{"--functions", "--hide", "is"}, Args{"--malloc"}, Args{"--locks"},
                              Args{"--filter", "$thread != \"x\""}, everything}) {
    expect_clean(path, options);
  }
  // On standard output, since the harness fails a test that has a report on standard error.
  const Recording buggy =
      record_command(everything, concat({"sh", "-c", R"("$@" 2>&1)", "sh"}, from_script(path, {build.bug})));
  EXPECT_EQ(buggy.status, 66);
  EXPECT_TRUE(contains(buggy.out, build.report));
}

INSTANTIATE_TEST_SUITE_P(
    Build, SanitizedProgramTest,
    ::testing::Values(
        SanitizedBuild{
            "gcc_asan", {"gcc", "-fsanitize=address"}, "lib/libshmtrace.so", "overflow", "in main"},
        SanitizedBuild{"gcc_tsan", {"gcc", "-fsanitize=thread"}, "lib/libshmtrace.so", "race", "'total'"},
        SanitizedBuild{
            "gcc_tsan_static", {"gcc", "-fsanitize=thread"}, "lib/libshmtrace.a", "race", "'total'"},
        SanitizedBuild{"clang_asan",
                       {"clang", "-fsanitize=address"},
                       "lib/libshmtrace.so",
                       "overflow",
                       "heap-buffer-overflow"},
        SanitizedBuild{
            "clang_tsan", {"clang", "-fsanitize=thread"}, "lib/libshmtrace.so", "race", "data race"}),
    ::testing::PrintToStringParamName());

TEST_F(SanitizerTest, RuntimeBuiltWithThreadSanitizerHasNoRace) {
  const std::string path = program("with_watched_runtime");
  if (run(from_script(path), {.env = {"SHMTRACE_OFF=1"}}).status != 0)
    GTEST_SKIP() << "ThreadSanitizer does not work with this kernel";
  expect_clean(path, {});
  expect_clean(path, {"--functions", "--hide", "is"});
  // Beside a flight recorder, whose writers take sub-buffers from each other.
  shmtrace_ok({"enable", "*"});
  expect_clean(path, {"--functions"});
}

}  // namespace
}  // namespace shmtrace::test
