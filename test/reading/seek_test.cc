// --from with a seek index.
#include <unistd.h>

#include <cstring>
#include <random>
#include <utility>

#include "shm/text.h"
#include "test/reading/reading_fixture.h"
#include "trace/seek/seek_index.h"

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

  static size_t records_after_skipping(const Args& traces, uint64_t time) {
    trace::TraceReader reader(traces);
    reader.skip_by(trace::find_shortcut(traces, reader, time, [](double) {}));
    size_t count = 0;
    while (reader.next() != nullptr) ++count;
    return count;
  }
  /// 200,000 jobs, which make a trace of more than 4 MiB.
  std::string record_jobs(const Args& options = {}) {
    write_file(scratch("jobs"), "200000\n");
    return record_ok(concat({"--on-full", "wait"}, options), {program("worker")},
                     {.stdin_file = scratch("jobs")})
        .directory;
  }
  /// The command that prints one of the last of those jobs.
  static Args late_window(const std::string& trace) {
    const std::vector<Value> job =
        shmtrace_json({"print", "-e", "work:job", "--filter", "n == 190000", trace});
    return {"print",  "--json",
            "-e",     "work:*",
            "--from", job.at(0)["time"].text(),
            "--to",   job.at(1)["time"].text(),
            trace};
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
    reader.skip_by(trace::find_shortcut({trace}, reader, kStart + 1100 * kMs, [](double) {}));
    size_t early_ticks = 0;
    while (const trace::Record* record = reader.next()) {
      const auto* event = std::get_if<trace::Event>(record);
      early_ticks +=
          event != nullptr && event->type->name == "a:tick" && event->time < kStart + 1050 * kMs ? 1 : 0;
    }
    EXPECT_EQ(early_ticks, 0U);
  }
}

// Its checksum is mended, so each wrong number gets as far as the reader.
TEST_F(SeekTest, AnIndexWithWrongPlacesNeverCrashesOrHangsAReader) {
  for (unsigned seed = 0; seed < 2; ++seed) {
    const std::string trace = scratch(std::to_string(seed));
    make_random_trace(trace, seed);
    build_index(trace);
    const std::string sound = read_file(index_of(trace));
    const size_t after_skipping = records_after_skipping({trace}, kStart + 900 * kMs);
    std::mt19937_64 random(seed);
    int changed = 0;
    for (int round = 0; round < 150; ++round) {
      std::vector<uint64_t> words(sound.size() / sizeof(uint64_t));
      memcpy(words.data(), sound.data(), sound.size());
      for (size_t at = 2; at < words.size(); ++at) {
        const bool is_like_a_count = words[at] < 100;
        if (random() % (is_like_a_count ? 20'000 : 100) == 0) words[at] += (random() >> (random() % 64)) - 64;
      }
      words.back() = shm::kHashSeed;
      for (size_t at = 0; at + 1 < words.size(); ++at) words.back() = shm::hash_word(words[at], words.back());
      write_file(index_of(trace), {reinterpret_cast<const char*>(words.data()), sound.size()});
      changed += records_after_skipping({trace}, kStart + 900 * kMs) != after_skipping ? 1 : 0;
    }
    EXPECT_GT(changed, 0);
  }
}

TEST_F(SeekTest, SeveralTracesEachUseTheirOwnIndex) {
  const Args traces = {scratch("plain"), scratch("rotated")};
  make_random_trace(traces[0], 10);
  make_random_trace(traces[1], 11);
  const size_t all = records_after_skipping(traces, kStart + 900 * kMs);
  const auto answers = [&] {
    Args texts;
    for (const Args& command : {Args{"print"}, Args{"report", "--json", "--all"}}) {
      const Args window = concat(command, {"--from", "900ms", "--to", "950ms"});
      texts.push_back(answer(concat(window, traces)));
      texts.push_back(answer(concat(window, {traces[1], traces[0], traces[1]})));
    }
    return texts;
  };
  const Args scanned = answers();
  size_t read_before = all;
  for (const std::string& trace : traces) {
    build_index(trace);
    EXPECT_EQ(answers(), scanned);
    const size_t read = records_after_skipping(traces, kStart + 900 * kMs);
    EXPECT_LT(read, std::exchange(read_before, read) - all / 10);
  }
}

TEST_F(SeekTest, TracesOfTheReleaseSeekToo) {
  for (const std::string name : {"chunks", "functions", "lossy", "markers", "resources", "snapshot"}) {
    SCOPED_TRACE(name);
    run_ok({"tar", "-xf", runfile("test/compat/released/inputs.tar.xz"), "-C", scratch(), "--occurrence",
            "./" + name});
    const std::string trace = scratch(name);
    std::vector<uint64_t> times;
    trace::TraceReader reader({trace});
    while (const trace::Record* record = reader.next()) times.push_back(trace::time_of(*record));
    const uint64_t from = times.at(times.size() * 9 / 10);
    const Args print = {"print", "--from", std::to_string(from), trace};
    const Args report = {"report", "--json", "--all", "--from", std::to_string(from), trace};
    const std::string scanned = answer(print) + answer(report);
    build_index(trace);
    EXPECT_EQ(answer(print) + answer(report), scanned);
    EXPECT_LT(records_after_skipping({trace}, from), times.size());
  }
}

TEST_F(SeekTest, TheCollectorLeavesAnIndexThatReadersUse) {
  for (const Args& options : {Args{}, Args{"--rotate-size", "2M"}}) {
    const std::string trace = record_jobs(options);
    const std::string index = read_file(index_of(trace));
    const Args window = late_window(trace);
    const std::string found = answer(window);
    EXPECT_LT(records_after_skipping({trace}, UINT64_MAX), 2 * 200'000U);
    EXPECT_EQ(read_file(index_of(trace)), index);
    ASSERT_EQ(unlink(index_of(trace).c_str()), 0);
    EXPECT_EQ(answer(window), found);
    EXPECT_TRUE(contains(found, R"(step","fields":{"n":190000})"));
  }
}

TEST_F(SeekTest, AReaderBuildsTheIndexOfALargeTraceAndReplacesOneThatIsDamagedOrStale) {
  const std::string trace = record_jobs();
  ASSERT_EQ(unlink(index_of(trace).c_str()), 0);
  const Args window = late_window(trace);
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

  // Another user's trace is scanned, and left as it is.
  ASSERT_EQ(unlink(index_of(trace).c_str()), 0);
  if (chown(trace.c_str(), kNobody, kNobody) != 0) run_ok({"chmod", "u-w", trace});
  EXPECT_EQ(answer(window), first);
  EXPECT_FALSE(exists(index_of(trace)));
  run_ok({"chmod", "u+w", trace});
}

}  // namespace
}  // namespace shmtrace::test
