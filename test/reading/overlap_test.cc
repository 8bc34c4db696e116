// Traces that are read together and hold the same events.
#include <algorithm>
#include <random>
#include <utility>

#include "test/reading/reading_fixture.h"
#include "trace/ctf/event_ranges.h"
#include "trace/ctf/trace_reader.h"

namespace shmtrace::test {
namespace {

class OverlapTest : public ReadingTest {
 protected:
  /// A trace with an event at each of the times.
  std::string trace_at(const std::vector<uint64_t>& times, Origin origin = kMain, int64_t start_time = 1,
                       const std::string& host = "") {
    std::string directory = scratch("t" + std::to_string(++count_));
    MsTraceMaker maker({.directory = directory, .host = host});
    maker.as(origin).add(0, "shmtrace:process_start", {{"start_time", start_time}});
    for (const uint64_t ms : times) maker.add(ms, "e:e");
    return directory;
  }
  static std::string said_of(const Args& traces) { return shmtrace_ok(concat({"report"}, traces)).err; }

 private:
  int count_ = 0;
};

TEST_F(OverlapTest, AnEventInSeveralSnapshotsCountsOnceAndASpanMayReachFromOneToAnother) {
  shmtrace_ok({"create", "default", "--on-full", "overwrite", "--subbuf-size", "4K", "--num-subbuf", "16"});
  shmtrace_ok({"enable", "stage:*"});
  shmtrace_ok({"start"});
  Process app({program("stages")});
  Args snapshots;
  const auto take_snapshot = [&] {
    snapshots.push_back(scratch("s" + std::to_string(snapshots.size())));
    shmtrace_ok({"snapshot", "-o", snapshots.back()});
  };
  for (int stage = 0; stage < 5; ++stage) {
    app.write_line("1000");
    app.expect_line("done");
    take_snapshot();
  }
  app.finish();
  take_snapshot();
  const auto lost_in = [](const Args& traces) {
    return shmtrace_json(concat({"report"}, traces)).at(0)["lost"].integer();
  };
  ASSERT_GT(lost_in({snapshots.back()}), 2000);
  EXPECT_TRUE(contains(read_file(snapshots[0] + "/shmtrace/event-ranges"), " 0 20 "))
      << "the handler's own writer";

  for (const Args& traces : {snapshots, Args(snapshots.rbegin(), snapshots.rend())}) {
    const Result report = shmtrace_ok(concat({"report", "--json", "--all", "--sort", "name"}, traces));
    EXPECT_EQ(report.err, "");
    std::string counts;
    for (const Value& row : parse_json_lines(report.out)) {
      if (!row["name"].string().starts_with("stage:")) continue;
      counts += row.has("calls") ? row["calls"].text() + "/" + row["guessed"].text() + " "
                                 : row["count"].text() + " ";
    }
    EXPECT_EQ(counts, "5000/0 1/0 100 100 ");
    int64_t steps = 0;
    for (const Value& row : shmtrace_json(concat({"print", "-e", "stage:step"}, traces))) {
      if (row["kind"].string() != "begin") continue;
      ASSERT_EQ(row["fields"]["step"].integer(), steps++);
    }
    EXPECT_EQ(shmtrace_json(concat({"print", "-e", "shmtrace:process_*"}, traces)).size(), 2U);
  }
  // What the earlier of two has lost is lost once, and what only the later has lost is not lost.
  ASSERT_GT(lost_in({snapshots[3]}), 0);
  EXPECT_EQ(lost_in({snapshots[3], snapshots[4]}), lost_in({snapshots[3]}));
}

TEST_F(OverlapTest, SnapshotsWhoseClocksDifferGiveEachEventOnceAndInOrder) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    Args traces;
    uint64_t end = 20;
    const uint64_t first_kept = random() % 10;
    for (uint64_t first = first_kept; traces.size() < 3; first = end - 1 - random() % 8) {
      end += 1 + random() % 20;
      traces.push_back(scratch(std::to_string(seed) + "-" + std::to_string(traces.size())));
      const uint64_t start = kStart + random() % 200;
      TraceMaker maker({.directory = traces.back()}, start, 20, kMain);
      for (uint64_t n = first; n < end; ++n) maker.add(n, "e:e", {{"n", int64_t(n)}});
      maker.gap(0, first, first, "overwritten");
      trace::write_event_ranges(
          traces.back(), {{kMain, 1, 0, 0, first, start, start + 20 * first, "overwritten"},
                          {kMain, 1, 0, first, end - first, start + 20 * first, start + 20 * (end - 1)}});
    }
    std::ranges::shuffle(traces, random);
    trace::TraceReader reader(traces);
    uint64_t next = first_kept;
    uint64_t lost = 0;
    uint64_t time = 0;
    while (const trace::Record* record = reader.next()) {
      ASSERT_LE(std::exchange(time, trace::time_of(*record)), trace::time_of(*record)) << seed;
      if (const auto* event = std::get_if<trace::Event>(record)) {
        ASSERT_EQ(event->values[0].bits, next++) << seed;
      } else {
        lost += std::get<trace::Gap>(*record).count;
      }
    }
    EXPECT_EQ(std::pair(lost, next), std::pair(first_kept, end)) << seed;
  }
}

TEST_F(OverlapTest, EveryReadingCommandWarnsOfSnapshotsWithCommonEventsButNoRanges) {
  write_file(scratch("jobs"), "3\n");
  run_ok({program("worker")}, {.env = {"SHMTRACE_ENABLE=*"}, .stdin_file = scratch("jobs")});
  shmtrace_ok({"snapshot", "-o", scratch("a")});
  shmtrace_ok({"snapshot", "-o", scratch("b")});
  EXPECT_EQ(said_of({scratch("a"), scratch("b")}), "");
  run_ok({"rm", scratch("a/shmtrace/event-ranges")});  // As in a snapshot of release 0.1.
  for (const Args& command : {Args{"print"}, Args{"report"}, Args{"export", "--format", "csv", "-o", "-"}}) {
    EXPECT_TRUE(contains(shmtrace_ok(concat(command, {scratch("a"), scratch("b")})).err,
                         "'" + scratch("a") + "' and '" + scratch("b") + "' hold process "));
    EXPECT_FALSE(contains(shmtrace_ok(concat(command, {scratch("a"), scratch("a")})).err, "twice"));
  }
}

TEST_F(OverlapTest, AnyCommonTimeOfOneImageIsAnOverlap) {
  const std::string first = trace_at({10, 20, 30});
  for (const std::vector<uint64_t>& times : {std::vector<uint64_t>{25, 40}, {15}, {30, 40}, {5, 50}})
    EXPECT_TRUE(contains(said_of({first, trace_at(times)}), "hold process 10 over the same time, so"));
  EXPECT_TRUE(contains(said_of({first, trace_at({25, 45}), trace_at({40, 50})}), "(3 traces overlap)"));
}

TEST_F(OverlapTest, OtherTimesImagesAndHostsAreNoOverlap) {
  EXPECT_EQ(
      said_of({trace_at({10, 30}), trace_at({31, 40}), trace_at({20}, {11, 11, 1}),
               trace_at({20}, {10, 10, 2}), trace_at({20}, kMain, 2), trace_at({20}, kMain, 1, "elsewhere")}),
      "");
}

TEST_F(OverlapTest, ACopyOfARotatedTraceIsNamed) {
  MsTraceMaker({.directory = dir(), .rotation = {.size = 1}}).add(1, "e:e").commit().add(2, "e:e");
  run_ok({"cp", "-r", dir(), scratch("copy")});
  EXPECT_TRUE(contains(said_of({dir(), scratch("copy")}), "are copies of one chunk"));
  EXPECT_EQ(said_of({dir(), dir() + "/chunk-000001"}), "");
}

}  // namespace
}  // namespace shmtrace::test
