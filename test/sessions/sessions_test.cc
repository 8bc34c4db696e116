// Many sessions at once and in turn, and the control library.
#include <shmtrace/control.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

/// Drives sessions through the control library, which is quicker than a command for each step.
class SessionTest : public SessionFixture {
 protected:
  // The library that this suite links is not the installed one, so it has no collector beside it.
  static void SetUpTestSuite() {
    const char* path = std::getenv("PATH");
    setenv("PATH", (installed("bin") + ":" + (path != nullptr ? path : "/usr/bin")).c_str(), 1);
  }

  static std::string ok(const shmtrace::Result& result) {
    if (!result) throw std::runtime_error(result.message);
    return result.message;
  }
  /// Starts a session with no collector, and returns the warnings.
  std::string begin_in_memory(const std::string& name, const std::string& pattern) {
    ok(control().create(name));
    ok(control().enable(name, pattern));
    return ok(control().start(name));
  }
  shmtrace_session_info info(const std::string& name) {
    shmtrace_session_info result{};
    ok(control().status(name, result));
    return result;
  }
  Control& control() { return control_; }

 private:
  Control control_;
};

TEST_F(SessionTest, NinthSessionOnAProcessIsWarnedAndTakesOverAFreedRing) {
  Puppet app;
  for (int n = 0; n < 8; ++n) begin(std::to_string(n), {"flood:*", "--filter", "n == " + std::to_string(n)});
  const std::string warning = "misses process " + app.pid_text() + ": the limit is 8 sessions";
  shmtrace_ok({"create", "ninth", "-o", scratch("ninth")});
  shmtrace_ok({"enable", "-s", "ninth", "flood:*"});
  EXPECT_TRUE(fails(shmtrace({"start", "ninth"}), 0, warning));
  EXPECT_TRUE(
      fails(shmtrace({"record", "-o", scratch("tenth"), "--pid", app.pid_text(), "--duration", "1ms"}), 0,
            warning));
  EXPECT_EQ(shmtrace_ok({"enable", "-s", "0", "net:rx"}).err, "");
  EXPECT_EQ(status("ninth")["processes_missed"].integer(), 1);
  EXPECT_TRUE(contains(shmtrace_ok({"status", "ninth"}).out, "1 missed for want of a free ring"));

  app.order("count 10");
  for (int n = 0; n < 8; ++n) EXPECT_EQ(end(std::to_string(n)).values("flood:count", "n"), Numbers{n});
  app.order("count 3");
  EXPECT_EQ(end("ninth").values("flood:count", "n"), iota(3));
}

TEST_F(SessionTest, Of255SessionsThoseWithAUseForAProcessGetItsRings) {
  for (int n = 0; n < 253; ++n) begin_in_memory(std::to_string(n), "other:" + std::to_string(n));
  begin("late", {"net:rx"});
  EXPECT_EQ(record_trace({}, "puppet", {"emit 1"}).values("net:tx", "n"), Numbers{1});
  ok(control().create("last"));
  EXPECT_TRUE(fails(shmtrace({"create", "extra"}), 1, "255 sessions, which is the limit"));
  EXPECT_EQ(shmtrace_json({"status"}).size(), 255U);
  EXPECT_EQ(end("late").values("net:rx", "n"), Numbers{1});
}

TEST_F(SessionTest, RecordGetsARingAheadOfEightOtherSessions) {
  for (int n = 0; n < 8; ++n) begin_in_memory(std::to_string(n), "*");
  EXPECT_EQ(record_trace({}, "puppet", {"emit 1"}).values("net:tx", "n"), Numbers{1});
}

TEST_F(SessionTest, ParallelRecordingsNeverSeeEachOther) {
  constexpr int kRecordings = 12;
  Puppet bystander;
  std::vector<Puppet> apps;
  apps.reserve(kRecordings);
  for (int n = 0; n < kRecordings; ++n) {
    apps.emplace_back(
        Args{installed("bin/shmtrace"), "record", "-o", scratch(std::to_string(n)), "--", program("puppet")},
        ProcessOptions{});
  }
  EXPECT_EQ(shmtrace_json({"status"}).at(0)["on_full"].string(), "wait");
  EXPECT_EQ(enabled(bystander.pid()), Args{});
  bystander.order("emit -1");
  for (int n = 0; n < kRecordings; ++n) apps[n].order("emit " + std::to_string(n));
  for (int n = 0; n < kRecordings; ++n) apps[n].order("spawn " + std::to_string(n));
  for (Puppet& app : apps) app.close_stdin();
  for (int n = 0; n < kRecordings; ++n) {
    EXPECT_EQ(apps[n].wait().status, 0);
    const Trace trace = read_trace(scratch(std::to_string(n)));
    EXPECT_EQ(trace.values("net:rx", "n"), (Numbers{n, n}));
  }
  EXPECT_TRUE(shmtrace_json({"status"}).empty());
}

TEST_F(SessionTest, RecordingAPidLeavesTheProcessAsItWas) {
  Puppet app;
  begin("s", {"net:rx"});
  const std::string listed = shmtrace_ok({"list"}).out;
  // More often than the process has rings.
  for (int n = 0; n < 10; ++n) {
    const std::string directory = scratch(std::to_string(n));
    Process recorder = start_shmtrace({"record", "-o", directory, "--pid", app.pid_text()});
    recorder.wait_for_stderr("recording process");
    if (n == 0) {
      EXPECT_EQ(status("record-" + recorder.pid_text())["on_full"].string(), "discard");
    }
    app.order("emit " + std::to_string(n));
    EXPECT_EQ(recorder.stop(SIGINT).status, 0);
    EXPECT_EQ(read_trace(directory).values("db:query", "n"), Numbers{n});
  }
  EXPECT_EQ(shmtrace_ok({"list"}).out, listed);
  EXPECT_EQ(shmtrace_json({"status"}).size(), 1U);
  const Trace trace = end("s");
  EXPECT_EQ(trace.values("net:rx", "n"), iota(10));
  EXPECT_EQ(trace.names().size(), 10U);
}

// Sub-buffers carry only part of a session's id, which comes round again within this many sessions. The main
// thread holds one from the first session throughout.
TEST_F(SessionTest, RingReusedByHundredsOfSessionsNeverShowsAnothersEvents) {
  Puppet app;
  app.order("spin 2");
  begin_in_memory("first", "net:*");
  app.order("emit 1");
  ok(control().destroy("first"));
  int64_t newest_before = 0;
  for (int turn = 0; turn < 300; ++turn) {
    SCOPED_TRACE(turn);
    const std::string marker = "spin:" + std::to_string(turn % 3);
    const std::string directory = scratch(std::to_string(turn));
    // Most sessions are destroyed with their events unread.
    const bool collected = turn % 10 == 9;
    shmtrace_session_options options{};
    options.output = collected ? directory.c_str() : nullptr;
    ok(control().create("s", options));
    ok(control().enable("s", marker));
    ok(control().start("s"));
    app.order("await 20");
    if (!collected) {
      ok(control().stop("s"));
      ASSERT_GT(info("s").unread, 0U);
      ASSERT_EQ(info("s").lost, 0U);
    }
    ok(control().destroy("s"));
    if (!collected) continue;

    const Trace trace = read_trace(directory);
    const Numbers numbers = sorted(trace.values(marker, "n"));
    ASSERT_FALSE(numbers.empty());
    ASSERT_EQ(trace.names(), Args(numbers.size(), marker));
    ASSERT_EQ(trace.lost, 0U);
    // Each of the two threads may have been between taking a number and emitting it.
    ASSERT_GT(numbers.at(2), newest_before);
    newest_before = numbers.back();
  }
}

using ControlLibraryTest = SessionTest;

TEST_F(ControlLibraryTest, ErrorsComeBackAsCodesWithMessages) {
  const auto expect = [](const shmtrace::Result& result, shmtrace_code code, const char* message) {
    EXPECT_EQ(result.code, code) << result.message;
    EXPECT_TRUE(contains(result.message, message));
  };
  expect(control().start("s"), SHMTRACE_NO_SESSION, "there is no session 's'");
  expect(control().create("s", "/proc/trace"), SHMTRACE_FAILED, "/proc/trace");
  EXPECT_EQ(ok(control().create("s")), "");
  expect(control().create("s"), SHMTRACE_SESSION_EXISTS, "session 's' exists");
  expect(control().create(""), SHMTRACE_INVALID, "a session's name");
  expect(control().wait("s", 1'000'000'000), SHMTRACE_NO_COLLECTOR, "has no collector");
  expect(control().flush("s"), SHMTRACE_OK, "has no collector");
  expect(control().enable("s", "net:*"), SHMTRACE_OK, "no marker matches 'net:*'");
  expect(control().disable("s", "net:*", -1), SHMTRACE_FAILED, "there is no process -1");
  shmtrace_rule_options rule{};
  rule.filter = "n >";
  expect(control().enable("s", "net:*", rule), SHMTRACE_INVALID, "column 4");
  expect(Control("no-such-user").start("s"), SHMTRACE_INVALID, "there is no user");
  EXPECT_EQ(shmtrace_marker_enable(control().get(), nullptr, nullptr, nullptr), SHMTRACE_INVALID);
  EXPECT_EQ(shmtrace_session_status(control().get(), "s", nullptr), SHMTRACE_INVALID);
  EXPECT_EQ(shmtrace_session_start(nullptr, "s"), SHMTRACE_INVALID);
}

TEST_F(ControlLibraryTest, WaitTimesOutWhileTheCollectorIsStoppedAndThenSucceeds) {
  Puppet app;
  Process collector = start_collector(scratch("t"));
  ok(control().enable("default", "flood:*", app.pid()));
  collector.suspend();
  app.order("count 50");
  EXPECT_EQ(control().wait("default", 20'000'000).code, SHMTRACE_TIMED_OUT);
  EXPECT_TRUE(fails(shmtrace({"flush", "--timeout", "20ms"}), 1, "did not finish in time"));
  EXPECT_EQ(info("default").unread, 50U);
  collector.signal(SIGCONT);
  ok(control().wait("default", 60'000'000'000));
  EXPECT_EQ(info("default").unread, 0U);
  EXPECT_EQ(info("default").collector_pid, collector.pid());
  EXPECT_EQ(read_trace(scratch("t")).values("flood:count", "n"), iota(50));
}

TEST_F(ControlLibraryTest, ListsAndTogglesAnotherProcessesMarkers) {
  const Puppet app;
  ok(control().enable("default", "net:*", app.pid()));
  ok(control().disable("default", "net:rx", app.pid()));
  Args on;
  const auto visit = [](void* names, int32_t /*pid*/, const char* name, int is_on) {
    if (is_on != 0) static_cast<Args*>(names)->emplace_back(name);
  };
  EXPECT_EQ(shmtrace_marker_list(control().get(), app.pid(), visit, &on), SHMTRACE_OK);
  EXPECT_EQ(on, Args{"net:tx"});
}

TEST_F(ControlLibraryTest, TraceDirectoryIsFreeAsSoonAsDestroyReturns) {
  for (int turn = 0; turn < 20; ++turn) {
    ok(control().create("s", scratch("t")));
    ok(control().destroy("s"));
    EXPECT_EQ(run({"flock", "--nonblock", scratch("t"), "rm", "-r", scratch("t")}).status, 0);
  }
}

TEST_F(ControlLibraryTest, TogglingWithEverNewFiltersFillsNoTable) {
  const Puppet app;
  for (int n = 0; n < 300; ++n) {
    const std::string filter = "n == " + std::to_string(n);
    shmtrace_rule_options rule{};
    rule.filter = filter.c_str();
    ok(control().enable("default", "net:rx", rule));
  }
  EXPECT_EQ(status("default")["rules"].size(), 1U);
}

}  // namespace
}  // namespace shmtrace::test
