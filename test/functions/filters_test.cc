// Filters, names, and the ways to get the hooks.

#include <csignal>

#include "test/functions/function_fixture.h"

namespace shmtrace::test {
namespace {

constexpr char kWhole[] = "main(parse(lex(peek) lex(peek)) compute(sum(add step(peek))))";

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

class AppTest : public FunctionTest {
 protected:
  static std::string library(const std::string& compiler) {
    return compile(compiler + " -g -shared -fPIC", {source("sums.c")}, "libsums.so");
  }
  static std::string app(const std::string& compiler = kGcc.command, const std::string& options = "") {
    return compile(compiler + " -g " + options, {source("app.c"), source("lexer.c"), library(compiler)},
                   "app");
  }
  static std::string plugin(const std::string& name, const std::string& compiler = kGcc.command) {
    return compile(compiler + " -g -shared -fPIC -Dcolour=" + name, {source("plugin.c")}, name + ".so");
  }
  std::string copy(const std::string& path, const std::string& name) {
    run_ok({"cp", "--remove-destination", path, scratch(name)});
    return scratch(name);
  }

  /// Starts `command` in a `discard` session whose collector is stopped.
  static Process start_unserved(const std::string& directory, const Args& options, const Args& command) {
    const Args line = concat({"record", "--functions", "--on-full", "discard", "-o", directory}, options);
    Process recorder = start_shmtrace(
        concat(concat(line, {"--", "sh", "-c", "echo ready; read go; exec \"$@\"", "sh"}), command));
    recorder.expect_line("ready");
    recorder.suspend();
    recorder.write_line();
    return recorder;
  }
  /// The collector sees nothing until the program is done.
  std::string tree_when_late(const Args& options, const Args& command) {
    const std::string directory = new_directory();
    Process recorder = start_unserved(directory, options, command);
    while (recorder.read_line() != "done") continue;
    EXPECT_EQ(recorder.stop(SIGCONT).status, 0);
    return tree(directory);
  }
};

class FilterTest : public AppTest, public ::testing::WithParamInterface<Build> {};
INSTANTIATE_TEST_SUITE_P(, FilterTest, ::testing::Values(kGccOptimised, kClang),
                         ::testing::PrintToStringParamName());

const std::pair<std::string, std::string> kFilters[] = {
    {"--only lex", "lex(peek) lex(peek)"},
    {"--only p* --only step", "parse(lex(peek) lex(peek)) step(peek)"},
    {"--only libsums.so", "sum(add step(peek))"},
    {"--only module:*sums*", "sum(add step(peek))"},
    {"--only lexer.c", "lex(peek) lex(peek) peek"},
    {"--only file:programs/sums.c", "sum(add step(peek))"},
    {"--hide lex --hide main", "parse(peek peek) compute(sum(add step(peek)))"},
    {"--hide libsums*", "main(parse(lex(peek) lex(peek)) compute(step(peek)))"},
    {"--hide module:app", "sum(add)"},
    {"--hide app.c", "lex(peek) lex(peek) sum(add peek)"},
    {"--depth 2", "main(parse compute)"},
    {"--only compute --depth 2", "compute(sum)"},
    {"--hide parse --depth 2", "main(lex lex compute)"},
    {"--only compute --only lex --hide libsums.so --depth 2", "lex(peek) lex(peek) compute(step)"},
    {"--only parse --only sum --hide parse", "sum(add step(peek))"},
};

TEST_P(FilterTest, FiltersAreExactFromTheFirstCall) {
  for (const auto& [options, expected] : kFilters) {
    const Recording recording = record_calls(words(options), {app(GetParam().command)});
    EXPECT_EQ(tree(recording.directory), expected) << options;
    EXPECT_FALSE(contains(recording.err, "warning")) << options;
  }
}

TEST_F(AppTest, LateCollectorFiltersToTheSameResult) {
  for (const auto& [options, expected] : kFilters)
    EXPECT_EQ(tree_when_late(words(options), {app()}), expected) << options;
}

TEST_F(AppTest, TableThatComesInMidCallGivesTheSameResult) {
  for (const auto& [options, expected] : kFilters) {
    const std::string directory = new_directory();
    Process recorder = start_unserved(directory, words(options), {app(), "amid"});
    recorder.expect_line("amid");
    recorder.signal(SIGCONT);
    shmtrace_ok({"flush", "record-" + recorder.pid_text()});
    EXPECT_EQ(recorder.finish().status, 0);
    EXPECT_EQ(tree(directory), expected) << options;
  }
}

TEST_F(AppTest, FilteredCallsNeverReachTheRing) {
  Process recorder = start_shmtrace({"record", "-o", new_directory(), "--only", "peek", "--", app(), "amid"});
  recorder.expect_line("amid");
  const std::vector<Value> segments = shmtrace_json({"inspect"});
  const std::vector<Value> rows = shmtrace_json({"inspect", segments.at(0)["pid"].text()});
  Args names;
  for (const Value& row : rows) names.push_back(row["name"].string());
  EXPECT_EQ(names, (Args{"peek", "peek"}));
  EXPECT_EQ(recorder.finish().status, 0);
}

TEST_P(FilterTest, PluginsThatTakeOneAddressInTurnKeepTheirOwnNamesAndVerdicts) {
  const std::string red = plugin("red", GetParam().command);
  const Args command = {app(GetParam().command), red, plugin("tan", GetParam().command), red};
  const Args addresses = split_lines(record_calls({}, command).out);
  ASSERT_EQ(addresses.at(0), addresses.at(1));
  for (const auto& [options, expected] : std::map<std::string, std::string>{
           {"--only enter --depth 2", "enter(red) enter(tan) enter(red)"},
           {"--only tan", "tan(step(peek))"},
           {"--only red.so --hide lexer.c", "enter(red(step)) enter(red(step))"},
           {"--only load --hide red --hide module:tan.so --depth 2", "load(enter) load(step) load(enter)"}}) {
    EXPECT_EQ(tree(record_calls(words(options), command).directory), expected) << options;
    EXPECT_EQ(tree_when_late(words(options), command), expected) << options;
  }
}

TEST_F(AppTest, TwoSessionsFilterOneProcessEachInItsOwnWay) {
  Process process({app(), "before"}, {.env = {preload()}});
  process.expect_line("before");
  const auto attach = [&](const std::string& name, const std::string& options) {
    Process recorder =
        start_shmtrace(concat({"record", "-o", scratch(name), "--pid", process.pid_text()}, words(options)));
    recorder.wait_for_stderr("recording process");
    return recorder;
  };
  Process recorders[] = {attach("a", "--only lex --on-full wait"), attach("b", "--hide lexer.c --depth 2"),
                         attach("c", "--functions")};
  process.finish();
  for (Process& recorder : recorders) EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_EQ(tree(scratch("a")), "lex(peek) lex(peek)");
  EXPECT_EQ(tree(scratch("b")), "parse compute(sum)");
  EXPECT_EQ(tree(scratch("c")), "parse(lex(peek) lex(peek)) compute(sum(add step(peek)))");
}

TEST_F(AppTest, PatternThatMatchesNothingIsWarnedOfWithTheNearestName) {
  const Recording recording = record_calls({"--only", "comptue"}, {app()});
  EXPECT_TRUE(contains(recording.err, "no function, module or source file matches 'comptue'"));
  EXPECT_TRUE(contains(recording.err, "'compute'"));
  EXPECT_EQ(tree(recording.directory), "");
  EXPECT_EQ(shmtrace({"record", "--only", "file:", "--", app()}).status, 2);
  EXPECT_EQ(shmtrace({"record", "--depth", "0", "--", app()}).status, 2);
}

TEST_P(FilterTest, FixedExecutableHasItsNamesAndItsLibrarys) {
  const std::string fixed = app(GetParam().command, "-fno-pie -no-pie");
  EXPECT_EQ(tree(record_calls({}, {fixed}).directory), kWhole);
  EXPECT_EQ(tree(record_calls({"--only", "libsums.so"}, {fixed}).directory), "sum(add step(peek))");
}

TEST_F(AppTest, StaticProgramTakesItsHooksFromTheArchive) {
  const std::string program =
      compile(kGcc.command + " -static",
              {source("app.c"), source("lexer.c"), source("sums.c"), installed("lib/libshmtrace.a")}, "app");
  EXPECT_EQ(tree(record_calls({}, {program}).directory), kWhole);
  EXPECT_EQ(tree(record_calls({"--only", "step"}, {program}).directory), "step(peek)");
}

TEST_F(AppTest, StrippedProgramGetsNamesAndSourcesFromItsDebugFileByBuildId) {
  const std::string id = "0123456789abcdef0123456789abcdef01234567";
  const std::string built = app(kGcc.command, "-Wl,--build-id=0x" + id);
  const std::string debug_file = scratch("debug/.build-id/01/" + id.substr(2) + ".debug");
  const ProcessOptions with_path{.env = {"SHMTRACE_DEBUG_PATH=" + scratch("none") + ":" + scratch("debug")}};
  run_ok({"mkdir", "-p", folder_of(debug_file)});
  run_ok({"strip", built, "-o", scratch("app")});

  run_ok({"objcopy", "--only-keep-debug", app(), debug_file});
  const Recording other_build = record_calls({}, {scratch("app")}, with_path);
  EXPECT_TRUE(tree(other_build.directory).starts_with("app+0x"));
  EXPECT_TRUE(contains(other_build.err, "SHMTRACE_DEBUG_PATH"));

  run_ok({"objcopy", "--only-keep-debug", built, debug_file});
  EXPECT_EQ(tree(record_calls({}, {scratch("app")}, with_path).directory), kWhole);
  EXPECT_EQ(tree(record_calls({"--only", "lexer.c"}, {scratch("app")}, with_path).directory),
            "lex(peek) lex(peek) peek");
}

TEST_F(AppTest, RebuiltBinaryIsNeverUsedForNames) {
  for (const std::string options : {"", " -Wl,--build-id=none"}) {
    const std::string path = copy(plugin("red", kGcc.command + options), "plugin.so");
    const std::string directory = new_directory();
    Process recorder = start_unserved(directory, {}, {app(), path});
    while (recorder.read_line() != "done") continue;
    copy(plugin("tan", kGcc.command + options), "plugin.so");
    EXPECT_TRUE(
        contains(recorder.stop(SIGCONT).err, "plugin.so is gone, or is no longer the build that ran"));
    EXPECT_TRUE(contains(tree(directory), "load(plugin.so+0x"));
    EXPECT_FALSE(contains(tree(directory), "tan"));
  }
}

TEST_F(AppTest, TraceReadsTheSameAfterTheBinaryIsGone) {
  const Recording recording = record_calls({}, {copy(app(), "app")});
  const std::string before = shmtrace_ok({"print", recording.directory}).out;
  run_ok({"rm", scratch("app")});
  run_ok({"mv", recording.directory, scratch("moved")});
  EXPECT_EQ(shmtrace_ok({"print", scratch("moved")}).out, before);
  EXPECT_EQ(tree(scratch("moved")), kWhole);
}

TEST_F(AppTest, OptionsThatMissTheFunctionsAreExplained) {
  EXPECT_TRUE(
      contains(record_command({}, {app()}).err, "was built with -finstrument-functions; add --functions"));
  EXPECT_TRUE(contains(record_calls({"-e", "par*"}, {app()}).err, "use --only 'par*'"));
  EXPECT_TRUE(contains(record_calls({"--only", "lex,sum"}, {app()}).err, "repeat --only"));
}

TEST_F(AppTest, SamplingLeavesCallsWholeAndSaysSo) {
  const char* warning = "--filter and --sample do not apply to function calls";
  const Recording recording = record_calls({"--sample", "100"}, {app()});
  EXPECT_TRUE(contains(recording.err, warning));
  EXPECT_EQ(tree(recording.directory), kWhole);
  Process running({app(), "before"}, {.env = {preload()}});
  running.read_line();
  EXPECT_TRUE(contains(shmtrace_ok({"enable", "*", "--sample", "100"}).err, warning));
}

TEST_F(AppTest, MissingHooksAreExplained) {
  const auto said = [&](const std::string& program) { return record_calls({}, {program}).err; };
  EXPECT_TRUE(
      contains(said(app("gcc")), "no function was traced: build the program with -finstrument-functions"));
  EXPECT_FALSE(contains(said(app()), "-finstrument-functions"));
  const Args sources = {source("app.c"), source("lexer.c"), source("sums.c")};
  EXPECT_TRUE(
      contains(said(compile(kGcc.command + " -static", sources, "app")), "link it with libshmtrace.a"));
}

}  // namespace
}  // namespace shmtrace::test
