// --patch, --probe and --usdt on programs that are already running.
#include <string>

#include "test/attach/attach_fixture.h"

namespace shmtrace::test {
namespace {

class LivePatch : public AttachTest {
 protected:
  int64_t calls_of(const std::string& name) const {
    int64_t count = 0;
    for (const Value& row : rows_with(shmtrace_json({"report", trace()}), "name", name))
      count += row["calls"].integer();
    return count;
  }
};

TEST_F(LivePatch, ChangesOneByteOfEachFunctionAndPutsItBack) {
  Process puppet = launch({program("puppet")});
  const Snapshot before(puppet.pid());
  for (int round = 1; round <= 2; ++round) {
    Process tool = attach(puppet, {"--patch", "sell", "--patch", "leak"});
    EXPECT_EQ(before.code_bytes_changed_in(puppet.pid()), 2U);
    for (int call = 0; call < round; ++call) EXPECT_EQ(ask(puppet, "sell 10"), "15");
    ask(puppet, "leak");
    EXPECT_TRUE(contains(finish(tool).err, "patched 2 functions"));
    EXPECT_EQ(before.changes_in(puppet.pid()), 0U);
    EXPECT_EQ(calls_of("sell"), round);
    EXPECT_EQ(calls_of("leak"), 1);
  }
}

TEST_F(LivePatch, ALaterAttachmentMayProbeTheSameFunctionInAnotherWay) {
  Process puppet = launch({program("puppet")});
  EXPECT_EQ(visit(puppet.pid(), {"--patch", "sell"}).status, 0);
  EXPECT_EQ(visit(puppet.pid(), {"--probe", "sell(amount: i64)"}).status, 0);
  Process tool = attach(puppet, {"--probe", "sell(_, item: str) -> i64"});
  EXPECT_EQ(ask(puppet, "sell 10"), "15");
  finish(tool);
  const std::string text = shmtrace_ok({"print", trace()}).out;
  EXPECT_TRUE(contains(text, "apple"));
  EXPECT_TRUE(contains(text, "ret=15"));
  EXPECT_FALSE(contains(text, "amount"));
}

TEST_F(LivePatch, TheSameAttachmentAgainTakesNoMoreMemory) {
  Process puppet = launch({program("puppet")});
  std::vector<std::string> sizes;
  for (int round = 0; round < 5; ++round) {
    Process tool = attach(puppet, {"--patch", "leak", "--probe", "sell(amount: i64)"});
    ask(puppet, "sell " + std::to_string(round));
    finish(tool);
    EXPECT_EQ(read_trace(trace()).named("probe:sell").at(0).integer("amount"), round);
    sizes.push_back(between(proc_file(puppet.pid(), "status"), "VmSize:", "\n") +
                    run_ok({"du", "-sk", shm_dir()}).out);
  }
  EXPECT_EQ(sizes[1], sizes[4]);
}

TEST_F(LivePatch, SemaphoresAreRaisedAndLoweredInChildrenToo) {
  Process puppet = launch({program("puppet")});
  const Snapshot before(puppet.pid());
  const uint64_t semaphore = std::stoull(ask(puppet, "semaphore"));
  const auto count_in = [&](pid_t pid) { return memory_of(pid, semaphore, semaphore + 2).at(0); };
  for (const int signal : {SIGINT, SIGKILL}) {
    Process tool = attach(puppet, {"--usdt", "shop:sale(amount, item: str)"});
    ask(puppet, "sell 7");
    const pid_t child = std::stoi(ask(puppet, "orphan"));
    EXPECT_EQ(count_in(puppet.pid()), 1);
    EXPECT_EQ(count_in(child), 1);
    tool.stop(signal);
    if (signal == SIGINT) {
      EXPECT_EQ(read_trace(trace()).strings("shop:sale", "item"), (Args{"apple", "child"}));
    } else {
      EXPECT_EQ(ask(puppet, "sell 7"), "12");
      shmtrace_ok({"clean"});
    }
    for (const pid_t pid : {puppet.pid(), child}) {
      EXPECT_EQ(count_in(pid), 0);
      EXPECT_EQ(before.changes_in(pid), 0U);
    }
  }
}

TEST_F(LivePatch, AThreadThatWaitsInsideAPatchedFunctionIsRestored) {
  Process puppet = launch({program("puppet")});
  const Snapshot before(puppet.pid());
  for (const Args& options : {Args{"--patch", "start_child"}, Args{"--probe", "start_child(orphan: i32)"}}) {
    Process tool = attach(puppet, options);
    const pid_t child = std::stoi(ask(puppet, "fork"));
    EXPECT_EQ(before.code_bytes_changed_in(child), 1U);
    finish(tool);
    EXPECT_EQ(before.changes_in(child), 0U);
  }
}

TEST_F(LivePatch, FollowsLibrariesThatComeAndGo) {
  Process puppet = launch({program("puppet")});
  const std::string load = "load " + program("plugin.so");
  Process tool = attach(puppet, {"--patch", "plugin_leak"});
  for (const std::string& line : Args{load, "call", "unload", load, "call"})
    EXPECT_EQ(ask(puppet, line), "0");
  const Snapshot patched(puppet.pid());
  finish(tool);
  EXPECT_EQ(calls_of("plugin_leak"), 2);
  EXPECT_EQ(patched.code_bytes_changed_in(puppet.pid()), 1U);
  // With the recording over, a new library is left as it is.
  for (const std::string& line : Args{"unload", load, "call"}) EXPECT_EQ(ask(puppet, line), "0");
}

TEST_F(LivePatch, ALibraryThatIsLoadedJustAfterThePlanningIsPatched) {
  Process puppet = launch({program("puppet")});
  puppet.write_line("load_late " + program("plugin.so"));
  Process tool = start_shmtrace(record_arguments(puppet.pid(), {"--patch", "plugin_leak"}));
  puppet.expect_line("waiting");
  // The tool writes its plans as soon as the recording has begun.
  wait_until([&] { return exists(trace() + "/metadata"); });
  EXPECT_EQ(ask(puppet, ""), "0");
  tool.wait_for_stderr("recording process");
  ask(puppet, "call");
  finish(tool);
  EXPECT_EQ(calls_of("plugin_leak"), 1);
}

TEST_F(LivePatch, TheCompilersHooksAreNotRedirectedForAPatch) {
  Process puppet = launch({program("puppet_instrumented")});
  Process tool = attach(puppet, {"--patch", "sell"});
  ask(puppet, "leak");
  finish(tool);
  EXPECT_EQ(calls_of("leak"), 0);
}

TEST_F(LivePatch, ACallIsNotCountedByBothAHookAndAPatch) {
  Process puppet({program("puppet_instrumented")},
                 {.env = {"LD_PRELOAD=" + installed("lib/libshmtrace.so.1")}});
  puppet.expect_line("ready");
  EXPECT_TRUE(contains(visit(puppet.pid(), {"--patch", "sell"}).err, "or add --functions"));
  Process tool = attach(puppet, {"--patch", "sell", "--functions"});
  ask(puppet, "sell 1");
  EXPECT_EQ(tool.stop(SIGINT).status, 0);
  EXPECT_EQ(calls_of("sell"), 1);
}

}  // namespace
}  // namespace shmtrace::test
