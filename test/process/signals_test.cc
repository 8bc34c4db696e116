// Signals that are sent to `record`, to its command or to their process group.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

class SignalTest : public TracingTest {
 protected:
  /// Starts `record` as a shell starts a job: as the leader of a process group.
  Process start_job(const std::string& mode) {
    const auto lead_group = [] {
      setpgid(0, 0);
      set_limit(RLIMIT_CORE, 0)();
    };
    Process job =
        start_shmtrace({"record", "--force", "-o", scratch("trace"), "--", program("signals"), mode},
                       {.before_exec = lead_group});
    recorder_ = job.pid();
    command_ = std::stoi(job.read_line());
    return job;
  }

  pid_t target(const std::string& name) const {
    return name == "group" ? -recorder_ : name == "record" ? recorder_ : command_;
  }

  /// `record` passes signals on in order, so a second copy of an earlier one would come before this one.
  void expect_no_more_signals(Process& job) const {
    ASSERT_EQ(sigqueue(recorder_, SIGRTMAX, {.sival_int = 7}), 0);
    EXPECT_EQ(job.read_line(), std::to_string(SIGRTMAX) + " with 7");
  }

  /// The signal that has stopped `record`, as its shell would learn.
  int await_stop() const {
    siginfo_t stopped{};
    wait_until(
        [&] { return waitid(P_PID, recorder_, &stopped, WSTOPPED | WNOHANG) == 0 && stopped.si_pid != 0; },
        "record to stop");
    return stopped.si_status;
  }

  Trace trace() const { return read_trace(scratch("trace")); }

 private:
  pid_t recorder_ = 0;
  pid_t command_ = 0;
};

class SignalTargetTest : public SignalTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(SignalTargetTest, CommandGetsEveryCatchableSignalOnceAndTheTraceIsWhole) {
  Process job = start_job("all");
  Numbers sent;
  for (int number = 1; number <= SIGRTMAX; ++number) {
    const bool is_libcs_own = number > SIGSYS && number < SIGRTMIN;
    if (number == SIGKILL || number == SIGSTOP || is_libcs_own) continue;
    ASSERT_EQ(kill(target(GetParam()), number), 0);
    ASSERT_EQ(job.read_line(), std::to_string(number));
    sent.push_back(number);
  }
  expect_no_more_signals(job);
  sent.push_back(SIGRTMAX);
  const Result result = job.finish();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "");
  EXPECT_EQ(trace().values("signals:got", "number"), sent);
}

TEST_P(SignalTargetTest, RealTimeSignalsAreNotMerged) {
  constexpr int kCount = 200;
  Process job = start_job("all");
  for (int i = 0; i < kCount; ++i) ASSERT_EQ(kill(target(GetParam()), SIGRTMIN), 0);
  for (int i = 0; i < kCount; ++i) job.expect_line(std::to_string(SIGRTMIN));
  expect_no_more_signals(job);
}

TEST_P(SignalTargetTest, UnhandledSignalEndsTheCommandAndNotTheRecording) {
  for (const int number : {SIGHUP, SIGUSR1, SIGALRM, SIGPIPE, SIGABRT, SIGXCPU, SIGRTMIN}) {
    SCOPED_TRACE(number);
    Process job = start_job("none");
    job.write_line("one");
    job.expect_line("one");
    ASSERT_EQ(kill(target(GetParam()), number), 0);
    EXPECT_EQ(job.wait().status, 128 + number);
    const Trace whole = trace();
    EXPECT_EQ(whole.count("signals:line"), 1U);
    EXPECT_EQ(whole.only("shmtrace:process_end").integer("signal"), number);
  }
}

TEST_P(SignalTargetTest, JobStopsAndContinuesAsOne) {
  Process job = start_job("none");
  for (const int number : {SIGTSTP, SIGTTIN, SIGTSTP}) {
    ASSERT_EQ(kill(target(GetParam()), number), 0);
    EXPECT_EQ(await_stop(), number);
    ASSERT_EQ(kill(target(GetParam()), SIGCONT), 0);
    job.write_line("running");
    job.expect_line("running");
    shmtrace_ok({"flush", "record-" + job.pid_text()});
  }
  EXPECT_EQ(job.finish().status, 0);
  EXPECT_EQ(trace().count("signals:line"), 3U);
}

INSTANTIATE_TEST_SUITE_P(SentTo, SignalTargetTest, ::testing::Values("record", "command", "group"),
                         [](const auto& whom) { return whom.param; });

TEST_F(SignalTest, SignalToRecordAndThenToItsGroupArrivesOnce) {
  Process job = start_job("all");
  // As timeout(1) does. `record` is stopped meanwhile, so that a busy machine cannot separate the two.
  job.suspend();
  for (const char* whom : {"record", "group"}) ASSERT_EQ(kill(target(whom), SIGTERM), 0);
  job.expect_line(std::to_string(SIGTERM));
  job.signal(SIGCONT);
  job.expect_line(std::to_string(SIGCONT));
  expect_no_more_signals(job);
}

TEST_F(SignalTest, CommandThatMakesAGroupOfItsOwnStillGetsTheJobsSignals) {
  Process job = start_job("own-group");
  ASSERT_EQ(kill(target("group"), SIGTERM), 0);
  job.expect_line(std::to_string(SIGTERM));
  expect_no_more_signals(job);
}

TEST_F(SignalTest, InterruptThatEndsTheCommandEndsTheCallingScriptToo) {
  Process script({"bash", "-c", R"("$@"; echo went on)", "bash", installed("bin/shmtrace"), "record", "-o",
                  scratch("trace"), "--", program("signals"), "none"},
                 {.before_exec = [] { setpgid(0, 0); }});
  script.read_line();
  ASSERT_EQ(kill(-script.pid(), SIGINT), 0);
  const Result result = script.wait();
  EXPECT_EQ(result.signal, SIGINT);
  EXPECT_EQ(result.out, "");
  EXPECT_EQ(trace().only("shmtrace:process_end").integer("signal"), SIGINT);
}

TEST_F(SignalTest, CommandStartsWithTheSignalSettingsThatRecordWasGiven) {
  const ProcessOptions inherited{.before_exec = [] {
    for (const int number : {SIGHUP, SIGINT, SIGUSR2, SIGTRAP}) signal(number, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int number : {SIGTERM, SIGUSR1, SIGSYS}) sigaddset(&blocked, number);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
  }};
  const Args settings = {"bash", "-c", "exec env --list-signal-handling true 2>&1"};
  const std::string untraced = run_ok(settings, inherited).out;
  EXPECT_EQ(split_lines(untraced).size(), 7U) << untraced;
  EXPECT_EQ(record_ok({}, settings, inherited).out, untraced);
}

}  // namespace
}  // namespace shmtrace::test
