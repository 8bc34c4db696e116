// A process that is attached to notices nothing, and one that is in doubt is left alone.
#include <sched.h>
#include <sys/ptrace.h>

#include <algorithm>
#include <string>

#include "ctl/attach/held_thread.h"
#include "ctl/attach/obstacles.h"
#include "test/attach/attach_fixture.h"

namespace shmtrace::test {
namespace {

class Unharmed : public AttachTest {
 protected:
  static void await_sleeper(const Process& busy) {
    wait_until(
        [&] {
          return std::ranges::any_of(
              list_directory("/proc/" + busy.pid_text() + "/task"), [&](const std::string& tid) {
                return proc_file(busy.pid(), "task/" + tid + "/syscall").starts_with("34 ");
              });
        },
        "a thread in pause()");
  }
  static std::string sleeper_of(const Process& busy) {
    Args threads = list_directory("/proc/" + busy.pid_text() + "/task");
    std::erase(threads, busy.pid_text());
    return threads.at(0);
  }
  void expect_sleeper_is_left_alone(const Process& busy) {
    const auto sleeps = [&] {
      return between(proc_file(busy.pid(), "task/" + sleeper_of(busy) + "/status"), "\nvoluntary_ctxt", "\n");
    };
    wait_until([&] { return contains(proc_file(busy.pid(), "stat"), ") S "); });
    const std::string before = sleeps();
    EXPECT_EQ(visit(busy.pid(), {"--locks"}).status, 0);
    EXPECT_EQ(sleeps(), before);
  }
};

TEST_F(Unharmed, WhateverTheProgramIsDoing) {
  for (const std::string& activity : kActivities) {
    SCOPED_TRACE(activity);
    Process busy = launch_busy(activity);
    const Snapshot before(busy.pid(), "plugin.so");
    for (int round = 0; round < 2; ++round) {
      const Result result =
          visit(busy.pid(), {"--malloc", "--locks", "--patch", "think", "--patch", "plugin_leak"});
      EXPECT_EQ(result.status, 0) << result;
      EXPECT_FALSE(contains(result.err, "keeps its changes"));
    }
    EXPECT_EQ(before.changes_in(busy.pid()), 0U);
    expect_clean_end(busy);
  }
}

TEST_F(Unharmed, AFullStackGrowsOrIsLeftAlone) {
  Process busy = launch_busy("full_stacks");
  const Result result = visit(busy.pid(), {"--malloc"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(journals(), 0U);
  expect_clean_end(busy);
}

TEST_F(Unharmed, NoChildIsForkedWhileOurLibrariesAreLoaded) {
  for (int round = 0; round < 5; ++round) {
    Process busy = launch_busy("fork_during_loads");
    await_sleeper(busy);
    EXPECT_EQ(visit(busy.pid(), {"--malloc"}).status, 0);
    expect_clean_end(busy);
  }
}

TEST_F(Unharmed, AnotherThreadMayExecDuringThePause) {
  Process busy = launch_busy("exec_when_traced");
  await_sleeper(busy);
  // The program may miss a pause.
  wait_until([&] {
    const Result result = visit(busy.pid(), {"--malloc"});
    EXPECT_TRUE(result.status == 0 || contains(result.err, "begun another program")) << result;
    EXPECT_FALSE(contains(result.err, "keeps its changes"));
    return !contains(proc_file(busy.pid(), "cmdline"), "exec_when_traced");
  });
  busy.expect_line("ready");
  expect_clean_end(busy);
}

TEST_F(Unharmed, ATimeOutThatStartsOverIsAvoidedOrWarnedOf) {
  const auto said_about = [&](const std::string& activity) {
    Process busy = launch_busy(activity);
    if (activity.ends_with("sleeper")) await_sleeper(busy);
    wait_until([&] { return contains(proc_file(busy.pid(), "stat"), ") S "); });
    return visit(busy.pid(), {"--locks"}).err;
  };
  EXPECT_TRUE(contains(said_about("epoll_wait"), "a time-out of 1 h, which the pause made start over"));
  EXPECT_TRUE(contains(said_about("sigtimedwait"), "a time-out of 1 h"));
  EXPECT_TRUE(contains(said_about("recv"), "a socket's time-out"));
  for (const char* activity : {"epoll_wait+sleeper", "nanosleep", "poll", "read"})
    EXPECT_FALSE(contains(said_about(activity), "time-out")) << activity;
}

TEST_F(Unharmed, AThreadThatOftenWakesIsPassedOverForAnIdleOne) {
  Process busy = launch_busy("read+napper");
  await_sleeper(busy);
  expect_sleeper_is_left_alone(busy);
}

TEST_F(Unharmed, ARealTimeThreadIsPassedOver) {
  Process busy = launch_busy("epoll_wait+sleeper");
  await_sleeper(busy);
  const sched_param priority{1};
  if (sched_setscheduler(std::stoi(sleeper_of(busy)), SCHED_FIFO, &priority) != 0)
    GTEST_SKIP() << "this user may not use SCHED_FIFO";
  expect_sleeper_is_left_alone(busy);
}

TEST_F(Unharmed, AProcessIsNamedAfterItsMainThreadWhicheverWasPaused) {
  Process busy = launch_busy("epoll_wait+sleeper");
  await_sleeper(busy);
  EXPECT_EQ(visit(busy.pid(), {"--locks"}).status, 0);
  EXPECT_EQ(rows_with(shmtrace_json({"print", trace()}), "name", "shmtrace:process_start")
                .at(0)["fields"]["name"]
                .string(),
            "busy");
}

TEST_F(Unharmed, APendingDlerrorIsKept) {
  Process puppet = launch({program("puppet")});
  EXPECT_EQ(ask(puppet, "load /no/such/library"), "1");
  EXPECT_EQ(visit(puppet.pid(), {"--malloc"}).status, 0);
  EXPECT_EQ(ask(puppet, "had_error"), "1");
  EXPECT_EQ(visit(puppet.pid(), {"--locks"}).status, 0);
  EXPECT_EQ(ask(puppet, "had_error"), "0");
}

TEST_F(Unharmed, NoThreadDescriptorHandlerOrMappingIsLeftBehind) {
  Process puppet = launch({program("puppet")});
  const std::string folder = "/proc/" + puppet.pid_text();
  const auto signals = [&] {
    const std::string status = proc_file(puppet.pid(), "status");
    return status.substr(status.find("SigBlk"), status.find("CapInh") - status.find("SigBlk"));
  };
  const std::string signals_before = signals();
  Process tool = attach(puppet, {"--malloc", "--locks"});
  EXPECT_EQ(list_directory(folder + "/task").size(), 1U);
  EXPECT_EQ(list_directory(folder + "/fd"), (Args{"0", "1", "2"}));
  EXPECT_EQ(signals(), signals_before);
  EXPECT_TRUE(contains(proc_file(puppet.pid(), "status"), "TracerPid:\t0"));
  finish(tool);
  const std::string maps = proc_file(puppet.pid(), "maps");
  EXPECT_EQ(visit(puppet.pid(), {"--malloc", "--locks"}).status, 0);
  EXPECT_EQ(proc_file(puppet.pid(), "maps"), maps);
}

#ifdef __x86_64__
// The tool stops no thread that it sees in a write, so this stops one as if the write had only just begun.
TEST_F(Unharmed, AWriteThatIsCutShortIsNoticed) {
  for (const std::string activity : {"write", "read"}) {
    Process busy = launch_busy(activity);
    wait_until(
        [&] { return proc_file(busy.pid(), "syscall").starts_with(activity == "write" ? "1 0x4" : "0 "); });
    EXPECT_EQ(ctl::HeldThread(busy.pid()).has_cut_a_write(), activity == "write");
  }
}
#endif

TEST_F(Unharmed, ChildrenOfLaterForksGetNoSegmentUntilTheyAreAttachedTo) {
  Process puppet = launch({program("puppet")});
  EXPECT_EQ(visit(puppet.pid(), {"--malloc"}).status, 0);
  const Args files = list_directory(shm_dir());
  const pid_t child = std::stoi(ask(puppet, "orphan"));
  EXPECT_EQ(list_directory(shm_dir()), files);
  Process tool = start_shmtrace(record_arguments(child, {"--malloc"}));
  tool.wait_for_stderr("recording process");
  ASSERT_EQ(kill(child, SIGUSR1), 0);
  const pid_t grandchild = std::stoi(puppet.read_line());
  finish(tool);
  EXPECT_EQ(values(of_process(read_trace(trace()).named("malloc:malloc"), grandchild), "size"),
            (Numbers{6, 1001}));
}

TEST_F(Unharmed, TheNextCommandUndoesWhatAKilledToolLeft) {
  Process puppet = launch({program("puppet")});
  const Snapshot before(puppet.pid());
  for (const char* command : {"list", "clean"}) {
    Process tool = attach(puppet, {"--malloc"});
    const pid_t child = std::stoi(ask(puppet, "fork"));
    shmtrace_ok({command});
    EXPECT_GT(before.changes_in(child), 0U) << "a live tool's changes must stay";
    tool.stop(SIGKILL);
    EXPECT_EQ(ask(puppet, "leak"), "0");
    EXPECT_TRUE(
        contains(shmtrace_ok({command}).err, "undid what an earlier 'record --attach' left in 2 processes"));
    EXPECT_EQ(before.changes_in(puppet.pid()) + before.changes_in(child) + journals(), 0U);
  }
}

TEST_F(Unharmed, AProcessThatIsStoppedAtTheEndIsRestoredLater) {
  Process puppet = launch({program("puppet")});
  const Snapshot before(puppet.pid());
  Process tool = attach(puppet, {"--malloc"});
  puppet.suspend();
  EXPECT_TRUE(contains(tool.stop(SIGINT).err, "until 'shmtrace clean' can undo them: it is stopped"));
  puppet.signal(SIGCONT);
  EXPECT_EQ(ask(puppet, "leak"), "0");
  shmtrace_ok({"clean"});
  EXPECT_EQ(before.changes_in(puppet.pid()) + journals(), 0U);
}

TEST_F(Unharmed, AProcessThatConfinesItselfMeanwhileIsNotTouchedAgain) {
  Process puppet = launch({program("puppet")});
  Process tool = attach(puppet, {"--malloc"});
  EXPECT_EQ(ask(puppet, "confine openat"), "0");
  EXPECT_TRUE(contains(tool.stop(SIGINT).err, "it has installed a seccomp filter since"));
  EXPECT_EQ(ask(puppet, "leak"), "0");
  EXPECT_EQ(journals(), 0U);
}

TEST_F(Unharmed, ItsOwnerIsToldOfAProcessThatStopsBeingDumpable) {
  const uid_t user = geteuid() == 0 ? kNobody : geteuid();
  const ProcessOptions as_user{.directory = "/", .before_exec = drop_root_to(user)};
  run_ok({"cp", "-rL", installed("bin"), installed("lib"), program("puppet"), scratch()});
  run_ok({"chown", "-R", std::to_string(user), scratch(), shm_dir()});
  Process puppet = launch({scratch("puppet")}, as_user);
  Process tool(concat({scratch("bin/shmtrace")}, record_arguments(puppet.pid(), {"--malloc"})), as_user);
  tool.wait_for_stderr("recording process");
  ask(puppet, "hide");
  EXPECT_TRUE(contains(tool.stop(SIGINT).err, "keeps its changes, switched off: it is no longer dumpable"));
  EXPECT_EQ(ask(puppet, "leak"), "0");
}

class Refused : public AttachTest {
 protected:
  void expect_refusal(const Process& target, const std::string& reason, const Args& options = {"--malloc"}) {
    const Result result = visit(target.pid(), options);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_TRUE(contains(result.err, reason));
    EXPECT_FALSE(exists(trace()));
    EXPECT_EQ(journals(), 0U);
    EXPECT_TRUE(is_alive(target.pid()));
  }
};

TEST_F(Refused, AStaticProgram) {
  write_file(scratch("idle.c"),
             "#include <unistd.h>\nint main() { return write(1, \"ready\\n\", 6) + pause(); }\n");
  run_ok({"gcc", "-static", "-o", scratch("idle"), scratch("idle.c")});
  expect_refusal(launch({scratch("idle")}), "it is static");
}

TEST_F(Refused, AProcessWithNoLockableMemoryLeft) {
  write_file(scratch("locked.c"), R"(#include <sys/mman.h>
    #include <sys/prctl.h>
    #include <unistd.h>
    int main() {
      prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
      return mlockall(MCL_CURRENT | MCL_FUTURE) || write(1, "ready\n", 6) + pause();
    })");
  run_ok({"gcc", "-o", scratch("locked"), scratch("locked.c")});
  expect_refusal(launch({scratch("locked")}, {.before_exec = limit_locking(8UL << 20)}),
                 "raise its 'ulimit -l'", {"--patch", "main"});
}

TEST_F(Refused, AProgramOfAnotherArchitecture) {
  // write(1, text, 6), and then pause() for ever.
  write_file(scratch("idle.s"),
             ".globl _start\n_start: mov $4, %eax; mov $1, %ebx; mov $text, %ecx; mov $6, %edx; int $0x80\n"
             "1: mov $29, %eax; int $0x80; jmp 1b\ntext: .ascii \"ready\\n\"\n");
  run_ok({"gcc", "-m32", "-static", "-nostdlib", "-o", scratch("idle"), scratch("idle.s")});
  if (run({"timeout", "0.2", scratch("idle")}).out != "ready\n")
    GTEST_SKIP() << "the kernel runs no 32-bit code";
  expect_refusal(launch({scratch("idle")}), "it is not an x86-64 program");
}

TEST_F(Refused, AProcessThatIsNotDumpable) {
  Process puppet = launch({program("puppet")});
  ask(puppet, "hide");
  expect_refusal(puppet, "it is not dumpable");
}

TEST_F(Refused, AProcessThatCannotSeeOurLibraries) {
  Process puppet = launch({program("puppet")});
  if (ask(puppet, "chroot " + scratch()) != "0") GTEST_SKIP() << "needs root";
  expect_refusal(puppet, "it does not see our ");
}

TEST_F(Refused, AProcessThatIsStoppedOrTraced) {
  Process puppet = launch({program("puppet")});
  puppet.suspend();
  expect_refusal(puppet, "it is stopped; continue it with 'kill -CONT " + puppet.pid_text() + "'");
  puppet.signal(SIGCONT);
  Process traced = launch({program("puppet")});
  ASSERT_EQ(ptrace(PTRACE_SEIZE, traced.pid(), 0, 0), 0);
  expect_refusal(traced, "process " + std::to_string(getpid()) + " is tracing it");
}

TEST_F(Refused, AProcessUnderSeccompUnlessForced) {
  Process puppet = launch({program("puppet")});
  EXPECT_EQ(ask(puppet, "confine reboot"), "0");
  const Snapshot before(puppet.pid());
  force_.clear();
  expect_refusal(
      puppet, "use --profile, or restart it under 'shmtrace record', or take that risk with --force-attach");
  Process tool = attach(puppet, {"--malloc", "--force-attach"});
  ask(puppet, "leak");
  finish(tool);
  EXPECT_EQ(read_trace(trace()).count("malloc:malloc"), 2U);
  EXPECT_EQ(before.changes_in(puppet.pid()), 0U);
}

// No test may change the setting, so only the wording is checked.
TEST_F(Refused, YamaIsExplained) {
  EXPECT_TRUE(contains(ctl::explain_yama(1), "only its ancestors and processes with CAP_SYS_PTRACE"));
  EXPECT_TRUE(contains(ctl::explain_yama(3), "forbids all attaching"));
}

TEST_F(Refused, AProcessThatNeverComesToASafePoint) {
  Process writer = launch_busy("write");
  Process loader = launch_busy("loader");
  wait_until([&] { return proc_file(writer.pid(), "syscall").starts_with("1 "); }, "the write");
  wait_until([&] { return proc_file(loader.pid(), "syscall").starts_with("34 "); }, "the pause");
  Process first = start_shmtrace(record_arguments(writer.pid(), {"--locks"}));
  Process second = start_shmtrace(record_arguments(loader.pid(), {"--locks"}));
  EXPECT_TRUE(contains(first.wait().err, "at a safe point; they were mostly in a write"));
  EXPECT_TRUE(contains(second.wait().err, "at a safe point; they were mostly inside libc"));
  expect_clean_end(writer);
  expect_clean_end(loader);
}

TEST_F(Refused, ASecondToolAtTheSameTime) {
  Process puppet = launch({program("puppet")});
  Process tool = attach(puppet, {"--malloc"});
  const pid_t child = std::stoi(ask(puppet, "fork"));
  for (const pid_t pid : {puppet.pid(), child})
    EXPECT_TRUE(contains(visit(pid, {"--locks"}).err, "another 'record --attach' is recording it"));
  finish(tool);
}

TEST_F(Refused, MallocOfAProgramThatHasItsOwn) {
  write_file(
      scratch("own.c"),
      "void* __libc_malloc(unsigned long); void* malloc(unsigned long n) { return __libc_malloc(n); }");
  run_ok({"gcc", "-D_GNU_SOURCE", "-o", scratch("own"), scratch("own.c"), runfile("test/attach/puppet.c")});
  Process puppet = launch({scratch("own")});
  expect_refusal(puppet, "has a malloc of its own");
  EXPECT_EQ(visit(puppet.pid(), {"--locks"}).status, 0);
}

TEST_F(Refused, NewPatchesWhereThoseOfTheLaunchHaveStayed) {
  // The first recording ends with the shell, which leaves the program running.
  Process first = start_shmtrace({"record", "--no-follow", "-o", scratch("first"), "--patch", "think", "--",
                                  "sh", "-c", R"("$0" signals & read line; echo $!)", program("busy")});
  first.expect_line("ready");
  const pid_t pid = std::stoi(ask(first, ""));
  first.wait_for_stderr("patched 1 function");
  const Snapshot patched(pid);
  EXPECT_TRUE(contains(visit(pid, {"--patch", "compute"}).err, "it was patched at launch"));
  EXPECT_EQ(visit(pid, {"--malloc"}).status, 0);
  EXPECT_EQ(patched.code_bytes_changed_in(pid) + journals(), 0U);
  shmtrace_ok({"record", "--force", "-o", trace(), "--pid", std::to_string(pid), "--duration", "200ms"});
  EXPECT_EQ(rows_with(shmtrace_json({"report", trace()}), "name", "think").size(), 1U);
  EXPECT_EQ(kill(pid, SIGTERM), 0);
}

TEST_F(Refused, NothingIsLoadedWithoutAttachOrAfterAMistake) {
  Process puppet = launch({program("puppet")});
  EXPECT_TRUE(contains(shmtrace({"record", "--pid", puppet.pid_text(), "--malloc"}).err, "add --attach"));
  EXPECT_TRUE(contains(shmtrace({"record", "--attach", "--", "true"}).err, "--attach needs --pid"));
  EXPECT_TRUE(contains(visit(puppet.pid(), {}).err, "--attach is for --malloc"));
  const std::string old_trace = record_ok({}, {"true"}).directory;
  EXPECT_TRUE(contains(shmtrace({"record", "-o", old_trace, "--pid", puppet.pid_text(), "--attach"}).err,
                       "already holds a trace"));
  EXPECT_FALSE(contains(proc_file(puppet.pid(), "maps"), "libshmtrace"));
}

}  // namespace
}  // namespace shmtrace::test
