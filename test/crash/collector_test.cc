// A collector that rotates, is killed, or cannot write.
#include <sys/resource.h>

#include "test/crash/crash_fixture.h"

namespace shmtrace::test {
namespace {

class CollectorTest : public CrashTest {
 protected:
  std::vector<std::string> chunks() const {
    std::vector<std::string> paths;
    for (const std::string& name : list_directory(output())) {
      if (name.starts_with("chunk-")) paths.push_back(output() + "/" + name);
    }
    return paths;
  }

  void tear_tail() const {
    const std::string lane = output() + "/thread-00";
    const std::string bytes = read_file(lane);
    write_file(lane, bytes + bytes.substr(0, 100));
    EXPECT_NE(run({"babeltrace2", output()}).status, 0);
  }
};

TEST_F(CollectorTest, EachChunkStandsAloneWithItsModulesNamesAndStatesBeforeItsEvents) {
  start_session("wait");
  Process app = start_actor({"state 1 early"});
  Process collector = start_collector(output(), {"--rotate-size", "64K"});
  tell(app, "count 15000");
  EXPECT_EQ(numbers(end_collector(collector)), iota(15000));

  ASSERT_GE(chunks().size(), 5U);
  size_t events = 0;
  for (const std::string& chunk : chunks()) {
    SCOPED_TRACE(chunk);
    run_ok({"cp", "-rT", chunk, scratch("alone")});
    const Trace trace = read_trace(scratch("alone"));
    EXPECT_LT(std::stoi(run_ok({"du", "-sk", "--apparent-size", scratch("alone")}).out), 128);
    run_ok({"rm", "-r", scratch("alone")});
    EXPECT_EQ(numbers(trace), iota(trace.count("app:n"), int64_t(events)));
    events += trace.count("app:n");
    EXPECT_LE(trace.only("shmtrace:statedump_end").time, trace.named("app:n").at(0).time);
    EXPECT_EQ(trace.only("shmtrace:thread_name").string("name"), "actor");
    EXPECT_EQ(trace.strings("app:state", "value"), Args{"early"});
  }
  EXPECT_EQ(events, 15000U);
}

TEST_F(CollectorTest, KeepLeavesTheNewestChunksOfARecordingOrASession) {
  shmtrace_ok({"record", "-o", output(), "--rotate-size", "32K", "--keep", "3", "--subbuf-size", "4K", "--",
               program("actor"), "count 20000"});
  EXPECT_EQ(chunks().size(), 3U);
  EXPECT_TRUE(are_last_before(numbers(read_trace(output())), 20000));

  run_ok({"rm", "-r", output()});
  shmtrace_ok({"create", "s", "-o", output(), "--rotate-size", "32K", "--keep", "3", "--subbuf-size", "4K",
               "--on-full", "wait"});
  shmtrace_ok({"enable", "*", "-s", "s"});
  shmtrace_ok({"start", "s"});
  run_program("actor", {"count 20000"});
  shmtrace_ok({"destroy", "s"});
  EXPECT_EQ(chunks().size(), 3U);
  EXPECT_TRUE(are_last_before(numbers(read_trace(output())), 20000));
  EXPECT_EQ(shmtrace({"record", "-o", scratch("other"), "--keep", "3", "--", "true"}).status, 2);
}

TEST_F(CollectorTest, RotationByTimeEndsAChunkThoughNothingMoreComes) {
  start_session("wait");
  Process app = start_actor({"count 10"});
  Process collector = start_collector(output(), {"--rotate-every", "50ms"});
  wait_until([&] { return chunks().size() == 2; }, "the second chunk");
  // Or a slow actor's events could straddle two chunks.
  collector.suspend();
  tell(app, "count 10");
  collector.signal(SIGCONT);
  wait_until([&] { return chunks().size() == 3; }, "the third chunk");
  end_collector(collector);
  ASSERT_EQ(chunks().size(), 2U);
  EXPECT_EQ(numbers(read_trace(chunks()[0])), iota(10));
  EXPECT_EQ(numbers(read_trace(chunks()[1])), iota(10, 10));
}

TEST_F(CollectorTest, RestartedCollectorMendsATornTailAndLosesAndDoublesNothing) {
  for (const char* on_full : {"overwrite", "discard", "wait"}) {
    SCOPED_TRACE(on_full);
    start_session(on_full, 64);
    Process app = start_actor({"state 1 early", "count 1000"});
    Process collector = start_collector(output());
    shmtrace_ok({"flush"});
    tell(app, "count 500");
    collector.stop(SIGKILL);
    EXPECT_EQ(status()["collector"].string(), "died");
    tell(app, "count 500");
    const pid_t meanwhile = run_program("actor", {"count 7", "kill"}).pid;
    tear_tail();

    collector = start_collector(output());
    tell(app, "count 500");
    const pid_t pid = app.finish().pid;
    const Trace trace = end_collector(collector);
    EXPECT_EQ(numbers(of_process(trace.events, pid)), iota(2500));
    EXPECT_EQ(numbers(of_process(trace.events, meanwhile)), iota(7));
    EXPECT_EQ(trace.lost, 0U);
    EXPECT_EQ(trace.count("app:state"), 1U);
    EXPECT_EQ(trace.count("shmtrace:statedump_start"), 2U);
    EXPECT_EQ(trace.count("shmtrace:process_end"), 2U);
    shmtrace_ok({"destroy"});
    run_ok({"rm", "-r", output()});
  }
}

TEST_F(CollectorTest, TraceOfAKilledRecordCanBeMended) {
  Process record = start_shmtrace({"record", "-o", output(), "--", program("actor"), "count 1000"});
  record.expect_line("ready");
  shmtrace_ok({"flush", status()["session"].string()});
  EXPECT_TRUE(contains(shmtrace({"recover", "--mend", "-o", output()}).err, "another process is writing"));
  record.stop(SIGKILL);
  tear_tail();
  EXPECT_EQ(rows_with(parse_json_lines(shmtrace({"print", "--json", output()}).out), "name", "app:n").size(),
            1000U);

  shmtrace_ok({"recover", "--mend", "-o", output()});
  EXPECT_EQ(numbers(read_trace(output())), iota(1000));
  EXPECT_EQ(shmtrace({"recover", "--mend", "--force", "-o", output()}).status, 2);
  EXPECT_EQ(shmtrace({"recover", "--mend", "-o", scratch("nothing")}).status, 1);
  EXPECT_FALSE(exists(scratch("nothing")));
}

TEST_F(CollectorTest, SecondCollectorOnASessionIsRefusedAndHarmsNothing) {
  start_session("wait");
  Process collector = start_collector(output());
  Process app = start_actor({"count 1000"});
  for (const std::string& directory : {output(), scratch("second")}) {
    const Result second = run({installed("bin/shmtrace-collector"), "--force", "-o", directory});
    EXPECT_EQ(second.status, 1);
    EXPECT_TRUE(contains(second.err, "has a collector already, process " + collector.pid_text()));
  }
  EXPECT_FALSE(exists(scratch("second")));
  tell(app, "count 1000");
  EXPECT_EQ(numbers(end_collector(collector)), iota(2000));
}

TEST_F(CollectorTest, FullDiskLeavesAReadableTraceThatTheNextCollectorGoesOnWith) {
  const SmallDisk disk(scratch("disk"), 1024);
  if (!disk.mounted()) GTEST_SKIP() << SmallDisk::kNoRight;
  const std::string directory = scratch("disk/trace");
  start_session("wait");
  Process collector = start_collector(directory);
  Process app = start_actor({"count 1000"});
  shmtrace_ok({"flush"});
  disk.fill();
  tell(app, "count 5000");

  const Result failed = collector.wait();
  EXPECT_EQ(failed.status, 1);
  EXPECT_TRUE(contains(failed.err, "No space left on device"));
  EXPECT_TRUE(contains(status()["error"].string(), "No space left on device"));
  const Numbers before = numbers(read_trace(directory));
  EXPECT_EQ(before, iota(std::max<size_t>(before.size(), 1000)));

  disk.make_room();
  EXPECT_EQ(start_collector(directory).stop(SIGTERM).status, 0);
  const Trace after = read_trace(directory);
  EXPECT_GT(after.count("app:n"), before.size());
  EXPECT_EQ(numbers(after), iota(6000 - after.lost));
}

TEST_F(CollectorTest, RecordThatCannotWriteSaysWhyAndLetsItsCommandFinish) {
  const SmallDisk disk(scratch("disk"), 128);
  if (!disk.mounted()) GTEST_SKIP() << SmallDisk::kNoRight;
  const Result result = shmtrace({"record", "-o", scratch("disk/trace"), "--subbuf-size", "4K",
                                  "--num-subbuf", "4", "--", program("actor"), "count 50000"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "ready\n");
  EXPECT_TRUE(contains(result.err, "No space left on device"));
  EXPECT_FALSE(contains(result.err, "no program linked"));
  const Numbers kept = numbers(read_trace(scratch("disk/trace")));
  EXPECT_EQ(kept, iota(std::max<size_t>(kept.size(), 1000)));
}

TEST_F(CollectorTest, FileSizeLimitIsAWriteErrorForEveryWriterOfTraces) {
  start_session("overwrite", 128);
  run_program("actor", {"count 10000", "kill"});
  for (const Args& command :
       {Args{installed("bin/shmtrace"), "snapshot"}, Args{installed("bin/shmtrace"), "recover"},
        Args{installed("bin/shmtrace-collector")}}) {
    const Result result =
        run(concat(command, {"--force", "-o", output()}), {.before_exec = set_limit(RLIMIT_FSIZE, 30'000)});
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_TRUE(contains(result.err, "File too large"));
    EXPECT_EQ(read_trace(output()).lost, 0U);
  }
  EXPECT_EQ(numbers(recover()), iota(10000));
}

TEST_F(CollectorTest, RestartedCollectorWarnsOnceOfSegmentsEvictedWhileItWasDown) {
  start_session("discard");
  Process collector = start_collector(output());
  shmtrace_ok({"flush"});
  collector.stop(SIGKILL);
  run_program("actor", {"brood 200"});
  const int64_t evicted = status()["evicted"].integer();
  ASSERT_GT(evicted, 0);
  EXPECT_TRUE(contains(start_collector(output()).stop(SIGTERM).err,
                       "budget (" + std::to_string(evicted) + " of them)"));
  EXPECT_FALSE(contains(start_collector(output()).stop(SIGTERM).err, "removed unread"));
}

TEST_F(CollectorTest, ChunkNamesAThreadThatEndedBeforeItWasRead) {
  start_session("wait");
  Process app = start_actor({"count 10"});
  Process collector = start_collector(output(), {"--rotate-every", "10ms"});
  wait_until([&] { return chunks().size() == 2; }, "the second chunk");
  collector.suspend();
  tell(app, "count 10");
  app.stop(SIGKILL);
  collector.signal(SIGCONT);
  end_collector(collector);
  EXPECT_EQ(read_trace(chunks().at(1)).strings("shmtrace:thread_name", "name"), Args{"actor"});
}

TEST_F(CollectorTest, DeletedOutputIsAWriteErrorThatFailsFlushStopAndDestroy) {
  start_session("wait");
  Process collector = start_collector(output());
  shmtrace_ok({"flush"});
  run_ok({"rm", "-r", output()});
  EXPECT_EQ(collector.wait().status, 1);
  for (const std::string command : {"flush", "stop", "destroy"}) {
    EXPECT_EQ(status()["state"].string(), command == "destroy" ? "stopped" : "started");
    const Result result = shmtrace({command});
    EXPECT_EQ(result.status, 1);
    EXPECT_TRUE(contains(result.err, "it was deleted"));
  }
  EXPECT_TRUE(shmtrace_json({"status"}).empty());
}

TEST_F(CollectorTest, MendAndPrintCountEachKeptEventOnce) {
  shmtrace_ok({"record", "-o", output(), "--rotate-size", "8K", "--keep", "2", "--subbuf-size", "4K", "--",
               program("actor"), "count 3000"});
  const size_t kept = read_trace(output()).count("app:n");
  std::string said = shmtrace_ok({"recover", "--mend", "-o", output()}).err;
  std::erase(said, ',');
  EXPECT_TRUE(contains(said, "holds " + std::to_string(kept) + " events"));
  EXPECT_EQ(
      rows_with(shmtrace_json({"print", output(), output() + "/.", chunks().at(0)}), "name", "app:n").size(),
      kept);
}

}  // namespace
}  // namespace shmtrace::test
