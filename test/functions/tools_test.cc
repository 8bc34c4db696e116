// Sessions, print, report and inspect, on a program that has the hooks linked in.

#include <algorithm>
#include <csignal>

#include "test/functions/function_fixture.h"

namespace shmtrace::test {
namespace {

constexpr char kServe[] = "serve(app:request(query(leaf db:query(leaf db:row))))";
// Where `print` has its durations and its names.
constexpr size_t kDurationColumn = 34;
constexpr size_t kNameColumn = 46;

class ToolsTest : public FunctionTest {
 protected:
  Recording record_linked(const std::string& scenario, const Args& options = {}) {
    return record_calls(options, {program("linked"), scenario});
  }
  static void go_on(Process& app, const std::string& next_place) {
    app.write_line();
    app.expect_line(next_place);
  }
  /// Each line's name, with a star before it if the line has a duration.
  static Args printed(const std::string& directory) {
    Args lines;
    for (const std::string& line : split_lines(shmtrace_ok({"print", directory}).out)) {
      if (line.find("shmtrace:") != std::string::npos) continue;
      const bool timed = line.find_first_not_of(' ', kDurationColumn) < kNameColumn - 2;
      lines.push_back((timed ? "*" : " ") + line.substr(kNameColumn));
    }
    return lines;
  }
  static std::map<int64_t, Args> stacks_of(pid_t pid) {
    std::map<int64_t, Args> stacks;
    for (const Value& row : shmtrace_json({"inspect", std::to_string(pid)})) {
      if (row["kind"].string().starts_with("open_"))
        stacks[row["tid"].integer()].push_back(row["name"].string());
    }
    return stacks;
  }
};

TEST_F(ToolsTest, LinkedHooksStayOffUntilAskedFor) {
  EXPECT_EQ(tree(record({"-e", "app:*", "-e", "db:*"}, "linked", {"spans"}).directory),
            "app:request(db:query(db:row))");
  EXPECT_EQ(tree(record_linked("spans").directory), "main(" + std::string(kServe) + ")");
}

TEST_F(ToolsTest, HooksAreSwitchedOnAndOffAtDepthInARunningProcess) {
  Process collector = start_collector(scratch("trace"));
  Process app = start("linked", {"pauses"});
  const auto turn = [&](const char* command) {
    shmtrace_ok({command, "function:*", "--pid", app.pid_text()});
  };
  app.expect_line("1");
  const std::vector<Value> listed = rows_with(shmtrace_json({"list"}), "name", "function:call");
  EXPECT_FALSE(listed.at(0)["enabled"].boolean());
  turn("enable");
  go_on(app, "2");
  const uint64_t last_on = now_ns();
  turn("disable");
  go_on(app, "3");
  turn("enable");
  go_on(app, "4");
  app.finish();
  collector.stop(SIGTERM);
  EXPECT_EQ(tree(scratch("trace")), "leaf inner! leaf inner(leaf)");
  // The time while it was off is nobody's.
  const TraceEvents calls = read_trace(scratch("trace")).named("function:call");
  EXPECT_LT(calls.at(3).time, last_on);
}

TEST_F(ToolsTest, MinDurationKeepsOnlySlowCallsAndAllSpans) {
  const std::string spans = "app:request(db:query(db:row))";
  EXPECT_EQ(tree(record_linked("slow", {"--min-duration", "250ms"}).directory),
            "main(" + spans + " slow(nap) " + spans + ")");
  const Args combined = {"--min-duration", "250ms", "--only", "slow", "--hide", "nap", "-e", "db:row"};
  EXPECT_EQ(tree(record_linked("slow", combined).directory), "db:row slow db:row");
}

TEST_F(ToolsTest, PrintIndentsCallsAndSpansAndTimesTheirEnds) {
  EXPECT_EQ(printed(record_linked("spans").directory),
            (Args{" main {", "   serve {", "     app:request {", "       query {", "         leaf {",
                  "*        } leaf", "         db:query {", "           leaf {", "*          } leaf",
                  "           db:row", "*        } db:query", "*      } query", "*    } app:request",
                  "*  } serve", "*} main"}));
}

TEST_F(ToolsTest, CallsOpenWhenTheProgramDiesAreMarkedAsGuessed) {
  const Recording recording =
      record({"--only", "crash", "--hide", "leaf", "-e", "db:*"}, "linked", {"crash"});
  EXPECT_EQ(printed(recording.directory),
            (Args{" crash {", "   flood {", "*  } flood", "*} crash (guessed)"}));
  EXPECT_EQ(reported(recording.directory, "guessed"), (Counts{{"crash", 1}}));
  EXPECT_TRUE(contains(shmtrace_ok({"report", recording.directory}).out, "crash  (1 end guessed)"));
}

TEST_F(ToolsTest, WrappedRingGivesTheCallsThatItStillHolds) {
  shmtrace_ok({"create", "small", "--subbuf-size", "4K", "--num-subbuf", "2", "--on-full", "overwrite"});
  shmtrace_ok({"enable", "function:*", "app:*", "db:*", "-s", "small"});
  shmtrace_ok({"start", "small"});
  run_program("linked", {"crash"});
  shmtrace_ok({"recover", "-o", scratch("wrapped")});
  const Counts calls = reported(scratch("wrapped"));
  EXPECT_GT(calls.at("leaf"), 50);
  EXPECT_LT(calls.at("leaf"), 20000);
  EXPECT_FALSE(calls.contains("flood"));
  EXPECT_TRUE(contains(tree(scratch("wrapped")), "leaf leaf }flood"));
}

TEST_F(ToolsTest, ReportsFiguresFollowFromTheEventsAndCountRecursionOnce) {
  const std::string directory = record_linked("times").directory;
  struct Figures {
    int64_t total = 0, self = 0;
    std::vector<int64_t> durations;
  };
  struct Open {
    std::string name;
    int64_t begin, inside;
  };
  std::map<std::string, Figures> expected;
  std::vector<Open> stack;
  for (const Value& row : shmtrace_json({"print", directory})) {
    const std::string& kind = row["kind"].string();
    if (kind == "entry" || kind == "begin") stack.push_back({row["name"].string(), row["time"].integer(), 0});
    if (kind != "exit" && kind != "end") continue;
    const Open open = stack.back();
    stack.pop_back();
    const int64_t duration = row["time"].integer() - open.begin;
    Figures& figures = expected[open.name];
    figures.durations.push_back(duration);
    figures.self += duration - open.inside;
    if (std::none_of(stack.begin(), stack.end(), [&](const Open& outer) { return outer.name == open.name; }))
      figures.total += duration;
    if (!stack.empty()) stack.back().inside += duration;
  }
  ASSERT_EQ(expected["recurse"].durations.size(), 79U);

  const std::vector<Value> rows = shmtrace_json({"report", directory});
  EXPECT_EQ(rows.size(), 8U);
  for (const Value& row : rows) {
    SCOPED_TRACE(row.text());
    const Figures& figures = expected.at(row["name"].string());
    const std::vector<int64_t> durations = sorted(figures.durations);
    EXPECT_EQ(row["kind"].string(), contains(row["name"].string(), ":") ? "span" : "function");
    EXPECT_EQ(row["calls"].unsigned_integer(), durations.size());
    EXPECT_EQ(row["total_ns"].integer(), figures.total);
    EXPECT_EQ(row["self_ns"].integer(), figures.self);
    EXPECT_EQ(row["max_ns"].integer(), durations.back());
    for (const size_t percent : {50, 99}) {
      const auto exact = static_cast<double>(durations[(durations.size() * percent + 99) / 100 - 1]);
      EXPECT_NEAR(row["p" + std::to_string(percent) + "_ns"].number(), exact, exact / 100);
    }
  }
}

TEST_F(ToolsTest, ReportSortsByAnyColumn) {
  const std::string directory = record_linked("times").directory;
  for (const std::string column : {"total", "self", "calls", "p50", "p99", "max"}) {
    std::vector<int64_t> figures;
    for (const Value& row : shmtrace_json({"report", "--sort", column, directory}))
      figures.push_back(row[column == "calls" ? column : column + "_ns"].integer());
    EXPECT_TRUE(figures.size() == 8 && std::is_sorted(figures.rbegin(), figures.rend())) << column;
  }
  const Args table = split_lines(shmtrace_ok({"report", "--sort", "name", "--top", "2", directory}).out);
  ASSERT_EQ(table.at(3), "");
  EXPECT_EQ(words(table[0]), (Args{"TOTAL", "SELF", "CALLS", "P50", "P99", "MAX", "NAME"}));
  EXPECT_TRUE(table[1].ends_with(" app:request") && table[2].ends_with(" db:query"));
  EXPECT_EQ(shmtrace({"report", "--sort", "size", directory}).status, 2);
}

TEST_F(ToolsTest, ReportsHintDropsTheFloodWhenPastedIntoAShell) {
  const std::string said = shmtrace_ok({"report", record_linked("flood").directory}).err;
  ASSERT_TRUE(contains(said, "record with: --hide 'leaf'\n"));
  const std::string hint = split_lines(said.substr(said.find("--hide")))[0];
  run_ok({"sh", "-c", "\"$0\" record -o \"$1\" " + hint + " -- \"$2\" flood", installed("bin/shmtrace"),
          scratch("quiet"), program("linked")});
  EXPECT_EQ(tree(scratch("quiet")), "main(flood serve(app:request(query(db:query(db:row)))))");
  EXPECT_EQ(shmtrace_ok({"report", scratch("quiet")}).err, "");
}

TEST_F(ToolsTest, EachChunkOfARotatedTraceHasItsNames) {
  const std::string directory =
      record_linked("flood", {"--rotate-size", "64K", "--subbuf-size", "16K", "--num-subbuf", "2"}).directory;
  EXPECT_EQ(reported(directory).at("leaf"), 20002);
  EXPECT_EQ(reported(directory, "guessed"), Counts{});
  expect_whole(directory);
  EXPECT_GT(reported(directory + "/chunk-000002").at("leaf"), 0);
}

TEST_F(ToolsTest, RestartedCollectorGoesOnWithTheSameNames) {
  shmtrace_ok({"enable", "function:*"});
  Process collector = start_collector(scratch("trace"));
  Process app = start("linked", {"pauses"});
  app.expect_line("1");
  shmtrace_ok({"flush"});
  collector.stop(SIGKILL);
  app.finish();
  collector = start_collector(scratch("trace"));
  run_program("linked", {"slow"});
  EXPECT_EQ(collector.stop(SIGTERM).status, 0);
  const std::string outer = "outer(inner(leaf) inner(leaf))";
  const std::string serve = "serve(query(leaf leaf))";
  EXPECT_EQ(trees(scratch("trace")), (Args{"main(" + outer + " " + outer + ")",
                                           "main(" + serve + " slow(leaf nap leaf) " + serve + ")"}));
}

TEST_F(ToolsTest, InspectShowsEachThreadsCallStackAtACrash) {
  shmtrace_ok({"create", "small", "--subbuf-size", "4K", "--num-subbuf", "2", "--on-full", "overwrite"});
  shmtrace_ok({"enable", "function:*", "app:*", "-s", "small"});
  shmtrace_ok({"start", "small"});
  const Result crashed = run_program("linked", {"crash"});
  std::map<int64_t, Args> stacks = stacks_of(crashed.pid);
  EXPECT_EQ(stacks[crashed.pid], (Args{"main", "crash", "app:doomed"}));
  stacks.erase(crashed.pid);
  ASSERT_EQ(stacks.size(), 1U);
  EXPECT_EQ(stacks.begin()->second, (Args{"worker", "park"}));
  const std::string text = shmtrace_ok({"inspect", std::to_string(crashed.pid)}).out;
  EXPECT_TRUE(contains(text, "outermost first:\n  main  (open for"));
  EXPECT_TRUE(contains(text, "} flood"));
}

TEST_F(ToolsTest, InspectShowsBothEndsOfAnOverflowedStack) {
  const Result crashed = run_program("linked", {"overflow"}, {.env = {"SHMTRACE_ENABLE=function:*"}});
  ASSERT_EQ(crashed.signal, SIGSEGV) << crashed;
  const Args stack = stacks_of(crashed.pid)[crashed.pid];
  ASSERT_GT(stack.size(), 1000U);
  EXPECT_EQ(stack[0], "main");
  EXPECT_EQ(std::count(stack.begin(), stack.end(), "bottomless"), std::ssize(stack) - 1);
  const std::string text = shmtrace_ok({"inspect", std::to_string(crashed.pid)}).out;
  EXPECT_TRUE(contains(text, " more; --json has them all"));
  EXPECT_LT(split_lines(text).size(), 200U);
}

}  // namespace
}  // namespace shmtrace::test
