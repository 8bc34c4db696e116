// --from with a seek index.
#include <random>

#include "test/reading/reading_fixture.h"
#include "trace/query/seek_index.h"

namespace shmtrace::test {
namespace {

class SeekTest : public ReadingTest {
 protected:
  static std::string index_of(const std::string& trace) { return trace + "/shmtrace/seek-index"; }
  static std::string answer(const Args& command) {
    const Result result = shmtrace(command);
    return result.out + result.err + std::to_string(result.status);
  }
  static void build_index(const std::string& trace) {
    trace::TraceReader reader({trace});
    trace::SeekIndex::build(reader, 16, [](double) {}).save(trace, reader.fingerprint().value());
  }

  /// Two processes with all that outlasts its event: spans, calls, counters, states, locks, names and gaps.
  static void make_random_trace(const std::string& directory, unsigned seed) {
    std::mt19937 random(seed);
    MsTraceMaker maker(
        trace::TraceOptions{.directory = directory, .rotation = {.size = seed % 2 == 0 ? 0U : 6000U}});
    maker.start(0, "one").add(0, "a:early").as({20, 20, 1}).start(0, "two");
    for (uint64_t ms = 1; ms < 1200; ++ms) {
      const int32_t pid = ms < 500 && random() % 3 == 0 ? 20 : 10;
      const Origin origin{pid, pid + int32_t(random() % 3), 1};
      const std::string name = std::array{"a:req", "a:db"}[random() % 2];
      const Field n{"n", int64_t(random() % 4)};
      const Field lock{"lock", FieldType::kPointer, 64 * (1 + random() % 2)};
      const std::vector<std::function<void()>> steps = {
          [&] { maker.begin(ms, name, {n}); },
          [&] {
            maker.end(ms, name, {{"status", int64_t(ms % 2)}});
          },
          [&] { maker.end(ms, name); },
          [&] { maker.enter(ms, "f"); },
          [&] { maker.leave(ms, "f"); },
          [&] {
            maker.add(ms, "a:tick", {n, {"text", name}});
          },
          [&] { maker.counter(ms, "a:level", {n}); },
          [&] {
            maker.add(ms, "lock:acquire", {lock, maker.stack({name})});
          },
          [&] { maker.add(ms, "lock:release", {lock}); },
          [&] {
            maker.begin(ms, "lock:wait", {lock, maker.stack({"f"})}).end(ms + 1, "lock:wait"), ++ms;
          },
          [&] {
            maker.as({pid, origin.tid, 0})
                .add(ms, std::array{"sched:run", "sched:sleep", "sched:preempt"}[ms % 3]);
          },
          [&] { ms % 5 == 0 ? maker.gap(ms, ms + 9) : maker.name_thread(ms, name); },
      };
      maker.as(origin);
      steps[random() % steps.size()]();
      if (ms == 501 || ms == 502) maker.as({20, 20, 1}).add(ms, "shmtrace:process_end");
      if (ms % 50 == 0) maker.commit();
    }
  }
};

TEST_F(SeekTest, AnswersAreTheSameWithAndWithoutTheIndex) {
  const std::vector<Args> commands = {{"print"},
                                      {"report", "--json", "--all"},
                                      {"report", "--sched"},
                                      {"report", "--locks", "--json"},
                                      {"report", "--slowest", "3"},
                                      {"export", "--format", "chrome", "-o", "-"}};
  const std::vector<Args> selections = {{},
                                        {},
                                        {"--tid", "11"},
                                        {"--pid", "20"},
                                        {"-e", "a:early", "-e", "a:l*"},
                                        {"-e", "a:erly"},
                                        {"--filter", "status == 1"},
                                        {"--filter", "$thread == \"a:db\""},
                                        {"--min-duration", "30ms"},
                                        {"--within", "a:req", "--filter", "n > 1"},
                                        {"--depth", "2"}};
  for (unsigned seed = 0; seed < 6; ++seed) {
    const std::string trace = scratch("trace" + std::to_string(seed));
    make_random_trace(trace, seed);
    std::mt19937 random(seed);
    std::vector<std::pair<Args, std::string>> answers;
    for (size_t i = 0; i < 4 * commands.size(); ++i) {
      const uint64_t from = 100 + random() % 1000;
      Args command = concat(commands[i % commands.size()], selections[random() % selections.size()]);
      command = concat(command, {"--from", std::to_string(from) + "ms", "--to",
                                 std::to_string(from + random() % 200) + "ms", trace});
      answers.emplace_back(command, answer(command));
    }
    ASSERT_FALSE(exists(index_of(trace)));
    build_index(trace);
    for (const auto& [command, scanned] : answers)
      EXPECT_EQ(answer(command), scanned) << ::testing::PrintToString(command);

    trace::TraceReader reader({trace});
    reader.skip_by(trace::find_shortcut(trace, reader, kStart + 1100 * kMs, [](double) {}));
    size_t early_ticks = 0;
    while (const trace::Record* record = reader.next()) {
      const auto* event = std::get_if<trace::Event>(record);
      early_ticks +=
          event != nullptr && event->type->name == "a:tick" && event->time < kStart + 1050 * kMs ? 1 : 0;
    }
    EXPECT_EQ(early_ticks, 0U);
  }
}

TEST_F(SeekTest, AReaderBuildsTheIndexOfALargeTraceAndReplacesOneThatIsDamagedOrStale) {
  write_file(scratch("jobs"), "200000\n");
  const std::string trace =
      record_ok({"--on-full", "wait"}, {program("worker")}, {.stdin_file = scratch("jobs")}).directory;
  const std::vector<Value> all = shmtrace_json({"print", "-e", "work:job", "--filter", "n == 190000", trace});
  const Args window = {
      "print", "--json", "-e", "work:*", "--from", all.at(0)["time"].text(), "--to", all.at(1)["time"].text(),
      trace};
  const std::string first = answer(window);
  EXPECT_TRUE(contains(first, R"(step","fields":{"n":190000})"));
  const std::string index = read_file(index_of(trace));
  EXPECT_EQ(answer(window), first);

  std::string damaged = index;
  damaged[damaged.size() - 20] ^= 1;
  write_file(index_of(trace), damaged);
  EXPECT_EQ(answer(window), first);
  EXPECT_EQ(read_file(index_of(trace)), index);

  run_ok({"touch", "-d", "1 hour ago", trace + "/merged-00"});
  EXPECT_EQ(answer(window), first);
  EXPECT_NE(read_file(index_of(trace)), index);
}

}  // namespace
}  // namespace shmtrace::test
