// Attaching at full scale, and to a real server. Each test prints its figures.
#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "base/units.h"
#include "test/attach/kill_fixture.h"

namespace shmtrace::test {
namespace {

// The text between two marks in a message.
void print_figure(const std::string& text) {
  const std::string processors = read_file("/proc/cpuinfo");
  printf(
      "%s, on %s (family %s, model %s)\n", text.c_str(), between(processors, "model name\t: ", "\n").c_str(),
      between(processors, "cpu family\t: ", "\n").c_str(), between(processors, "model\t\t: ", "\n").c_str());
}

class AtScale : public AttachTest {};

// Each is to a new process, since only the first attachment has libraries to load.
TEST_F(AtScale, AThousandAttachmentsHarmNoProgram) {
  constexpr size_t kAttachments = 1000;
  const Args activities = {"malloc", "dlopen", "signals", "malloc+dlopen"};
  std::vector<uint64_t> pauses;
  for (size_t round = 0; round < kAttachments; ++round) {
    // A fifth are in the blocking calls and the other activities, by turns.
    const std::string activity =
        round % 5 < 4 ? activities[round % 5] : kActivities[round / 5 % kActivities.size()];
    SCOPED_TRACE(activity + " in round " + std::to_string(round));
    Process busy = launch_busy(activity);
    const Snapshot before(busy.pid(), "plugin.so");
    const Result result = visit(busy.pid(), {"--malloc", "--locks", "--patch", "think"});
    ASSERT_EQ(result.status, 0) << result;
    ASSERT_TRUE(contains(result.err, "patched 1 function"));
    ASSERT_FALSE(contains(result.err, "keeps its changes"));
    ASSERT_EQ(before.changes_in(busy.pid()) + journals(), 0U);
    const Result ended = busy.stop(SIGTERM);
    ASSERT_EQ(ended.status, 0) << ended;
    pauses.push_back(base::parse_duration(between(result.err, "paused for ", "\n")));
  }
  std::ranges::sort(pauses);
  const auto at = [&](size_t percent) {
    return base::format_duration(pauses[(pauses.size() - 1) * percent / 100]);
  };
  print_figure(std::to_string(pauses.size()) + " of 1000 attachments; pause: median " + at(50) +
               " (target: 10 ms), p99 " + at(99) + ", longest " + at(100));
}

TEST_F(AtScale, TenMillionLiveFlipsCauseNoFault) {
  Process flips = launch({program("flips")}, {.deadline_seconds = 3600});
  const Snapshot before(flips.pid());
  // The hooks and the stubs do their work, but no call is long enough to be written.
  const Args options = {"--patch", "*step<*", "--min-duration", "1min"};
  uint64_t count = 0;
  for (int round = 0; round < 10; ++round) {
    Process tool = attach(flips, options);
    ASSERT_GT(before.code_bytes_changed_in(flips.pid()), 2000U);
    count += std::stoull(ask(flips, "1000000"));
    ASSERT_EQ(tool.stop(SIGINT).status, 0);
    ASSERT_EQ(before.changes_in(flips.pid()), 0U);
  }
  EXPECT_GE(count, 10'000'000U);
  const Result ended = flips.finish();
  ASSERT_EQ(ended.status, 0) << ended;
  print_figure(base::format_count(count) + " flips with no fault, under " + split_lines(ended.out).at(0));
}

TEST_F(KilledTool, AtEveryVisitToEveryStep) {
  int kills = 0;
  for (const char* activity : {"registers", "malloc+dlopen", "signals", "epoll_wait", "nanosleep"})
    kills += kill_at_every_step(activity, 6);
  print_figure(std::to_string(kills) + " kills");
}

TEST_F(AtScale, FourFifthsOfAPiesFunctionsArePatchedLive) {
  // Debian's redis-server is a link to this file, which tells its task by its name.
  run_ok({"cp", "/usr/bin/redis-check-rdb", scratch("redis-server")});
  const std::string socket = scratch("socket");
  Process server({scratch("redis-server"), "--port", "0", "--unixsocket", socket, "--save", "", "--logfile",
                  scratch("log")},
                 {.deadline_seconds = 300});
  const auto client = [&](const Args& words) { return run(concat({"redis-cli", "-s", socket}, words)).out; };
  wait_until([&] { return client({"ping"}) == "PONG\n"; }, "the server");
  const Snapshot before(server.pid());
  Process load({"redis-benchmark", "-s", socket, "-q", "-c", "2", "-n", "100000", "-t", "incr"});
  Process tool = attach(server, {"--patch", "module:redis-server", "--malloc", "--locks"});
  const size_t patched = before.code_bytes_changed_in(server.pid());
  EXPECT_EQ(load.wait().status, 0);
  const Result recorded = tool.stop(SIGINT);
  EXPECT_EQ(recorded.status, 0) << recorded;
  EXPECT_EQ(before.changes_in(server.pid()), 0U);
  EXPECT_EQ(client({"get", "counter:__rand_int__"}), "100000\n");
  EXPECT_EQ(server.stop(SIGTERM).status, 0);

  std::string all = between(between(recorded.err, "shmtrace: patched ", "\n"), " of ", " functions");
  std::erase(all, ',');
  EXPECT_TRUE(contains(recorded.err, "more can be patched if the program is recorded as a command"));
  EXPECT_GE(patched * 100, std::stoul(all) * 80);
  print_figure(std::to_string(patched) + " of redis-server's " + all +
               " functions patched live (target: 80%); pause: " + between(recorded.err, "paused for ", "\n"));
}

class Postgres : public AttachTest {};

TEST_F(Postgres, ItsSlowestQueriesAreShownWithTheirText) {
  const std::string bin = split_lines(run_ok({"sh", "-c", "ls -dv /usr/lib/postgresql/*/bin/"}).out).back();
  // The server refuses to run as root.
  const uid_t user = geteuid() == 0 ? kNobody : geteuid();
  const ProcessOptions as_user{.directory = "/", .before_exec = drop_root_to(user), .deadline_seconds = 300};
  run_ok({"cp", "-rL", installed("bin"), installed("lib"), scratch()});
  run_ok({"chown", "-R", std::to_string(user), scratch(), shm_dir()});
  const auto client = [&](const std::string& name, const Args& arguments) {
    return run(concat({bin + name, "-h", scratch(), "-U", "tester"}, arguments), as_user);
  };
  run_ok({bin + "initdb", "-D", scratch("data"), "-U", "tester", "--no-sync", "--locale=C"}, as_user);
  ProcessOptions logging = as_user;
  logging.stderr_file = scratch("log");
  Process server({bin + "postgres", "-D", scratch("data"), "-k", scratch(), "-h", "", "-F"}, logging);
  wait_until([&] { return client("pg_isready", {"-d", "postgres"}).status == 0; }, "the server");
  ASSERT_EQ(client("pgbench", {"-i", "postgres"}).status, 0);
  const Snapshot before(server.pid());

  // Each transaction of this load has a new connection, and so a new process.
  Process load({bin + "pgbench", "-h", scratch(), "-U", "tester", "-C", "-c", "2", "-T", "8", "postgres"},
               as_user);
  Process tool(concat({scratch("bin/shmtrace")},
                      record_arguments(server.pid(), {"--user", std::to_string(user), "--usdt",
                                                      "postgresql:query__start(sql: str)", "--usdt",
                                                      "postgresql:query__done"})));
  tool.wait_for_stderr("recording process");
  ASSERT_EQ(client("pgbench", {"-n", "-c", "2", "-t", "2000", "postgres"}).status, 0);
  ASSERT_EQ(client("psql", {"-c", "SELECT pg_sleep(1)", "postgres"}).status, 0);
  const Result recorded = tool.stop(SIGINT);
  EXPECT_EQ(recorded.status, 0) << recorded;
  EXPECT_FALSE(contains(recorded.err, "keeps its changes"));
  EXPECT_EQ(before.changes_in(server.pid()), 0U);
  const Result loaded = load.wait();
  EXPECT_EQ(loaded.status, 0) << loaded;
  EXPECT_TRUE(contains(loaded.out, "number of failed transactions: 0 "));
  EXPECT_EQ(server.stop(SIGINT).status, 0);
  EXPECT_FALSE(contains(read_file(scratch("log")), "terminated by signal"));

  // Each of pgbench's transactions has seven statements.
  EXPECT_GT(read_trace(trace()).count("postgresql:query*"), 2U * 7 * 4000);
  EXPECT_TRUE(contains(shmtrace_ok({"report", "--slowest", "1", trace()}).out, "SELECT pg_sleep(1)"));
  const std::string slowest = shmtrace_ok({"report", "--slowest", "5", trace()}).out;
  EXPECT_TRUE(contains(slowest, "pgbench_") || contains(slowest, "END;")) << slowest;
  printf("%s%s", recorded.err.c_str(), slowest.c_str());
}

}  // namespace
}  // namespace shmtrace::test
