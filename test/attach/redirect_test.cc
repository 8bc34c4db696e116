// --malloc and --locks on programs that are already running.
#include <algorithm>
#include <map>
#include <string>

#include "test/attach/attach_fixture.h"

namespace shmtrace::test {
namespace {

constexpr char kJemalloc[] = "LD_PRELOAD=libjemalloc.so.2";

class Redirect : public AttachTest {
 protected:
  using Leaks = std::map<std::string, int64_t>;  // Bytes, by function.

  Leaks leaks() const {
    Leaks found;
    for (const Value& row : shmtrace_json({"report", "--malloc", trace()})) {
      if (row["leaked_bytes"].integer() != 0) found[row["name"].string()] += row["leaked_bytes"].integer();
    }
    return found;
  }

  void expect_recorded_and_restored(Process& puppet) {
    const Snapshot before(puppet.pid());
    Process tool = attach(puppet, {"--malloc", "--locks"});
    ask(puppet, "leak");
    ask(puppet, "leak");
    EXPECT_GT(before.changes_in(puppet.pid()), 0U);
    EXPECT_TRUE(contains(finish(tool).err, "attached to process " + puppet.pid_text()));
    EXPECT_EQ(before.changes_in(puppet.pid()), 0U);
    EXPECT_EQ(journals(), 0U);

    EXPECT_EQ(leaks(), (Leaks{{"leak", 2002}}));
    const Trace events = read_trace(trace());
    EXPECT_EQ(events.values("malloc:malloc", "size"), (Numbers{6, 1001, 6, 1001}));
    EXPECT_EQ(events.count("malloc:free"), 4U);
    EXPECT_GE(events.count("lock:acquire"), 2U);
    EXPECT_EQ(ask(puppet, "leak"), "0");
  }
};

TEST_F(Redirect, RecordsAllocationsAndLocksAndCanAttachAgain) {
  for (const char* build : {"puppet", "puppet_bound_now", "puppet_not_pie"}) {
    SCOPED_TRACE(build);
    Process puppet = launch({program(build)});
    expect_recorded_and_restored(puppet);
    expect_recorded_and_restored(puppet);
    EXPECT_EQ(puppet.finish().status, 0);
  }
}

TEST_F(Redirect, ForwardsToTheProgramsOwnAllocator) {
  for (const char* build : {"puppet", "puppet_not_pie"}) {
    SCOPED_TRACE(build);
    Process puppet = launch({program(build)}, {.env = {kJemalloc}});
    ASSERT_TRUE(contains(proc_file(puppet.pid(), "maps"), "libjemalloc"));
    ask(puppet, std::string("load ") + program("plugin.so"));
    ask(puppet, "call");
    Process tool = attach(puppet, {"--malloc"});
    ask(puppet, "call");
    finish(tool);
    ask(puppet, "call");
    EXPECT_EQ(leaks(), (Leaks{{"plugin_leak", 2002}}));
    EXPECT_EQ(puppet.finish().status, 0);
  }
}

TEST_F(Redirect, LeavesAloneAModuleThatIsBoundToAnotherAllocator) {
  Process puppet = launch({program("puppet")}, {.env = {kJemalloc}});
  ask(puppet, "load_deep " + program("plugin.so"));
  ask(puppet, "call");  // Its malloc is now libc's, and its free is still unbound.
  Process tool = attach(puppet, {"--malloc"});
  ask(puppet, "call");
  ask(puppet, "leak");
  finish(tool);
  EXPECT_EQ(leaks(), (Leaks{{"leak", 1001}}));
  EXPECT_EQ(read_trace(trace()).count("malloc:free"), 2U);
  EXPECT_EQ(puppet.finish().status, 0);
}

TEST_F(Redirect, FollowsLibrariesThatComeAndGo) {
  Process puppet = launch({program("puppet")});
  Process tool = attach(puppet, {"--malloc"});
  for (const std::string& line :
       Args{"load " + program("plugin.so"), "call", "unload", "load " + program("plugin.so"), "call"})
    EXPECT_EQ(ask(puppet, line), "0");
  finish(tool);
  EXPECT_EQ(leaks()["plugin_leak"], 4004);
  EXPECT_EQ(read_trace(trace()).count("shmtrace:module_unload"), 1U);
  EXPECT_EQ(Snapshot(puppet.pid()).changes_in(puppet.pid()), 0U);
}

TEST_F(Redirect, ChildrenAreRecordedAndRestored) {
  Process puppet = launch({program("puppet")});
  const pid_t elder = std::stoi(ask(puppet, "fork"));
  const Snapshot before(puppet.pid());
  Process tool = attach(puppet, {"--malloc"});
  Numbers children;
  for (const char* kind : {"fork", "orphan", "fork_in_handler"})
    children.push_back(std::stoi(ask(puppet, kind)));
  for (const int64_t child : children) EXPECT_GT(before.changes_in(static_cast<pid_t>(child)), 0U);
  EXPECT_TRUE(contains(finish(tool).err, "it has 1 child already"));
  const Trace events = read_trace(trace());
  for (const int64_t child : children) {
    EXPECT_EQ(before.changes_in(static_cast<pid_t>(child)), 0U);
    EXPECT_EQ(values(of_process(events.named("malloc:malloc"), static_cast<pid_t>(child)), "size"),
              (Numbers{6, 1001}));
  }
  EXPECT_FALSE(contains(proc_file(elder, "maps"), "libshmtrace"));
}

TEST_F(Redirect, AnExecEndsTheAttachment) {
  Process puppet = launch({program("puppet")});
  Process tool = attach(puppet, {"--malloc"});
  puppet.write_line("exec");
  wait_until([&] { return proc_file(puppet.pid(), "comm") == "cat\n"; });
  EXPECT_EQ(ask(puppet, "echo"), "echo");
  finish(tool);
  EXPECT_EQ(read_trace(trace()).count("shmtrace:process_exec"), 1U);
  EXPECT_EQ(journals(), 0U);
}

TEST_F(Redirect, AProgramThatHasThePreloadKeepsIt) {
  Process puppet({program("puppet")}, {.env = {"LD_PRELOAD=" + installed("lib/libshmtrace-malloc.so")}});
  puppet.expect_line("ready");
  for (int round = 0; round < 2; ++round) {
    Process tool = attach(puppet, {"--malloc", "--locks"});
    ask(puppet, "leak");
    finish(tool);
    EXPECT_EQ(leaks(), (Leaks{{"leak", 1001}}));
    EXPECT_EQ(read_trace(trace()).count("lock:acquire"), 1U);
  }
}

TEST_F(Redirect, ReachesTheCompilersFunctionHooks) {
  Process puppet = launch({program("puppet_instrumented")});
  Process tool = attach(puppet, {"--only", "sell"});
  ask(puppet, "sell 1");
  ask(puppet, "sell 2");
  finish(tool);
  EXPECT_EQ(rows_with(shmtrace_json({"report", trace()}), "name", "sell").at(0)["calls"].integer(), 2);
}

TEST_F(Redirect, WorksAfterLibcWasReplacedOnTheDisk) {
  Process first = launch({program("puppet")});
  const std::string maps = proc_file(first.pid(), "maps");
  const size_t name = maps.find("/libc.so.6");
  const size_t path = maps.rfind(' ', name) + 1;
  run_ok({"cp", maps.substr(path, name - path) + "/libc.so.6", scratch()});
  Process puppet = launch({program("puppet")}, {.env = {"LD_LIBRARY_PATH=" + scratch()}});
  run_ok({"cp", "--remove-destination", program("plugin.so"), scratch("libc.so.6")});
  ASSERT_TRUE(contains(proc_file(puppet.pid(), "maps"), "libc.so.6 (deleted)"));
  Process tool = attach(puppet, {"--malloc"});
  ask(puppet, "leak");
  EXPECT_EQ(tool.stop(SIGINT).status, 0);
  EXPECT_EQ(read_trace(trace()).values("malloc:malloc", "size"), (Numbers{6, 1001}));
}

TEST_F(Redirect, RootActsAsTheUser) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  run_ok({"cp", "-rL", installed("bin"), installed("lib"), program("puppet"), scratch()});
  run_ok({"chmod", "-R", "a+rX", scratch()});
  ASSERT_EQ(chown(shm_dir().c_str(), kNobody, kNobody), 0);
  Process puppet = launch({scratch("puppet")}, {.directory = "/", .before_exec = drop_root_to(kNobody)});
  const Snapshot before(puppet.pid());
  const Args as_user = {"--malloc", "--user", std::to_string(kNobody)};
  Process tool(concat({scratch("bin/shmtrace")}, record_arguments(puppet.pid(), as_user)));
  tool.wait_for_stderr("recording process");
  ask(puppet, "leak");
  finish(tool);
  EXPECT_EQ(leaks(), (Leaks{{"leak", 1001}}));
  EXPECT_EQ(before.changes_in(puppet.pid()), 0U);

  // The user may forge a journal, but cannot make root touch a process of root's with it.
  const TempDir roots_directory("/dev/shm");
  const ProcessOptions elsewhere{.env = {"SHMTRACE_DIR=" + roots_directory.path()}};
  Process roots = launch({program("puppet")});
  const Snapshot roots_before(roots.pid());
  Process roots_tool = start_shmtrace(record_arguments(roots.pid(), {"--malloc"}), elsewhere);
  roots_tool.wait_for_stderr("recording process");
  run_ok({"sh", "-c", R"(cp "$0"/attached-* "$1")", roots_directory.path(), shm_dir()});
  EXPECT_TRUE(contains(shmtrace_ok({"clean", "--user", std::to_string(kNobody)}).err, "keeps its changes"));
  EXPECT_GT(roots_before.changes_in(roots.pid()), 0U);
  finish(roots_tool);
}

}  // namespace
}  // namespace shmtrace::test
