// `print --follow` and `top`.
#include <csignal>
#include <optional>

#include "test/reading/reading_fixture.h"
#include "test/reading/terminal.h"

namespace shmtrace::test {
namespace {

class Worker : public Process {
 public:
  Worker() : Process({program("worker")}) { expect_line("ready"); }
  void work(int jobs) {
    write_line(std::to_string(jobs));
    expect_line("done");
  }
};

using FollowTest = ReadingTest;

TEST_F(FollowTest, FollowsNewLanesClassesAndChunksAndEndsWithTheWriter) {
  std::optional<MsTraceMaker> maker(
      trace::TraceOptions{.directory = dir(), .rotation = {.size = 4000, .keep = 2}});
  Process print = start_shmtrace({"print", "--follow", "--json", dir()});
  const auto next = [&] { return brief(parse_json(print.read_line())); };
  maker->add(1, "a:first").commit();
  EXPECT_EQ(next(), "1 a:first");
  maker->gap(2, 3).add(4, "a:fills", {{"s", std::string(5000, 'x')}}).commit();
  EXPECT_EQ(next(), "2 shmtrace:lost");
  EXPECT_EQ(next(), "4 a:fills");
  ASSERT_TRUE(exists(dir() + "/chunk-000002"));
  maker->enter(5, "f").commit();
  EXPECT_EQ(next(), "5{f");
  maker->leave(6, "f").add(7, "a:fills", {{"s", std::string(5000, 'x')}}).commit();
  maker.reset();
  EXPECT_EQ(next(), "6}f");
  EXPECT_EQ(next(), "7 a:fills");
  const Result result = print.wait();
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out + result.err, "");
}

TEST_F(FollowTest, AHalfWrittenPacketIsAwaited) {
  MsTraceMaker(scratch("whole")).add(1, "a:a").commit().add(2, "a:a");
  const std::string lane = read_file(scratch("whole/merged-00"));
  std::optional<MsTraceMaker> maker(dir());
  maker->add(1, "a:a").commit();
  write_file(dir() + "/merged-00", lane.substr(0, lane.size() - 5));
  Process print = start_shmtrace({"print", "-f", dir()});
  EXPECT_TRUE(contains(print.read_line(), "100.001"));
  maker->add(2, "a:a");
  maker.reset();
  EXPECT_TRUE(contains(print.read_line(), "100.002"));
  EXPECT_EQ(print.wait().err, "");
}

TEST_F(FollowTest, ChunksDeletedBeforeTheyWereReadAreReported) {
  std::optional<MsTraceMaker> maker(
      trace::TraceOptions{.directory = dir(), .rotation = {.size = 1, .keep = 1}});
  maker->add(1, "a:a").commit();
  Process print = start_shmtrace({"print", "-f", dir()});
  print.read_line();
  print.suspend();
  for (uint64_t ms = 2; ms <= 5; ++ms) maker->add(ms, "a:a").commit();
  maker.reset();
  print.signal(SIGCONT);
  const Result result = print.wait();
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(contains(result.out, "100.005"));
  EXPECT_TRUE(contains(result.out, "cause=missing_chunk"));
  EXPECT_TRUE(contains(result.err, "was deleted before it was read"));
}

TEST_F(FollowTest, ASlowSpanIsShownWithItsFieldsWhenItEnds) {
  MsTraceMaker maker(dir());
  maker.begin(0, "s:s", {{"n", 1}})
      .begin(1, "s:s", {{"n", 2}})
      .end(2, "s:s")
      .add(3, "e:e")
      .end(20, "s:s")
      .add(99, "e:e")
      .commit();
  const Args lines =
      split_lines(shmtrace_ok({"print", "-f", "--min-duration", "10ms", "--to", "50ms", dir()}).out);
  ASSERT_EQ(lines.size(), 3U);
  EXPECT_TRUE(contains(lines[1], "n=1"));
  EXPECT_TRUE(contains(lines[2], "20.000 ms  } s:s"));
}

TEST_F(FollowTest, WhileTheProgramIsQuietAHangIsShownAndTheWindowEnds) {
  MsTraceMaker maker(dir());
  // At the clock's zero, so that the window is long past.
  trace::EventClass type;
  type.name = "s:hang";
  type.kind = MarkerKind::kBegin;
  maker.writer().begin_run(kMain, 0, 0);
  maker.writer().add(maker.writer().declare(type), 1, {});
  maker.writer().end_run();
  maker.commit();
  EXPECT_TRUE(contains(shmtrace_ok({"print", "-f", "--min-duration", "10ms", "--to", "50ms", dir()}).out,
                       "s:hang {"));
}

TEST_F(FollowTest, EndsWhenNobodyReadsItAnyMore) {
  MsTraceMaker maker(dir());
  maker.add(1, "a:a").commit();
  const Result result =
      run_ok({"sh", "-c", R"("$0" print -f "$1" | head -1)", installed("bin/shmtrace"), dir()});
  EXPECT_TRUE(contains(result.out, "a:a"));
  EXPECT_EQ(result.err, "");
}

TEST_F(FollowTest, ShowsAllThatARealCollectorWrites) {
  Worker worker;
  shmtrace_ok({"create", "s", "-o", dir(), "--rotate-size", "64k", "--on-full", "wait"});
  shmtrace_ok({"enable", "-s", "s", "work:*"});
  shmtrace_ok({"start", "s"});
  Process print = start_shmtrace({"print", "-f", "-e", "work:*", dir()}, {.stdout_file = scratch("out")});
  worker.work(1);
  wait_until([&] { return bool(contains(read_file(scratch("out")), "} work:job")); });
  worker.work(20'000);
  shmtrace_ok({"destroy", "s"});
  EXPECT_EQ(print.wait().status, 0);
  const std::string followed = read_file(scratch("out"));
  EXPECT_EQ(split_lines(followed).size(), 60'003U);
  EXPECT_TRUE(followed == shmtrace_ok({"print", "-e", "work:*", dir()}).out);
}

class TopTest : public ReadingTest {
 protected:
  static constexpr const char* kLeavesScreen = "\x1b[?25h\x1b[?1049l";

  /// Returns once its session is in force.
  static Process start_json(const Args& options = {}) {
    Process top = start_shmtrace(concat({"top", "--json", "--interval", "20ms", "-n", "100000"}, options));
    top.read_line();
    return top;
  }
  static Value await_row(Process& top, const std::function<bool(const Value&)>& is_wanted) {
    Value row;
    wait_until([&] { return is_wanted(row = parse_json(top.read_line())); });
    return row;
  }
  /// Without running a command, which would itself clear up.
  bool has_only_control_and(size_t segments) const {
    return list_directory(shm_dir()).size() == 1 + segments;
  }
};

TEST_F(TopTest, CountsEventsAndTimesSpansWithNoPreparation) {
  Worker worker;
  Process top = start_json();
  worker.work(1);
  const Value job = await_row(top, [](const Value& row) { return row.has("max_ns"); });
  EXPECT_EQ(job["name"].string(), "work:job");
  EXPECT_EQ(job["process"].string(), "worker");
  EXPECT_EQ(job["pid"].integer(), worker.pid());
  EXPECT_GE(job["p50_ns"].integer(), 2'000'000);
  worker.work(5000);
  const Value step = await_row(top, [](const Value& row) {
    return row.has("name") && row["name"].string().ends_with("step") && row["count"].integer() >= 5001;
  });
  EXPECT_EQ(step["count"].integer(), 5001);
  EXPECT_GT(step["rate"].number(), 0);
}

TEST_F(TopTest, GroupsByAField) {
  Worker worker;
  Process top = start_json({"-e", "work:job", "--by", "n", "--percentiles", "99.9", "--histogram"});
  worker.work(3);
  const Value first =
      await_row(top, [](const Value& row) { return row.has("by") && row["by"].text() == "{n: 0}"; });
  EXPECT_GE(first["percentiles"]["99.9"].integer(), 2'000'000);
  EXPECT_EQ(first["histogram"].at(0)["count"].integer(), 1);
  const Value last =
      await_row(top, [](const Value& row) { return row.has("by") && row["by"].text() == "{n: 2}"; });
  EXPECT_EQ(last["count"].integer(), 1);
}

TEST_F(TopTest, ShowsAnotherSessionsFillAndLossesAndTakesNothingFromIt) {
  Worker worker;
  shmtrace_ok({"create", "s", "--on-full", "discard", "--subbuf-size", "4k", "--num-subbuf", "2"});
  shmtrace_ok({"enable", "-s", "s", "work:*"});
  shmtrace_ok({"start", "s"});
  Process top = start_json();
  worker.work(2000);
  const int64_t lost = shmtrace_json({"status", "s"}).at(0)["lost"].integer();
  ASSERT_GT(lost, 0);
  const auto shows_losses = [&](const Value& row) {
    return row.has("lost") && row["lost"].integer() == lost;
  };
  EXPECT_EQ(await_row(top, shows_losses)["ring_fill"].number(), 1);

  Process collector = start_collector(dir(), {"-s", "s"});
  shmtrace_ok({"flush", "s"});
  const uint64_t flushed = now_ns();
  await_row(top,
            [&](const Value& row) { return row["time"].unsigned_integer() > flushed && shows_losses(row); });
  collector.stop(SIGTERM);
  EXPECT_EQ(int64_t(read_trace(dir()).count("work:*")), 6000 - lost);
}

TEST_F(TopTest, NeverMakesAProgramWaitAndOwnsUpToWhatItMissed) {
  Worker worker;
  Process top = start_json();
  top.suspend();
  worker.work(400'000);
  top.signal(SIGCONT);
  const Value row =
      await_row(top, [](const Value& each) { return each.has("missed") && each["missed"].integer() > 0; });
  EXPECT_EQ(row["lost"].integer(), 0);
}

TEST_F(TopTest, WithAPidItWatchesOnlyThatProcessAndEndsWithIt) {
  Worker watched;
  Worker other;
  Process top = start_json({"--pid", watched.pid_text(), "-e", "work:job", "-e", "work:jbo"});
  other.work(1);
  watched.work(3);
  watched.finish();
  const Result result = top.wait();
  const std::vector<Value> rows = parse_json_lines(result.out);
  for (const Value& row : rows) EXPECT_EQ(row["pid"].integer(), watched.pid());
  EXPECT_EQ(rows_with(rows, "kind", "marker").size(), rows_with(rows, "name", "work:job").size());
  EXPECT_EQ(rows_with(rows, "name", "work:job").back()["count"].integer(), 3);
  EXPECT_TRUE(contains(result.err, "has ended"));
  EXPECT_TRUE(contains(result.err, "'work:jbo'"));
  EXPECT_TRUE(has_only_control_and(1));
}

TEST_F(TopTest, OffATerminalItPrintsOnePlainTable) {
  EXPECT_TRUE(contains(shmtrace_ok({"top", "--interval", "10ms"}).err, "no program with markers"));
  const Worker worker;
  const Result result = shmtrace_ok({"top", "--interval", "10ms"});
  const Args lines = split_lines(result.out);
  ASSERT_EQ(lines.size(), 4U) << result;
  EXPECT_TRUE(lines[0].ends_with("PID  EVENTS/S  RING  LOST  MISSED  PROCESS"));
  EXPECT_TRUE(lines[1].ends_with(worker.pid_text() + "         0    0%     0       0  worker"));
  EXPECT_EQ(shmtrace({"top", "--pid", "2147483647"}).status, 1);
}

TEST_F(TopTest, OnATerminalItRedrawsFitsTheWindowAndKeepsTracedTextAsText) {
  Worker worker;
  Terminal terminal;
  Process top = start_shmtrace({"top", "--interval", "20ms"}, terminal.options({"NO_COLOR=1"}));
  EXPECT_TRUE(contains(terminal.until("worker"), "\x1b[?1049h"));
  EXPECT_FALSE(terminal.echoes_lines());
  worker.work(2);
  const std::string shown = terminal.until(R"(work:\x1b[31mstep)");
  EXPECT_FALSE(contains(shown, "\x1b[31m"));
  EXPECT_FALSE(contains(shown, "\x1b[1m"));

  terminal.resize(21, 6);
  terminal.until("\x1b[Hshmtrace top   proce\x1b[K");
  const Args lines = split_lines(terminal.until("\x1b[J"));
  EXPECT_EQ(lines.size(), 6U);
  for (const std::string& line : lines)
    EXPECT_LE(line.find('\x1b') == std::string::npos ? 0 : line.find('\x1b'), 20U);

  // Its group is orphaned, so Ctrl-Z does not really stop it.
  terminal.type("\x1a");
  terminal.until(kLeavesScreen);
  terminal.until("\x1b[?1049h");
  terminal.type("q");
  terminal.until(kLeavesScreen);
  EXPECT_EQ(top.wait().status, 0);
  EXPECT_TRUE(terminal.echoes_lines());
}

TEST_F(TopTest, HoweverItEndsItRestoresTheTerminalAndLeavesNothing) {
  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    SCOPED_TRACE(signal);
    Worker survivor;
    Worker short_lived;
    Terminal terminal;
    Process top = start_shmtrace({"top"}, terminal.options());
    terminal.until("worker");
    top.suspend();
    short_lived.work(1);
    short_lived.finish();
    top.signal(signal);
    top.signal(SIGCONT);
    terminal.until(kLeavesScreen);
    top.wait();
    wait_until([&] { return terminal.echoes_lines() && has_only_control_and(1); });
    // Had the markers stayed on, these events would keep the segment.
    survivor.work(1);
    survivor.finish();
    EXPECT_EQ(shmtrace_json({"inspect"}).size(), 0U);
  }
}

}  // namespace
}  // namespace shmtrace::test
