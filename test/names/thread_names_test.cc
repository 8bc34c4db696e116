// Threads have their last names in every source, and --sched follows them across exec.

#include <sys/resource.h>

#include <map>

#include "test/names/names_fixture.h"

namespace shmtrace::test {
namespace {

class ThreadNames : public NamesTest {
 protected:
  /// By thread, as babeltrace2 reads them.
  static Names last_names(const std::string& trace) {
    std::map<int32_t, std::string> last;
    for (const TraceEvent& note : read_trace(trace).named("shmtrace:thread_name"))
      last[note.tid] = note.string("name");
    Names names;
    for (const auto& [tid, name] : last) names.insert(name);
    return names;
  }

  static inline const Names kAllNames = {"app", "by-another", "by-itself"};
};

TEST_F(ThreadNames, ThreadsThatAreAliveAtExitOrExecHaveTheirLastNames) {
  shell("gcc -DMARKERS $P/threads.c -I" + installed("include") + " " + installed("lib/libshmtrace.a") +
        " -o app");
  for (const Args& end : {Args{}, Args{"exec", "true"}}) {
    Names names = last_names(record_ok({}, concat({scratch("app")}, end)).directory);
    names.insert("app");
    EXPECT_EQ(names, kAllNames);
  }
  const Result alone = run_ok({scratch("app")}, {.env = {"SHMTRACE_ENABLE=*"}});
  const std::string shown = shmtrace_ok({"inspect", std::to_string(alone.pid)}).out;
  EXPECT_TRUE(contains(shown, " by-itself:") && contains(shown, " by-another:")) << shown;
}

/// A static program takes no preload, so all that is known of it comes from the kernel.
class SchedNames : public ThreadNames {
 protected:
  void SetUp() override {
    const Recording probe = record_command({"--sched"}, {"true"});
    if (contains(probe.err, "perf_event_open")) GTEST_SKIP() << probe.err;
    shell("gcc -static $P/threads.c -o app");
  }

  Names reported_threads(const std::string& trace) const {
    Names names;
    for (const Value& row : report_rows({"--sched", trace}, "")) names.insert(row["name"].string());
    return names;
  }
};

TEST_F(SchedNames, ProgramWithNoRuntimeHasNamedThreadsInEveryView) {
  const std::string trace = record_app({"--sched"}).directory;
  EXPECT_EQ(last_names(trace), kAllNames);
  EXPECT_EQ(reported_threads(trace), kAllNames);
  Names exported;
  const Value timeline = parse_json(shmtrace_ok({"export", "--format", "chrome", "-o", "-", trace}).out);
  for (const Value& event : timeline["traceEvents"].items()) {
    if (event["ph"].string() == "M" && event["args"].has("name"))
      exported.insert(event["args"]["name"].string());
  }
  for (const std::string& name : kAllNames) EXPECT_TRUE(exported.contains(name)) << name;
  EXPECT_TRUE(
      contains(shmtrace_ok({"print", "--filter", "$thread == \"by-another\"", trace}).out, "sched:exit"));
}

TEST_F(SchedNames, RunningProcessHasTheNamesThatItsThreadsTookEarlier) {
  Process app({scratch("app"), "wait"});
  app.expect_line("named");
  Process recorder = start_shmtrace({"record", "--sched", "--pid", app.pid_text(), "-o", scratch("trace")});
  recorder.wait_for_stderr("recording process");
  app.finish();
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_EQ(reported_threads(scratch("trace")), kAllNames);
}

TEST_F(SchedNames, EveryThreadEndsWhenAnotherThanTheFirstCallsExec) {
  const Recording recording = record_ok({"--sched"}, {scratch("app"), "thread-exec", "sleep", "0.05"});
  EXPECT_EQ(warnings_of(recording), Args{});
  std::map<int32_t, TraceEvent> last;
  for (const TraceEvent& event : recording.trace().events) {
    if (event.name.starts_with("sched:")) last[event.tid] = event;
  }
  ASSERT_EQ(last.size(), 4U);
  const TraceEvent end = last.at(last.begin()->second.pid);
  for (const auto& [tid, event] : last) {
    EXPECT_EQ(event.name, "sched:exit");
    EXPECT_TRUE(tid == end.pid || event.time + 50'000'000 < end.time) << event;
  }
  EXPECT_EQ(reported_threads(recording.directory), (Names{"app", "by-another", "by-itself", "sleep"}));
}

TEST_F(SchedNames, SetuidProgramThatEndsTheRecordingIsNamed) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can make a program that is setuid to another user";
  shell("cp $(command -v cat) other; chown nobody other; chmod u+s other");
  if (!contains(run_ok({scratch("other"), "/proc/self/status"}).out, "Uid:\t0\t65534"))
    GTEST_SKIP() << "nosuid";
  int traces = 0;
  for (const Args& before : {Args{}, Args{scratch("app"), "exec"}, Args{scratch("app"), "thread-exec"}}) {
    const Args options = {"record", "--sched", "-o", scratch("trace" + std::to_string(++traces)), "--"};
    Process recorder = start_shmtrace(concat(concat(options, before), {scratch("other")}));
    recorder.wait_for_stderr("setuid");
    const Args warnings = warnings_of(recorder.finish());
    // The command's own file is checked before it runs too, in case it ends too soon to be seen alive.
    ASSERT_TRUE(warnings.size() == 1 || (before.empty() && warnings.size() == 2)) << warnings.size();
    for (const std::string& warning : warnings)
      EXPECT_TRUE(contains(warning, "--sched") && contains(warning, "other"));
  }
}

TEST_F(SchedNames, BuffersShrinkTogetherWhenLockedMemoryIsShort) {
  if (geteuid() != 0) GTEST_SKIP() << "an ordinary user's buffers always fit the kernel's allowance";
  // Without the right to lock memory, root's large buffers do not all fit in this limit and the kernel's
  // allowance.
  Process recorder({"setpriv", "--bounding-set=-ipc_lock", installed("bin/shmtrace"), "record", "--sched",
                    "-o", scratch("trace"), "--", scratch("app"), "wait"},
                   {.before_exec = set_limit(RLIMIT_MEMLOCK, uint64_t{4} << 20)});
  recorder.expect_line("named");
  std::multiset<uint64_t> sizes;
  for (const std::string& line : split_lines(read_file("/proc/" + recorder.pid_text() + "/maps"))) {
    if (line.ends_with("[perf_event]"))
      sizes.insert(std::stoull(line.substr(line.find('-') + 1), nullptr, 16) -
                   std::stoull(line, nullptr, 16));
  }
  EXPECT_EQ(warnings_of(recorder.finish()), Args{});
  ASSERT_EQ(sizes.size(), static_cast<size_t>(sysconf(_SC_NPROCESSORS_ONLN)));
  EXPECT_EQ(*sizes.begin(), *sizes.rbegin());
}

}  // namespace
}  // namespace shmtrace::test
