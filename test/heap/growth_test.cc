// report --malloc with --growth, --skip and --diff, and the flame graphs of live, peak and leaked bytes.
#include <map>
#include <random>

#include "test/heap/refusal.h"
#include "test/trace/trace_maker.h"

namespace shmtrace::test {
namespace {

using Sums = std::map<std::string, int64_t>;

/// Times are in milliseconds.
struct HeapMaker : TraceMaker {
  explicit HeapMaker(const std::string& directory, int32_t pid = 10)
      : TraceMaker({.directory = directory}, 100'000'000'000, 1'000'000, {pid, pid, 1}) {
    add(0, "shmtrace:process_start", {{"name", "app"}, {"cmdline", "./app"}});
  }
  void take(uint64_t time, uint64_t ptr, uint64_t size, const Args& frames) {
    allocate(time, "malloc", ptr, size, frames);
  }
  void give(uint64_t time, uint64_t ptr, const std::string& marker = "malloc:free") {
    add(time, marker, {{"ptr", FieldType::kPointer, ptr}});
  }
  void sample(uint64_t time, uint64_t ptr, uint64_t size, const Args& frames) {
    add(time, "malloc:sample",
        {{"ptr", FieldType::kPointer, ptr},
         {"size", FieldType::kU64, size},
         {"interval", FieldType::kU32, 1000},
         stack(frames)});
  }
};

class HeapTest : public TracingTest {
 protected:
  std::string dir() const { return scratch("trace"); }
  Result report(const Args& options) const {
    return shmtrace_ok(concat({"report", "--malloc", dir()}, options));
  }

  /// A JSON key by site, without zeroes.
  Sums reported(const std::string& key, const Args& options = {}) const {
    Sums sums;
    for (const Value& row : shmtrace_json(concat({"report", "--malloc", dir()}, options))) {
      if (row[key].integer() != 0) sums[row["name"].string()] += row[key].integer();
    }
    return sums;
  }

  /// The weights of the folded stacks, by their innermost frames.
  Sums exported(const std::string& bytes, const Args& options = {}) const {
    Sums sums;
    const Args command = {"export", "--malloc", "--bytes", bytes, "--format", "folded", "-o", "-", dir()};
    for (const std::string& line : split_lines(shmtrace_ok(concat(command, options)).out)) {
      const size_t name = line.rfind(';') + 1;
      const size_t space = line.rfind(' ');
      sums[line.substr(name, space - name)] += std::stoll(line.substr(space));
    }
    return sums;
  }

  /// For 100 ms, a cache of ten entries turns over, and a little leaks. Both call a wrapper.
  void write_server() const {
    HeapMaker maker(dir());
    for (uint64_t ms = 0; ms <= 100; ++ms) {
      maker.give(ms, 0x1000 + ms % 10);
      maker.take(ms, 0x1000 + ms % 10, 1024, {"xmalloc(unsigned long)", "cache_put", "main"});
      maker.take(ms, 0x2000 + ms, 16, {"xmalloc(unsigned long)", "xstrdup", "log_request", "main"});
    }
  }
};

TEST_F(HeapTest, ASteadyCacheIsTheLargestLeakButDoesNotGrow) {
  write_server();
  EXPECT_EQ(reported("leaked_bytes", {"--skip", "x*"}), (Sums{{"cache_put", 10240}, {"log_request", 1616}}));
  const Result growth = report({"--growth", "--skip", "x*"});
  EXPECT_EQ("\n" + growth.out + growth.err, R"(
process 10: ./app
heap +800 B over the last 50 ms, from 10.8 KiB to 11.6 KiB

GROWTH  BLOCKS  HALFWAY  AT THE END  SITE
+800 B     +50    816 B    1.58 KiB  log_request
+800 B     +50                         from main
   0 B       0   10 KiB      10 KiB  cache_put
)");
  const Value first = shmtrace_json({"report", "--malloc", "--growth", dir()}).at(0);
  EXPECT_EQ(first["growth_ns"].integer(), 50'000'000);
  ASSERT_EQ(first["growth_stacks"].size(), 1U);
  EXPECT_EQ(first["growth_stacks"].at(0)["growth_bytes"].integer(), 800);
}

TEST_F(HeapTest, GrowthIsOverTheSecondHalfOfTheWindowAndSaysIfOlderBlocksWereStillBeingFreed) {
  write_server();
  const Args window = {"--growth", "--skip", "x*", "--from", "20ms", "--to", "32ms"};
  EXPECT_EQ(reported("growth_bytes", window), (Sums{{"cache_put", 3 * 1024}, {"log_request", 6 * 16}}));
  EXPECT_TRUE(contains(report(window).out, "it also freed 3 blocks from outside the selection"));
  EXPECT_EQ(report(window).err, "");
}

TEST_F(HeapTest, SkipPassesOverOnlyTheWrappersThatItNames) {
  write_server();
  EXPECT_EQ(reported("calls"), (Sums{{"xmalloc(unsigned long)", 202}}));
  EXPECT_EQ(reported("calls", {"--skip", "xmalloc"}), (Sums{{"cache_put", 101}, {"xstrdup", 101}}));
  EXPECT_EQ(reported("calls", {"--skip", "xmalloc", "--skip", "xstrdup"}),
            (Sums{{"cache_put", 101}, {"log_request", 101}}));
  EXPECT_EQ(reported("calls", {"--skip", "*"}), reported("calls"));
  EXPECT_TRUE(
      contains(report({"--skip", "xmaloc"}).err, "'xmaloc' matches no site; did you mean 'xmalloc'?"));
}

TEST_F(HeapTest, OptionsOfTheHeapAreRefusedElsewhere) {
  write_server();
  expect_refusal(shmtrace({"report", "--growth", dir()}), "--growth is for --malloc");
  expect_refusal(shmtrace({"report", "--malloc", "--diff", dir()}), "give BEFORE and AFTER");
  expect_refusal(shmtrace({"export", "--bytes", "live", "-o", scratch("a.svg"), dir()}), "is for --malloc");
}

TEST_F(HeapTest, DiffMatchesFunctionsAcrossProcesses) {
  {
    HeapMaker before(scratch("before"), 10);
    before.take(1, 0x10, 100, {"same"});
    before.take(2, 0x20, 200, {"worse"});
    before.take(3, 0x30, 50, {"mended"});
    HeapMaker after(dir(), 20);
    after.take(1, 0x10, 100, {"same"});
    after.take(2, 0x20, 200, {"worse"});
    after.take(2, 0x28, 300, {"worse"});
    after.take(3, 0x30, 70, {"added"});
    after.give(4, 0x30);
  }
  const Args command = {"report", "--malloc", "--diff", scratch("before"), dir()};
  Args rows;
  for (const Value& row : shmtrace_json(command)) {
    rows.push_back(row["name"].string() + " " + row["before"]["leaked_bytes"].text() + " " +
                   row["leaked_bytes"].text() + " " + row["change"]["leaked_bytes"].text() + " " +
                   row["change"]["calls"].text());
  }
  EXPECT_EQ(rows, (Args{"worse 200 500 300 1", "mended 50 0 -50 -1", "added 0 0 0 1", "same 100 100 0 0"}));
  EXPECT_TRUE(contains("\n" + shmtrace_ok(command).out, R"(
BEFORE  AFTER  CHANGE        %  LEAKED
 350 B  600 B  +250 B   +71.4%  (all)
 200 B  500 B  +300 B  +150.0%  worse
  50 B    0 B   -50 B     gone  mended
)"));
  const Value grown = shmtrace_json(concat(command, {"--growth"})).at(0);
  EXPECT_EQ(grown["name"].string() + " " + grown["change"]["growth_bytes"].text(), "mended -50");
}

TEST_F(HeapTest, BlocksThatAreLiveAtAnExecAreNoLeaks) {
  {
    HeapMaker maker(dir());
    maker.take(1, 0x10, 100, {"setup"});
    maker.add(2, "shmtrace:process_exec");
  }
  EXPECT_EQ(exported("live"), (Sums{{"setup", 100}}));
  EXPECT_EQ(exported("leaked"), Sums{});
  const Args graph = {"export", "--malloc", "--bytes", "peak", "--format", "flamegraph", "-o", "-", dir()};
  EXPECT_TRUE(contains(shmtrace_ok(graph).out, ">Bytes at the peak: 100 B<"));
}

TEST_F(HeapTest, ASampleStandsForTheBlocksThatWereNotSampled) {
  {
    HeapMaker maker(dir());
    // The chances are 1 - exp(-0.01), 1 - exp(-1) and nearly 1.
    maker.sample(1, 0x10, 10, {"small"});
    for (uint64_t i = 0; i < 10; ++i) maker.sample(2, 0x100 + i, 1000, {"medium"});
    maker.sample(3, 0x30, 50'000, {"large"});
    maker.give(4, 0x30, "malloc:sample_free");
    maker.give(5, 0x10, "malloc:sample_free");
    maker.give(6, 0x10, "malloc:sample_kept");
  }
  const Sums bytes = {{"small", 1005}, {"medium", 15'820}, {"large", 50'000}};
  EXPECT_EQ(reported("allocated_bytes"), bytes);
  EXPECT_EQ(exported("allocated"), bytes);
  EXPECT_EQ(reported("calls"), (Sums{{"small", 101}, {"medium", 16}, {"large", 1}}));
  EXPECT_EQ(reported("live_samples"), (Sums{{"small", 1}, {"medium", 10}}));
  EXPECT_EQ(exported("leaked"), (Sums{{"small", 1005}, {"medium", 15'820}}));
  EXPECT_TRUE(shmtrace_json({"report", "--malloc", dir()}).at(0)["estimated"].boolean());
  EXPECT_TRUE(contains(report({}).out, "~117 allocations of ~65.3 KiB"));
  EXPECT_TRUE(contains(report({"--growth"}).out, "~ is an estimate, from 12 samples"));
  EXPECT_TRUE(contains(report({"--diff", dir()}).out, "~ is an estimate"));
  const Result graph = shmtrace_ok({"export", "--malloc", "--format", "flamegraph", "-o", "-", dir()});
  EXPECT_TRUE(contains(graph.out, "~65.3 KiB (estimated from samples)"));
  EXPECT_TRUE(contains(graph.err, "estimates"));
}

Sums without_zeroes(Sums sums) {
  std::erase_if(sums, [](const auto& entry) { return entry.second == 0; });
  return sums;
}

// The model copies all its sums at each peak and at the middle, where the product keeps running figures.
TEST_F(HeapTest, RandomHeapsAgreeWithAPlainModel) {
  for (unsigned seed = 1; seed <= 8; ++seed) {
    SCOPED_TRACE(seed);
    run_ok({"rm", "-rf", dir()});
    std::mt19937 random(seed);
    Sums live;
    Sums at_peak;
    Sums at_middle;
    {
      HeapMaker maker(dir());
      std::map<uint64_t, std::pair<std::string, int64_t>> blocks;
      int64_t total = 0;
      int64_t peak = 0;
      for (uint64_t ms = 0; ms <= 400; ++ms) {
        const uint64_t ptr = 1 + random() % 60;
        if (const auto block = blocks.extract(ptr)) {
          maker.give(ms, ptr);
          live[block.mapped().first] -= block.mapped().second;
          total -= block.mapped().second;
        } else {
          const std::string site = "site" + std::to_string(random() % 5);
          const auto size = int64_t(random() % 1000);
          maker.take(ms, ptr, size, {site, random() % 2 == 0 ? "left" : "right"});
          blocks[ptr] = {site, size};
          live[site] += size;
          total += size;
        }
        if (total > peak) at_peak = live;
        peak = std::max(peak, total);
        if (ms == 200) at_middle = live;
      }
    }
    Sums growth = live;
    for (const auto& [site, bytes] : at_middle) growth[site] -= bytes;
    EXPECT_EQ(reported("growth_bytes", {"--growth"}), without_zeroes(growth));
    EXPECT_EQ(exported("peak"), without_zeroes(at_peak));
    EXPECT_EQ(exported("leaked"), without_zeroes(live));
    EXPECT_EQ(exported("live", {"--to", "200ms"}), without_zeroes(at_middle));
  }
}

}  // namespace
}  // namespace shmtrace::test
