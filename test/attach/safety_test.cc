// A process that is attached to notices nothing, and one that is in doubt is left alone.
#include <sys/ptrace.h>

#include <string>

#include "ctl/attach/held_thread.h"
#include "ctl/attach/obstacles.h"
#include "test/attach/attach_fixture.h"

namespace shmtrace::test {
namespace {

class Unharmed : public AttachTest {};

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
  Process first = start_shmtrace(record_arguments(writer.pid(), {}));
  Process second = start_shmtrace(record_arguments(loader.pid(), {}));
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

TEST_F(Refused, NothingIsLoadedWithoutAttachOrAfterAMistake) {
  Process puppet = launch({program("puppet")});
  EXPECT_TRUE(contains(shmtrace({"record", "--pid", puppet.pid_text(), "--malloc"}).err, "add --attach"));
  EXPECT_TRUE(contains(shmtrace({"record", "--attach", "--", "true"}).err, "--attach needs --pid"));
  const std::string old_trace = record_ok({}, {"true"}).directory;
  EXPECT_TRUE(contains(shmtrace({"record", "-o", old_trace, "--pid", puppet.pid_text(), "--attach"}).err,
                       "already holds a trace"));
  EXPECT_FALSE(contains(proc_file(puppet.pid(), "maps"), "libshmtrace"));
}

}  // namespace
}  // namespace shmtrace::test
