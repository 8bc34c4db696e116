// `rotate`, --on-chunk and `trigger --run`.

#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <set>

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

class RotateTest : public SessionFixture {
 protected:
  /// Creates and starts session `s`, from the scratch directory.
  void begin_here(const std::string& output, const Args& options, const Args& environment = {}) const {
    shmtrace_ok(concat({"create", "s", "-o", output}, options), {.env = environment, .directory = scratch()});
    shmtrace_ok({"enable", "-s", "s", "net:rx", "span:*"});
    shmtrace_ok({"start", "s"});
  }

  /// Returns the path of a chunk with that one event.
  static std::string chunk_with(Puppet& puppet, int n) {
    puppet.order("emit " + std::to_string(n));
    return split_lines(shmtrace_ok({"rotate", "s"}).out).at(0);
  }

  Args chunks() const {
    Args names = list_directory(scratch("trace"));
    std::erase(names, "shmtrace");
    return names;
  }

  /// The manual's command that has `part` in it, without its quotes.
  static std::string recipe(const std::string& part) {
    const std::string page = read_file(installed("share/doc/shmtrace/docs/operations.md"));
    const size_t begin = page.rfind("--on-chunk '", page.find(part)) + 12;
    return page.substr(begin, page.find('\'', begin) - begin);
  }
};

TEST_F(RotateTest, PrintsAWholeChunkEvenIfTheSessionHadNoRotation) {
  for (const Args& options : {Args{}, Args{"--rotate-size", "1G"}}) {
    Puppet puppet;
    begin_here("trace", concat({"--force"}, options));
    EXPECT_EQ(chunk_with(puppet, 1), scratch("trace/chunk-000001"));
    EXPECT_EQ(read_trace(scratch("trace/chunk-000001")).values("net:rx", "n"), Numbers{1});
    const std::string empty = split_lines(shmtrace_ok({"rotate", "s"}).out).at(0);
    EXPECT_EQ(read_trace(empty).count("net:rx"), 0U);
    shmtrace_ok({"print", empty});
    EXPECT_EQ(read_trace(chunk_with(puppet, 2)).values("net:rx", "n"), Numbers{2});
    puppet.order("emit 3");
    shmtrace_ok({"destroy", "s"});
    EXPECT_EQ(read_trace(scratch("trace")).values("net:rx", "n"), iota(3, 1));
    const Result printed = shmtrace_ok({"print", "-e", "net:rx", "--from", "0ns", scratch("trace")});
    EXPECT_EQ(split_lines(printed.out).size(), 3U);
    EXPECT_EQ(printed.err, "");
  }
  shmtrace_ok({"create", "memory"});
  EXPECT_TRUE(fails(shmtrace({"rotate", "memory"}), 1, "has no collector, so there is no trace to rotate"));
}

TEST_F(RotateTest, CommandGetsEachChunkThroughTheEnvironmentAndMayMoveIt) {
  const std::string output = "a b;$(touch pasted)'\"";
  mkdir(scratch("sent").c_str(), 0700);
  begin_here(output, {"--on-chunk", "echo said; mv \"$SHMTRACE_TRACE\" sent/", "--rotate-size", "16K"});
  shmtrace_ok({"enable", "-s", "s", "flood:count"});
  Puppet puppet;
  puppet.order("count 5000");
  chunk_with(puppet, 1);
  puppet.order("emit 2");
  EXPECT_EQ(shmtrace_ok({"destroy", "s"}).err, "");
  EXPECT_EQ(list_directory(scratch()), (Args{output, "sent"}));
  EXPECT_EQ(list_directory(scratch(output)), Args{"shmtrace"});
  EXPECT_TRUE(contains(read_file(scratch(output + "/shmtrace/collector.log")), "said\n"));
  const Trace sent = read_trace(scratch("sent"));
  EXPECT_EQ(sent.values("flood:count", "n"), iota(5000));
  EXPECT_EQ(sent.values("net:rx", "n"), (Numbers{1, 2}));
}

TEST_F(RotateTest, SlowCommandIsReportedAndKeepSparesItsChunks) {
  Puppet puppet;
  mkdir(scratch("sent").c_str(), 0700);
  begin_here("trace",
             {"--keep", "1", "--on-chunk",
              "while [ -d sent ] && [ ! -e go ]; do sleep 0.02; done; cp -r \"$SHMTRACE_TRACE\" sent/"});
  for (int n = 0; n < 4; ++n) chunk_with(puppet, n);
  wait_until([&] {
    return bool(contains(read_file(scratch("trace/shmtrace/collector.log")), "--on-chunk is slow"));
  });
  EXPECT_EQ(status("s")["on_chunk_unfinished"].integer(), 4);
  EXPECT_EQ(read_trace(scratch("trace")).values("net:rx", "n"), iota(4));
  write_file(scratch("go"), "");
  puppet.order("emit 4");
  shmtrace_ok({"destroy", "s"});
  EXPECT_EQ(read_trace(scratch("sent")).values("net:rx", "n"), iota(5));
  EXPECT_EQ(chunks(), Args{"chunk-000005"});
}

TEST_F(RotateTest, ChunkWhoseCommandFailedIsReportedKeptAndGivenToTheNextCollector) {
  Puppet puppet;
  begin_here("trace", {"--keep", "1", "--on-chunk", "case $SHMTRACE_TRACE in *2) exit 7;; esac"});
  for (int n = 1; n <= 4; ++n) chunk_with(puppet, n);
  wait_until([&] { return chunks() == Args{"chunk-000002", "chunk-000004", "chunk-000005"}; });
  EXPECT_TRUE(contains(read_file(scratch("trace/shmtrace/collector.log")),
                       "chunk-000002, which is kept: its exit status was 7"));
  EXPECT_TRUE(contains(shmtrace_ok({"status"}).out, "1 failed and kept"));
  EXPECT_TRUE(contains(shmtrace_ok({"rotate", "s"}).err, "has failed for 1 of the chunks"));
  wait_until([&] { return status("s")["on_chunk_unfinished"].integer() == 0; });

  kill(static_cast<pid_t>(status("s")["collector_pid"].integer()), SIGKILL);
  wait_until([&] { return status("s")["collector"].string() == "died"; });
  Process collector =
      start_collector(scratch("trace"), {"-s", "s", "--keep", "1", "--on-chunk", "echo \"$SHMTRACE_TRACE\""});
  collector.expect_line(scratch("trace/chunk-000002"));
  EXPECT_EQ(collector.stop(SIGTERM).status, 0);
  EXPECT_FALSE(exists(scratch("trace/chunk-000002")));
}

TEST_F(RotateTest, CommandThatOutlivesItsCollectorKeepsTheTraceToItself) {
  Puppet puppet;
  const std::string command = "touch began; while [ -d trace ] && [ ! -e go ]; do sleep 0.02; done";
  begin_here("trace", {"--keep", "1", "--on-chunk", command});
  chunk_with(puppet, 1);
  wait_until([&] { return exists(scratch("began")); });
  kill(static_cast<pid_t>(status("s")["collector_pid"].integer()), SIGKILL);
  wait_until([&] { return status("s")["collector"].string() == "died"; });
  write_file(scratch("t.toml"), "[[session]]\nname = 't'\noutput = 'trace'\n");
  for (const Args& replace : {Args{"load", "t.toml"}, Args{"create", "t", "-o", "trace", "--force"}})
    EXPECT_TRUE(fails(shmtrace(replace, {.directory = scratch()}), 1, "--on-chunk is still working"));

  Process collector =
      start_collector(scratch("trace"), {"-s", "s", "--keep", "1", "--on-chunk", "echo \"$SHMTRACE_TRACE\""});
  collector.wait_for_stderr("waits for that of an earlier collector");
  chunk_with(puppet, 2);
  chunk_with(puppet, 3);
  EXPECT_EQ(read_trace(scratch("trace")).values("net:rx", "n"), iota(3, 1));
  write_file(scratch("go"), "");
  for (const std::string n : {"1", "2", "3"}) collector.expect_line(scratch("trace/chunk-00000" + n));
  EXPECT_EQ(collector.stop(SIGTERM).status, 0);
}

TEST_F(RotateTest, CommandsOfATraceThatWasMovedLeaveItsSuccessorAlone) {
  Puppet puppet;
  shmtrace_ok({"enable", "net:rx"});
  const std::string command =
      "echo began; while [ -d " + scratch() + " ] && [ ! -e " + scratch("go") + " ]; do sleep 0.02; done";
  Process first = start_collector(scratch("trace"), {"--keep", "1", "--on-chunk", command});
  for (int n = 0; n < 3; ++n) shmtrace_ok({"rotate"});
  first.expect_line("began");
  kill(first.pid(), SIGTERM);
  wait_until([&] { return status("default")["collector"].string() != "running"; });
  ASSERT_EQ(rename(scratch("trace").c_str(), scratch("earlier").c_str()), 0);
  begin_here("trace", {"--on-chunk", "false"});
  chunk_with(puppet, 1);
  chunk_with(puppet, 2);
  write_file(scratch("go"), "");
  EXPECT_TRUE(contains(first.wait().err, "was moved or removed"));
  EXPECT_EQ(read_trace(scratch("trace")).values("net:rx", "n"), (Numbers{1, 2}));
}

TEST_F(RotateTest, ForceReplacesWhatAKilledForceLeft) {
  if (run({"strace", "-o", "/dev/null", "true"}).status != 0) GTEST_SKIP() << "needs ptrace";
  const Args record = {"record", "--force", "--rotate-size", "1M", "-o", scratch("trace"), "--", "true"};
  for (int removal = 1; removal <= 4; ++removal) {
    shmtrace_ok(record);
    const std::string kill = "inject=/unlink:signal=KILL:when=" + std::to_string(removal);
    EXPECT_EQ(
        run(concat({"strace", "-o", "/dev/null", "-e", kill, installed("bin/shmtrace")}, record)).signal,
        SIGKILL);
  }
  shmtrace_ok(record);
}

// Here `cp` does the work of rsync, and a folder stands for the other host.
TEST_F(RotateTest, ManualsRecipeKeepsTheChunksOfTwoTracesApart) {
  const std::string rsync = R"(rsync() { mkdir -p "$3" && cp -r "$2" "$3"; }; )";
  Puppet puppet;
  for (const int n : {1, 3}) {
    begin_here("trace", {"--force", "--on-chunk", rsync + recipe("rsync")});
    chunk_with(puppet, n);
    chunk_with(puppet, n + 1);
    EXPECT_EQ(shmtrace_ok({"destroy", "s"}).err, "");
  }
  std::set<Numbers> traces;
  for (const std::string& name : list_directory(scratch("archive:traces")))
    traces.insert(read_trace(scratch("archive:traces/" + name)).values("net:rx", "n"));
  EXPECT_EQ(traces, (std::set<Numbers>{{1, 2}, {3, 4}}));
}

TEST_F(RotateTest, TriggerRunsItsCommandForEachSnapshotAndGoesOnMeanwhile) {
  Puppet puppet;
  shmtrace_ok({"enable", "net:rx"});
  Process trigger = start_shmtrace(
      {"trigger", "-o", "a b", "--on", "net:rx", "--count", "2", "--run",
       "while [ -d 'a b' ] && [ ! -e go ]; do sleep 0.02; done; echo \"$SHMTRACE_TRACE\"; exit 3"},
      {.directory = scratch()});
  trigger.wait_for_stderr("watching");
  for (const std::string n : {"1", "2"}) {
    puppet.order("emit " + n);
    trigger.wait_for_stderr("snapshot-00000" + n);
  }
  write_file(scratch("go"), "");
  const Result result = trigger.wait();
  EXPECT_EQ(split_lines(result.out), (Args{scratch("a b/snapshot-000001"), scratch("a b/snapshot-000002")}));
  EXPECT_TRUE(contains(result.err, "the command of --run failed for " + scratch("a b/snapshot-000002")));
  EXPECT_EQ(read_trace(scratch("a b/snapshot-000002")).values("net:rx", "n"), (Numbers{1, 2}));
}

TEST_F(RotateTest, ManualsRecipePostsEachChunksSpansAsOtlp) {
  Process receiver({"python3", runfile("test/sessions/otlp_receiver.py")});
  const Args environment = {"OTLP=http://127.0.0.1:" + receiver.read_line(), "no_proxy=127.0.0.1",
                            "PATH=" + installed("bin") + ":/usr/bin:/bin"};
  Puppet puppet;
  begin_here("trace", {"--on-chunk", recipe("/v1/traces")}, environment);
  puppet.order("nest 1");
  shmtrace_ok({"rotate", "s"});
  receiver.expect_line("/v1/traces application/x-protobuf span:pair span:pair span:scope span:scope");
  // A chunk with no span is no failure.
  chunk_with(puppet, 1);
  receiver.expect_line("/v1/traces application/x-protobuf");
  wait_until([&] { return status("s")["on_chunk_unfinished"].integer() == 0; });
  EXPECT_EQ(status("s")["on_chunk_failed"].integer(), 0);

  receiver.stop(SIGKILL);
  puppet.order("nest 0");
  EXPECT_TRUE(contains(shmtrace_ok({"destroy", "s"}).err, "has failed for 1 of the chunks"));
}

}  // namespace
}  // namespace shmtrace::test
