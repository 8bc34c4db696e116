// Builds instrumented programs, and reads a trace's call trees as text.
#pragma once

#include <map>
#include <string>

#include "test/support/support.h"

namespace shmtrace::test {

using Counts = std::map<std::string, int64_t>;

/// Splits at spaces.
inline Args words(const std::string& line) {
  Args result;
  for (size_t begin = 0; (begin = line.find_first_not_of(' ', begin)) != std::string::npos;) {
    const size_t end = line.find(' ', begin);
    result.push_back(line.substr(begin, end - begin));
    begin = end;
  }
  return result;
}

/// A compiler with its options.
struct Build {
  std::string name;
  std::string command;

  bool is_clang() const { return command.starts_with("clang"); }
  friend std::ostream& operator<<(std::ostream& out, const Build& build) { return out << build.name; }
};

inline const Build kGcc{"Gcc", "gcc -O0 -finstrument-functions"};
inline const Build kGccOptimised{"GccOptimised", "gcc -O2 -finstrument-functions"};
inline const Build kClang{"Clang", "clang -O0 -finstrument-functions"};
inline const Build kClangOptimised{"ClangOptimised", "clang -O2 -finstrument-functions"};
inline const Build kAfterInlining{"AfterInlining", "clang -O2 -finstrument-functions-after-inlining"};

class FunctionTest : public TracingTest {
 protected:
  static std::string source(const std::string& name) { return runfile("test/functions/programs/" + name); }
  static std::string preload() { return "LD_PRELOAD=" + installed("lib/libshmtrace.so.1"); }

  /// Runs a compiler, once however many tests ask, and returns the path of its output.
  static std::string compile(const std::string& compiler, const Args& arguments, const std::string& output) {
    static std::map<Args, TempDir> folders;
    const Args line = concat(words(compiler), arguments);
    std::string path = folders[line].path(output);
    if (!exists(path)) run_ok(concat(line, {"-o", path}));
    return path;
  }

  std::string new_directory() { return scratch("calls-" + std::to_string(++traces_)); }

  /// `shmtrace record --functions`. Throws unless the status is 0.
  Recording record_calls(const Args& options, const Args& command, const ProcessOptions& process = {}) {
    const std::string directory = new_directory();
    const Args line = concat(concat({"record", "--functions", "-o", directory}, options), {"--"});
    return {shmtrace_ok(concat(line, command), process), directory};
  }

  /// One text for each thread, in the order of their first events: "main(a(b c!) d)". A guessed end is `!`,
  /// an inherited beginning `^`, no end `...`, and an end that fits no beginning `}name`.
  static Args trees(const std::string& directory) {
    struct Thread {
      std::string text;
      Args open;
      bool just_began = false;
    };
    std::vector<Thread> threads;
    std::map<int64_t, size_t> by_tid;
    size_t calls = 0;
    for (const Value& row : shmtrace_json({"print", directory})) {
      const std::string& name = row["name"].string();
      const std::string& kind = row["kind"].string();
      if (name.starts_with("shmtrace:")) continue;
      const size_t index = by_tid.try_emplace(row["tid"].integer(), threads.size()).first->second;
      threads.resize(by_tid.size());
      auto& [text, open, just_began] = threads[index];
      const bool begins = kind == "entry" || kind == "begin";
      const bool ends = kind == "exit" || kind == "end";
      calls += kind == "entry" || kind == "exit" ? 1 : 0;
      if (ends && !open.empty() && open.back() == name) {
        text += std::string(just_began ? "" : ")") + (row["fields"].has("guessed") ? "!" : "");
        open.pop_back();
      } else {
        text += just_began ? "(" : text.empty() ? "" : " ";
        text += (ends ? "}" : row["fields"].has("inherited") ? "^" : "") + name;
        if (begins) open.push_back(name);
      }
      just_began = begins;
    }
    EXPECT_EQ(read_trace(directory).count("function:call"), calls);
    Args texts;
    for (const Thread& thread : threads) texts.push_back(thread.text + (thread.open.empty() ? "" : "..."));
    return texts;
  }

  /// Of a trace with at most one thread.
  static std::string tree(const std::string& directory) {
    std::string all;
    for (const std::string& text : trees(directory)) all += (all.empty() ? "" : " | ") + text;
    return all;
  }

  /// A column of `report --json`, without its zeros.
  static Counts reported(const std::string& directory, const std::string& key = "calls") {
    Counts counts;
    for (const Value& row : shmtrace_json({"report", directory})) {
      if (row[key].integer() != 0) counts[row["name"].string()] = row[key].integer();
    }
    return counts;
  }

  /// For a trace too large to parse.
  static void expect_whole(const std::string& directory) {
    EXPECT_EQ(run_ok({"babeltrace2", "-o", "dummy", directory}).err, "");
    EXPECT_FALSE(contains(shmtrace_ok({"report", directory}).err, "lost"));
  }

 private:
  int traces_ = 0;
};

/// Runs each test with several builds.
class BuildTest : public FunctionTest, public ::testing::WithParamInterface<Build> {};

}  // namespace shmtrace::test
