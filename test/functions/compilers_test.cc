// Call trees are right with every compiler that is installed, with and without distributions' hardening.

#include <algorithm>
#include <cstdlib>

#include "test/functions/function_fixture.h"

namespace shmtrace::test {
namespace {

constexpr int kRandomSeeds = 40;

// Those that $COMPILERS names; else the default gcc and clang, and the newest of each if that is another.
Args installed_compilers() {
  if (const char* named = std::getenv("COMPILERS")) return words(named);
  Args compilers;
  for (const std::string family : {"gcc", "clang"}) {
    compilers.push_back(family);
    const int usual = std::stoi(run_ok({family, "-dumpversion"}).out);
    for (int version = usual + 20; version > usual; --version) {
      const std::string name = family + "-" + std::to_string(version);
      if (!exists("/usr/bin/" + name)) continue;
      compilers.push_back(name);
      break;
    }
  }
  return compilers;
}

class CompilerTest : public FunctionTest {
 protected:
  /// Each entry as "DEPTH NAME". It searches the JSON as text, since parsing so many rows would be slow.
  static Args entries_of(const std::string& directory) {
    Args entries;
    int depth = 0;
    for (const std::string& line : split_lines(shmtrace_ok({"print", "--json", directory}).out)) {
      if (line.find(R"("kind":"exit")") != std::string::npos) --depth;
      if (line.find(R"("kind":"entry")") == std::string::npos) continue;
      const std::string key = R"("name":")";
      const size_t name = line.find(key) + key.size();
      entries.push_back(std::to_string(depth++) + " " + line.substr(name, line.find('"', name) - name));
    }
    return entries;
  }

  void expect_random_trees(const std::string& app) {
    const Recording recording = record_calls({}, {app, "forest", std::to_string(kRandomSeeds)});
    EXPECT_FALSE(contains(recording.err, "warning"));
    const Args ours = entries_of(recording.directory);
    const Args truth = split_lines(recording.out);
    ASSERT_GT(truth.size(), 500U * kRandomSeeds);
    const auto [got, wanted] = std::ranges::mismatch(ours, truth);
    EXPECT_TRUE(ours == truth) << "call " << got - ours.begin() << " is "
                               << (got != ours.end() ? *got : "missing") << ", not "
                               << (wanted != truth.end() ? *wanted : "absent");
  }

  static std::string trees_by(const std::string& compiler) {
    return compile(compiler + " -finstrument-functions", {source("trees.cc"), "-pthread", "-lstdc++"},
                   "trees");
  }
};

TEST_F(CompilerTest, RandomTreesOfManySeedsAreRecordedAsTheyRan) {
  const std::string hardened =
      " -O2 -fstack-clash-protection -fstack-protector-strong -D_FORTIFY_SOURCE=2 -fno-omit-frame-pointer"
#ifdef __x86_64__
      " -fcf-protection"
#endif
      ;
  for (const std::string& compiler : installed_compilers()) {
    for (const std::string& options : {std::string(" -O2"), hardened}) {
      SCOPED_TRACE(compiler + options);
      const std::string app = trees_by(compiler + options);
      expect_random_trees(app);
      EXPECT_EQ(tree(record_calls({}, {app, "huge", "jump"}).directory),
                "main(huge_catcher(middle(leave!)! huge_leaf) leaf)");
    }
  }
}

TEST_F(CompilerTest, CodeWithNoUnwindTablesStillNestsAndSeesAJump) {
  write_file(scratch("bare.c"), R"(
      #include <setjmp.h>
      static jmp_buf back;
      void leaf(void) {}
      void leave(void) { longjmp(back, 1); }
      void middle(void) { leave(); }
      __attribute__((no_instrument_function)) void unseen(void) { leaf(); }
      int main(void) { unseen(); if (!setjmp(back)) middle(); leaf(); })");
  const std::string app = compile(kGcc.command + " -fno-asynchronous-unwind-tables -fno-unwind-tables",
                                  {scratch("bare.c")}, "bare");
  EXPECT_EQ(tree(record_calls({}, {app}).directory), "main(leaf middle(leave!)! leaf)");
}

TEST_F(CompilerTest, ResumingACoroutineEndsNoCall) {
  for (const std::string& compiler : installed_compilers()) {
    SCOPED_TRACE(compiler);
    const std::string app = compile(compiler + " -std=c++20 -O2 -finstrument-functions",
                                    {source("coroutine.cc"), "-lstdc++"}, "app");
    const Recording recording = record_calls({"--only", "main"}, {app});
    EXPECT_FALSE(contains(recording.err, "warning"));
    EXPECT_EQ(reported(recording.directory, "guessed"), Counts{});
    Counts calls = reported(recording.directory);
    EXPECT_EQ(calls["inside"], 3);
    EXPECT_EQ(calls["between"], 4);
  }
}

TEST_F(CompilerTest, FibersGetAWarningFromRecordAndFromEachReader) {
  for (const Build& build : {kGcc, kGccOptimised, kClangOptimised}) {
    const std::string app = compile(build.command, {source("fibers.c"), "-pthread"}, "fibers");
    for (const char* arguments : {"heap", "array", "heap thread", "array thread"}) {
      SCOPED_TRACE(build.name + " " + arguments);
      const Recording recording = record_calls({}, concat({app}, words(arguments)));
      EXPECT_TRUE(contains(recording.err, "ran traced functions on fibers"));
      for (const char* reader : {"print", "report", "export --format folded -o -"})
        EXPECT_TRUE(contains(shmtrace_ok(concat(words(reader), {recording.directory})).err, "on fibers"));
    }
  }
}

}  // namespace
}  // namespace shmtrace::test
