// --within, --hide and --depth; report --tree and --callers; and selections in the resource reports.
#include <map>
#include <random>

#include "test/reading/reading_fixture.h"

namespace shmtrace::test {
namespace {

/// Random nested spans and events on two threads. It remembers what was open around each record.
class Forest {
 public:
  struct Span {
    std::string name;
    int64_t id;
    int64_t status;
    uint64_t begin;
    uint64_t end = 0;
    std::vector<size_t> around{};  ///< Outermost first.
  };
  struct Line {
    std::string brief;
    std::string name;
    uint64_t time;
    std::vector<size_t> open;  ///< With its own span, if it is a beginning or an end.
    bool is_edge;
  };

  Forest(const std::string& directory, unsigned seed) {
    std::mt19937 random(seed);
    MsTraceMaker maker(directory);
    std::array<std::vector<size_t>, 2> stacks;
    for (uint64_t ms = 0; ms < 300 || !stacks[0].empty() || !stacks[1].empty(); ++ms) {
      const int32_t thread = int32_t(random() % 2);
      std::vector<size_t>& open = stacks[thread];
      maker.as({10, 10 + thread, 1});
      const auto add_line = [&](const char* sign, const std::string& name) {
        lines.push_back({std::to_string(ms) + sign + name, name, ms, open, *sign != ' '});
      };
      const size_t choice = random() % 5;
      if (choice < 2 && open.size() < 5 && ms < 300) {
        spans.push_back({std::array{"a:req", "a:db", "a:io"}[random() % 3], int64_t(random() % 3),
                         int64_t(random() % 2), ms, 0, open});
        open.push_back(spans.size() - 1);
        maker.begin(ms, spans.back().name, {{"id", spans.back().id}});
        add_line("{", spans.back().name);
      } else if (choice < 4 && !open.empty()) {
        Span& span = spans[open.back()];
        maker.end(span.end = ms, span.name, {{"status", span.status}});
        add_line("}", span.name);
        open.pop_back();
      } else {
        maker.add(ms, "a:tick");
        add_line(" ", "a:tick");
      }
    }
  }

  Args briefs(const std::function<bool(const Line&)>& keep) const {
    Args kept;
    for (const Line& line : lines) {
      if (keep(line)) kept.push_back(line.brief);
    }
    return kept;
  }
  bool is_in(const Line& line, const std::function<bool(const Span&)>& is_chosen) const {
    return std::ranges::any_of(
        line.open, [&](size_t span) { return spans[span].name == "a:req" && is_chosen(spans[span]); });
  }

  std::vector<Span> spans;
  std::vector<Line> lines;
};

class WithinTest : public ReadingTest, public ::testing::WithParamInterface<unsigned> {
 protected:
  using Line = Forest::Line;
  using Span = Forest::Span;

  Forest forest_{dir(), GetParam()};
};

TEST_P(WithinTest, KeepsExactlyWhatHappenedInTheChosenSpans) {
  const auto inside = [&](const std::function<bool(const Span&)>& is_chosen) {
    const Args lines = forest_.briefs([&](const Line& line) { return forest_.is_in(line, is_chosen); });
    EXPECT_FALSE(lines.empty());
    return lines;
  };
  EXPECT_EQ(printed({"--within", "a:req"}), inside([](const Span&) { return true; }));
  EXPECT_EQ(printed({"--within", "a:req", "--filter", "id == 1"}),
            inside([](const Span& span) { return span.id == 1; }));
  EXPECT_EQ(printed({"--within", "a:req", "--filter", "status == 1", "--min-duration", "6ms"}),
            inside([](const Span& span) { return span.status == 1 && span.end - span.begin >= 6; }));
  EXPECT_EQ(printed({"--within", "a:req", "--filter", "id != 1", "-e", "a:tick", "-e", "a:db", "--from",
                     "100ms", "--to", "200ms"}),
            forest_.briefs([&](const Line& line) {
              return forest_.is_in(line, [](const Span& span) { return span.id != 1; }) &&
                     (line.name == "a:tick" || line.name == "a:db") && line.time >= 100 && line.time <= 200;
            }));
}

TEST_P(WithinTest, HiddenSpansDoNotCountForDepth) {
  EXPECT_EQ(printed({"--hide", "a:db", "--depth", "2"}), forest_.briefs([&](const Line& line) {
    const auto level =
        std::ranges::count_if(line.open, [&](size_t span) { return forest_.spans[span].name != "a:db"; });
    return line.name != "a:db" && (!line.is_edge || level <= 2);
  }));
}

TEST_P(WithinTest, TheTreeAndTheCallersSumEachPath) {
  using Sums = std::map<std::string, std::pair<uint64_t, uint64_t>>;  // Calls and nanoseconds.
  Sums paths;
  Sums callers;
  for (const Span& span : forest_.spans) {
    std::string path;
    for (const size_t outer : span.around) path += forest_.spans[outer].name + "/";
    const uint64_t ns = (span.end - span.begin) * kMs;
    ++paths[path + span.name + "/"].first;
    paths[path + span.name + "/"].second += ns;
    if (span.name != "a:db") continue;
    auto& caller = callers[span.around.empty() ? "(no caller)" : forest_.spans[span.around.back()].name];
    ++caller.first;
    caller.second += path.find("a:db") == std::string::npos ? ns : 0;
  }
  Sums tree;
  std::map<int64_t, std::string> path_of = {{0, ""}};
  for (const Value& row : shmtrace_json({"report", "--tree", dir()})) {
    const std::string& path = path_of[row["id"].integer()] =
        path_of.at(row["parent_id"].integer()) + row["name"].string() + "/";
    tree[path] = {row["calls"].integer(), row["total_ns"].integer()};
  }
  EXPECT_EQ(tree, paths);
  Sums found;
  for (const Value& row : shmtrace_json({"report", "--callers", "a:db", dir()}))
    found[row["name"].string()] = {row["calls"].integer(), row["total_ns"].integer()};
  EXPECT_EQ(found, callers);
}

TEST_P(WithinTest, TheSlowestAreTheLongestThatPassWithTheirChildren) {
  std::vector<size_t> order;
  for (size_t i = 0; i < forest_.spans.size(); ++i) {
    if (forest_.spans[i].name == "a:req" && forest_.spans[i].status == 1) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](size_t i) { return forest_.spans[i].end - forest_.spans[i].begin; });
  const std::vector<Value> rows =
      shmtrace_json({"report", "--slowest", "4", "-e", "a:req", "--filter", "status == 1", dir()});
  ASSERT_EQ(rows.size(), std::min<size_t>(4, order.size()));
  for (size_t place = 0; place < rows.size(); ++place) {
    const Span& span = forest_.spans[order[place]];
    EXPECT_EQ(rows[place]["time"].unsigned_integer(), kStart + span.begin * kMs);
    EXPECT_EQ(rows[place]["duration_ns"].unsigned_integer(), (span.end - span.begin) * kMs);
    EXPECT_EQ(rows[place]["fields"].text(), "{id: " + std::to_string(span.id) + ", status: 1}");
    std::map<std::string, uint64_t> children;
    for (const Span& child : forest_.spans) {
      if (!child.around.empty() && child.around.back() == order[place])
        children[child.name] += (child.end - child.begin) * kMs;
    }
    std::map<std::string, uint64_t> found;
    for (const Value& child : rows[place]["children"].items())
      found[child["name"].string()] = child["total_ns"].integer();
    EXPECT_EQ(found, children);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, WithinTest, ::testing::Range(0U, 8U));

TEST_F(ReadingTest, TheTreeIsIndentedWithTheLongestFirst) {
  MsTraceMaker(dir())
      .enter(0, "main")
      .enter(1, "load")
      .leave(2, "load")
      .begin(2, "a:serve")
      .enter(3, "load")
      .leave(7, "load")
      .end(9, "a:serve")
      .leave(10, "main");
  EXPECT_EQ("\n" + shmtrace_ok({"report", "--tree", "--top", "3", dir()}).out, R"(
TOTAL  SELF  CALLS  NAME
10 ms  2 ms      1  main
 7 ms  3 ms      1    a:serve
 4 ms  4 ms      1      load
                    (1 more)
)");
  EXPECT_EQ(shmtrace_ok({"report", "--callers", "load", dir()}).out,
            "TOTAL  CALLS  CALLERS OF load\n 4 ms      1  a:serve\n 1 ms      1  main\n");
  for (const char* option : {"--callers", "--within", "--hide"})
    EXPECT_TRUE(
        contains(shmtrace_ok({"report", option, "laod", dir()}).err, "matches 'laod'; did you mean 'load'?"));
  EXPECT_EQ(shmtrace({"print", "--follow", "--within", "load", "--min-duration", "1ms", dir()}).status, 2);
}

TEST_F(ReadingTest, ResourceReportsWithinASpanSeeTheReleasesAndHoldersOutsideIt) {
  const Field lock{"lock", FieldType::kPointer, 0x40};
  {
    MsTraceMaker maker(dir());
    maker.as({10, 11, 1})
        .add(0, "lock:acquire", {lock, maker.stack({"compact"})})
        .add(6, "lock:release", {lock});
    maker.add(20, "malloc:free", {{"ptr", FieldType::kPointer, 0x10}});
    maker.as(kMain)
        .begin(1, "a:req", {{"id", 1}})
        .allocate(1, "malloc", 0x10, 100, {"parse"})
        .allocate(1, "malloc", 0x20, 30, {"parse"});
    maker.begin(2, "lock:wait", {lock, maker.stack({"serve"})}).end(6, "lock:wait").end(9, "a:req");
    maker.begin(10, "a:req", {{"id", 2}}).allocate(10, "malloc", 0x30, 5000, {"parse"}).end(11, "a:req");
    maker.as({10, 10, 0}).add(0, "sched:run").add(3, "sched:sleep").add(6, "sched:run");
  }
  const auto row = [&](const std::string& report) {
    return shmtrace_json({"report", report, "--within", "a:req", "--min-duration", "5ms", dir()}).at(0);
  };
  const Value heap = row("--malloc");
  EXPECT_EQ(heap["allocated_bytes"].integer(), 130);
  EXPECT_EQ(heap["leaked_bytes"].integer(), 30);
  EXPECT_FALSE(heap["incomplete"].boolean());
  const Value holder = row("--locks")["holders"].at(0);
  EXPECT_EQ(holder["name"].string() + " " + holder["wait_ns"].text(), "compact 4000000");
  EXPECT_EQ(row("--sched")["asleep_ns"].unsigned_integer(), 3 * kMs);
  EXPECT_EQ(shmtrace_json({"report", "--sched", "--filter", "id == 2", dir()})
                .at(0)["on_cpu_ns"]
                .unsigned_integer(),
            kMs);
  EXPECT_EQ(shmtrace_json({"report", "--locks", "--tid", "10", dir()}).at(0)["holders"].size(), 1U);
}

}  // namespace
}  // namespace shmtrace::test
