// Which processes the profiler can reach, and what `record` says at once of those that it cannot.
#include <sys/syscall.h>

#include <csignal>

#include "test/profile/profile_fixture.h"

namespace shmtrace::test {
namespace {

using Reach = ProfileTest;

TEST_F(Reach, AnOrdinaryUserSamplesARunningProcessWhoseFileWasReplaced) {
  if (!users_may_sample() || !users_may_debug()) GTEST_SKIP() << "this kernel keeps that for root";
  // Through the loader, so that /proc/PID/exe does not lead to the file either.
  const std::string program = build({"-rdynamic"});
  const std::string headers = run_ok({"readelf", "-l", program}).out;
  const size_t at = headers.find("interpreter: ") + 13;
  Process server({headers.substr(at, headers.find(']', at) - at), program, "serve"}, user());
  server.expect_line("ready");
  run_ok({"mv", build({"-O0"}, "upgrade"), program});
  Process recorder = start_profiling(server.pid(), {}, true);
  recorder.wait_for_stderr("recording --profile, but no markers or functions");
  ask(server);
  EXPECT_EQ(recorder.stop(SIGINT).status, 0);
  const FoldedStacks stacks = folded(scratch("trace"));
  EXPECT_NEAR(stacks.share({";_start;", ";main;serve;both;heavy"}), 0.75, 0.1) << stacks;
  EXPECT_EQ(server.finish().status, 0);
}

TEST_F(Reach, AProgramInOtherPidAndMountNamespacesIsUnwoundAndNamed) {
  if (run({"unshare", "-pmf", "--mount-proc", "true"}).status != 0) GTEST_SKIP() << "needs root";
  run_ok({"mkdir", scratch("private")});
  const auto contained = [&, program = build()](const char* mode) {
    return Args{"unshare",
                "-pmf",
                "--kill-child",
                "--mount-proc",
                "sh",
                "-c",
                R"(mount -t tmpfs none "$1" && cp "$2" "$1/inner" && exec "$1/inner" "$3")",
                "sh",
                scratch("private"),
                program,
                mode};
  };
  const FoldedStacks of_command = profile_of(contained("both"));
  EXPECT_GT(of_command.with({"inner;_start;", ";main;both;heavy;spin"}), 100 * kMs) << of_command;

  Process container(contained("serve"));
  container.expect_line("ready");
  const pid_t inner = std::stoi(run_ok({"pgrep", "-P", container.pid_text()}).out);
  Process recorder = start_profiling(inner, {"--off-cpu"});
  ask(container);
  container.finish();
  EXPECT_EQ(recorder.wait().status, 0);
  const Args of_process = {"--pid", std::to_string(inner)};
  EXPECT_GT(folded(scratch("trace"), of_process).with({"inner;_start;", ";both;heavy;spin"}), 100 * kMs);
  EXPECT_GT(folded(scratch("trace"), {"--off-cpu"}).with({";wait_for_ever;"}), 100 * kMs);
}

TEST_F(Reach, AContainersRefusalIsExplainedBeforeTheCommandRuns) {
  const ProcessOptions confined{.before_exec = forbid({SYS_perf_event_open})};
  const Recording recording = record_ok({"--profile"}, {"sh", "-c", "echo started >&2"}, confined);
  EXPECT_TRUE(
      contains(recording.err, "recording without --profile: perf_event_open: Operation not permitted"));
  EXPECT_LT(recording.err.find("--cap-add PERFMON"), recording.err.find("started\n"));
  EXPECT_FALSE(contains(recording.err, "report --profile"));

  const Process cat({"cat"});
  const Result result = shmtrace(
      {"record", "--profile", "-o", scratch("none"), "--pid", cat.pid_text(), "--duration", "1h"}, confined);
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_TRUE(contains(result.err, "there is nothing else to record"));
  EXPECT_FALSE(exists(scratch("none")));
}

TEST_F(Reach, AnotherUsersProcessIsRefusedWithTheWayOut) {
  if (geteuid() != 0 || !users_may_sample()) GTEST_SKIP() << "needs two users who may sample";
  const Process cat({"cat"});
  const Result result =
      run({tool_for_user(), "record", "--profile", "-o", scratch("none"), "--pid", cat.pid_text()}, user());
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_TRUE(contains(result.err, "is not yours"));
}

TEST_F(Reach, AShortRunOfAProgramThatTheKernelHidesIsReported) {
  if (!users_may_sample()) GTEST_SKIP() << "this kernel keeps perf events for root";
  run_ok({"install", "-m", "111", "/bin/true", scratch("unreadable")});
  const Result result = run_ok({tool_for_user(), "record", "--profile", "--sched", "-o", scratch("trace"),
                                "--", "sh", "-c", "/bin/true; \"$0\"; /bin/true", scratch("unreadable")},
                               user());
  EXPECT_TRUE(contains(result.err, "--profile ends early for process unreadable"));
  EXPECT_TRUE(contains(result.err, "--sched ends early for process unreadable"));
  EXPECT_FALSE(contains(result.err, "process true"));
}

TEST_F(Reach, RecordSaysAtOnceWhatAProcessWithNoRuntimeCanGive) {
  const Process cat({"cat"});
  Process recorder =
      start_shmtrace({"record", "-o", scratch("trace"), "--pid", cat.pid_text(), "--duration", "1h"});
  recorder.wait_for_stderr("--profile and --sched work on any process");
  recorder.wait_for_stderr("recording process");
  const std::string said = recorder.stop(SIGINT).err;
  EXPECT_EQ(said.find("not linked"), said.rfind("not linked")) << said;
}

TEST_F(Reach, ACommandIsNoLongerSampledOnceTheDurationIsOver) {
  const Recording recording = record_ok({"--profile", "--duration", "60ms"}, {build(), "both"});
  EXPECT_EQ(folded(recording.directory).with({"light"}), 0);
}

TEST_F(Reach, OptionsThatMakeNoSenseAreRefused) {
  for (const auto& [options, message] : std::vector<std::pair<Args, std::string>>{
           {{"record", "--profile-rate", "99", "true"}, "--profile-rate needs --profile"},
           {{"record", "--profile", "--profile-rate", "0", "true"}, "--profile-rate"},
           {{"record", "--profile", "--profile-stack", "1M", "true"}, "--profile-stack"},
           {{"trigger", "-o", scratch("slow"), "--on", "a:b", "--profile"}, "add --pid PID"}}) {
    const Result result = shmtrace(options);
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_TRUE(contains(result.err, message));
  }
}

}  // namespace
}  // namespace shmtrace::test
