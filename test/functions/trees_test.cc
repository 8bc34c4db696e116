// Call trees are right however a function is left, with each compiler.

#include "test/functions/function_fixture.h"

namespace shmtrace::test {
namespace {

class TreeTest : public BuildTest {
 protected:
  static std::string app() {
    return compile(GetParam().command, {source("trees.cc"), "-pthread", "-lstdc++"}, "trees");
  }
  Recording record_app(const std::string& arguments, const std::string& options = "") {
    Recording recording = record_calls(words(options), concat({app()}, words(arguments)));
    EXPECT_EQ(bool(contains(recording.err, "on fibers")), arguments == "fibers") << arguments;
    return recording;
  }
  std::string tree_of(const std::string& arguments, const std::string& options = "") {
    return tree(record_app(arguments, options).directory);
  }
  /// gcc runs the exit hooks while it unwinds, so nothing has to be guessed.
  static std::string unwound(std::string text) {
    if (!GetParam().is_clang()) std::erase(text, '!');
    return text;
  }
};

INSTANTIATE_TEST_SUITE_P(, TreeTest,
                         ::testing::Values(kGcc, kGccOptimised, kClang, kClangOptimised, kAfterInlining),
                         ::testing::PrintToStringParamName());

TEST_P(TreeTest, ExceptionsAndJumpsEndTheCallsThatTheyLeave) {
  const std::string expected =
      "main(catcher(middle(leave!)! leaf middle(leave!)! big_leaf middle(leave!)! middle(leave!)!) leaf)";
  EXPECT_EQ(tree_of("catch jump"), expected);
  EXPECT_EQ(tree_of("catch throw"), unwound(expected));
}

TEST_P(TreeTest, CallWithAHugeFrameIsNotPutInsideThoseThatWereLeft) {
  const std::string expected = "main(huge_catcher(middle(leave!)! huge_leaf) leaf)";
  EXPECT_EQ(tree_of("huge jump"), expected);
  EXPECT_EQ(tree_of("huge throw"), unwound(expected));
}

TEST_P(TreeTest, RecursionIsLeftAsFarAsTheLevelThatCatches) {
  const std::string expected = "main(descend(descend(descend(descend(leave!)!)!)) leaf)";
  EXPECT_EQ(tree_of("recursion jump"), expected);
  EXPECT_EQ(tree_of("recursion throw"), unwound(expected));
}

TEST_P(TreeTest, MovingTheStackPointerEndsNoCall) {
  EXPECT_EQ(tree_of("alloca"), "main(grows(leaf leaf grows(leaf leaf grows(leaf leaf))) leaf)");
  const std::string calls = tree_of("arguments");
  const std::string deep = "many(leaf many(leaf many(leaf)))";
  EXPECT_TRUE(calls == "main(" + deep + " many(leaf) leaf)" || calls == "main(many(leaf) " + deep + " leaf)")
      << calls;
}

TEST_P(TreeTest, CallbacksNestInTheCallerOfTheLibrary) {
  EXPECT_EQ(tree_of("qsort"), "main(sorts(compare(leaf) compare(leaf) leaf) leaf)");
}

TEST_P(TreeTest, InlinedCallsNestUnlessTheHooksCameAfterInlining) {
  const std::string once =
      GetParam().name == kAfterInlining.name ? "leaf leaf" : "outer(inner(leaf) inner(leaf))";
  const std::string loop = once + " " + once;
  EXPECT_EQ(tree_of("inline"), "main(host(" + loop + " host(" + loop + ")) leaf)");
}

TEST_P(TreeTest, ThreadExitEndsItsCalls) {
  EXPECT_EQ(tree_of("thread"), unwound("main(leaf) | thread_main(quit!)!"));
}

TEST_P(TreeTest, SignalHandlerNestsInTheInterruptedCallOnAnyStack) {
  for (const std::string stack : {"own", "low", "high"})
    EXPECT_EQ(tree_of("signal " + stack), "main(interrupted(on_tick(leaf) leaf) leaf)") << stack;
}

TEST_P(TreeTest, JumpOutOfASignalHandlerEndsItOnAnyStack) {
  for (const std::string stack : {"own", "low", "high"}) {
    EXPECT_EQ(
        tree_of("siglongjmp " + stack),
        "main(jumps_from_handler(interrupted(on_signal_jump!)! leaf interrupted(on_signal_jump!)!) leaf)")
        << stack;
  }
}

TEST_P(TreeTest, HandlersAtTenKilohertzLoseAndBreakNothing) {
  for (const std::string stack : {"own", "high"}) {
    const Recording recording = record_app("storm " + stack);
    const int64_t rounds = std::stol(split_lines(recording.out).at(0));
    const int64_t ticks = std::stol(split_lines(recording.out).at(1));
    EXPECT_EQ(
        reported(recording.directory),
        (Counts{
            {"main", 1}, {"work", rounds}, {"big_leaf", rounds}, {"on_tick", ticks}, {"leaf", ticks + 1}}));
    EXPECT_EQ(reported(recording.directory, "guessed"), Counts{}) << stack;
    expect_whole(recording.directory);
  }
}

TEST_P(TreeTest, ForkChildGoesOnInsideItsParentsCalls) {
  const Recording recording = record_app("fork");
  EXPECT_EQ(tree(recording.directory), "main(forks leaf) | ^main(^forks(big_leaf) leaf)");
  EXPECT_EQ(reported(recording.directory), (Counts{{"main", 1}, {"forks", 1}, {"big_leaf", 1}, {"leaf", 2}}));
  EXPECT_EQ(tree_of("fork", "--only forks"), "forks | ^forks(big_leaf)");
}

TEST_P(TreeTest, FibersWithFreedStacksKeepEveryCallAndTheirScheduler) {
  const Recording recording = record_app("fibers");
  EXPECT_EQ(reported(recording.directory), (Counts{{"main", 1},
                                                   {"runs_fibers", 1},
                                                   {"resume", 100},
                                                   {"fiber_main", 50},
                                                   {"yields", 100},
                                                   {"leaf", 51}}));
  std::string expected = "main(runs_fibers(";
  for (int i = 0; i < 50; ++i) expected += "resume(fiber_main(yields!)!) resume(yields!) leaf ";
  expected.back() = ')';
  EXPECT_EQ(tree(recording.directory), expected + " leaf)");
}

TEST_P(TreeTest, SpansNestAmongCallsWithNoneOfTheRuntimesOwn) {
  const std::string lib = installed("lib");
  const std::string linked = compile(
      GetParam().command,
      {source("linked.c"), "-I" + installed("include"), "-L" + lib, "-Wl,-rpath," + lib, "-lshmtrace"},
      "linked");
  EXPECT_EQ(tree(record_calls({}, {linked, "spans"}).directory),
            "main(serve(app:request(query(leaf db:query(leaf db:row)))))");
}

// What the filters should leave of the "DEPTH NAME" lines that the program printed.
Args filtered(const std::string& printed, const std::string& only, const std::string& hide, size_t most) {
  Args kept;
  std::vector<size_t> selected;
  for (const std::string& line : split_lines(printed)) {
    const size_t depth = std::stoul(line);
    const std::string name = words(line)[1];
    while (!selected.empty() && selected.back() >= depth) selected.pop_back();
    if (name == hide || (!only.empty() && selected.empty() && name != only)) continue;
    if (selected.size() < most) kept.push_back(std::to_string(selected.size()) + " " + name);
    selected.push_back(depth);
  }
  return kept;
}

TEST_P(TreeTest, RandomTreesWithThrowsAndJumpsAreRecordedAsTheyRan) {
  struct Case {
    std::string options, only, hide;
    size_t depth;
  };
  int seed = 0;
  for (const Case& c :
       {Case{"", "", "", 99}, Case{"--depth 4", "", "", 4}, Case{"--only medium", "medium", "", 99},
        Case{"--only large --depth 2", "large", "", 2}, Case{"--hide lands", "", "lands", 99},
        Case{"--only lands --hide large --depth 3", "lands", "large", 3}}) {
    // A hidden call does not look at the stack, so it cannot see that a jump came before it.
    const std::string calm = c.hide.empty() ? "" : " calm";
    const Recording recording = record_app("random " + std::to_string(++seed) + calm, c.options);
    Args calls;
    int depth = 0;
    for (const Value& row : shmtrace_json({"print", recording.directory})) {
      if (row["kind"].string() == "entry")
        calls.push_back(std::to_string(depth++) + " " + row["name"].string());
      if (row["kind"].string() == "exit") --depth;
    }
    const Args expected = filtered(recording.out, c.only, c.hide, c.depth);
    ASSERT_GT(expected.size(), 20U);
    const auto [ours, theirs] = std::mismatch(calls.begin(), calls.end(), expected.begin(), expected.end());
    EXPECT_TRUE(calls == expected) << "with '" << c.options << "', call " << ours - calls.begin() << " is "
                                   << (ours != calls.end() ? *ours : "missing") << ", not "
                                   << (theirs != expected.end() ? *theirs : "absent");
    EXPECT_EQ(depth, 0);
  }
}

TEST_F(FunctionTest, CxxFunctionsAreNamedWithOrWithoutTheirParameters) {
  const Args app = {compile(kGcc.command, {source("trees.cc"), "-pthread", "-lstdc++"}, "trees"), "names"};
  const auto only = [&](const std::string& pattern) {
    return tree(record_calls({"--only", pattern, "--depth", "1"}, app).directory);
  };
  EXPECT_EQ(only("shapes::Box::area"), "shapes::Box::area(int) const shapes::Box::area(char const*) const");
  EXPECT_EQ(only("*::area(char const\\*) const"), "shapes::Box::area(char const*) const");
  EXPECT_EQ(only("_ZNK6shapes3Box4areaEi"), "shapes::Box::area(int) const");
  EXPECT_EQ(only("shapes::twice<*>"), "int* shapes::twice<int>(int*)");
  EXPECT_EQ(only("shapes::twice"), "int* shapes::twice<int>(int*)");
  EXPECT_EQ(only("int\\* shapes::twice<int>(int\\*)"), "int* shapes::twice<int>(int*)");
  EXPECT_EQ(only("shapes::tagged"), "shapes::tagged[abi:v2]()");
  EXPECT_EQ(only("*operator<"), "shapes::Box::operator<(shapes::Box const&) const");
  EXPECT_EQ(only("shapes::Box::operator()"), "shapes::Box::operator()() const");
  EXPECT_EQ(tree(record_calls({"--hide", "shapes::*"}, app).directory),
            "main(leaf leaf leaf leaf leaf leaf leaf)");

  const Args flood = concat(app, {"flood"});
  const std::string said = shmtrace_ok({"report", record_calls({}, flood).directory}).err;
  const std::string hint = split_lines(said.substr(said.find("--hide")))[0];
  const std::string pasted = "\"$0\" record -o quiet " + hint + " -- \"$@\"";
  run_ok(concat({"sh", "-c", pasted, installed("bin/shmtrace")}, flood), {.directory = scratch()});
  EXPECT_EQ(tree(scratch("quiet")),
            "main(shapes::Box::area(int) const shapes::Box::operator<(shapes::Box const&) const "
            "shapes::Box::operator()() const shapes::tagged[abi:v2]())");
}

}  // namespace
}  // namespace shmtrace::test
