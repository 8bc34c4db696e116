// What a user of LTTng types out of habit is done, or answered.

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

using HabitsTest = SessionFixture;

TEST_F(HabitsTest, RuleThatReplacesAWiderOneSaysSo) {
  const auto replaces = [&](const Args& rule) {
    return bool(contains(shmtrace_ok(concat({"enable"}, rule)).err, "replaces"));
  };
  EXPECT_FALSE(replaces({"net:rx", "--filter", "n == 1"}));
  EXPECT_FALSE(replaces({"net:rx", "--filter", "n==1"}));
  EXPECT_FALSE(replaces({"db:*", "--filter", "n == 2"}));
  EXPECT_TRUE(contains(shmtrace_ok({"enable", "net:rx", "--filter", "n > 7"}).err,
                       "rules do not add up. To keep both, use the filter: (n==1) || (n > 7)"));
  EXPECT_TRUE(replaces({"*:query", "--filter", "n == 3"}));
  EXPECT_FALSE(replaces({"net:*"}));
  EXPECT_TRUE(replaces({"net:t?", "--level", "info"}));
  shmtrace_ok({"disable", "net:*"});
  EXPECT_FALSE(replaces({"net:rx", "--filter", "n == 4"}));
}

TEST_F(HabitsTest, FilterThatLttngWouldReadAnotherWayKeepsItsMeaningAndWarns) {
  const Recording negated = record({"--filter", "!n == 1"}, "puppet", {"count 3"});
  EXPECT_EQ(negated.trace().values("flood:count", "n"), (Numbers{0, 2}));
  EXPECT_TRUE(contains(negated.err, "warning: in the filter, '!' negates the whole comparison"));
  EXPECT_TRUE(contains(shmtrace_ok({"enable", "io:read", "--filter", "path == '/tmp/a.?'"}).err,
                       "'?' matches any one character"));
  EXPECT_FALSE(contains(record({"--filter", "!(n == 1)"}, "puppet", {"count 3"}).err, "warning"));
}

TEST_F(HabitsTest, ContextsChooseAProcessAndAThread) {
  Puppet chosen;
  Puppet other;
  begin("s",
        {"net:rx", "--filter",
         "$ctx.vpid == " + chosen.pid_text() + " && $ctx.vtid != $ctx.vpid && $ctx.procname == \"work*\""});
  chosen.order("threads");
  other.order("threads");
  const TraceEvents events = end("s").named("net:rx");
  EXPECT_EQ(values(events, "n"), (Numbers{8, 9}));
  EXPECT_EQ(of_process(events, chosen.pid()).size(), 2U);
}

TEST_F(HabitsTest, LttngsVerbGetsItsEquivalent) {
  EXPECT_TRUE(fails(shmtrace({"enable-event", "-u", "-a"}), 2, "'shmtrace enable GLOB'"));
  EXPECT_TRUE(fails(shmtrace({"help", "add-context"}), 2, "--context cpu"));
  EXPECT_TRUE(fails(shmtrace({"view"}), 2, "'shmtrace print DIR'"));
  EXPECT_TRUE(fails(shmtrace({"clear"}), 2, "'shmtrace rotate S'"));
  EXPECT_FALSE(contains(shmtrace({"clear"}).err, "clean"));
}

TEST_F(HabitsTest, LttngsOptionGetsItsEquivalent) {
  EXPECT_TRUE(fails(shmtrace({"enable", "a:*", "--loglevel=TRACE_INFO"}), 2, "use --level"));
  EXPECT_TRUE(fails(shmtrace({"enable", "-a"}), 2, "use the pattern '*'"));
  EXPECT_TRUE(fails(shmtrace({"create", "s", "--snapshot"}), 2, "is a flight recorder"));
  EXPECT_TRUE(fails(shmtrace({"snapshot", "record"}), 2, "'shmtrace snapshot -o DIR'"));
  EXPECT_TRUE(fails(shmtrace({"list", "s"}), 2, "'shmtrace status'"));
  EXPECT_EQ(record_ok({}, {"echo", "--loglevel"}).out, "--loglevel\n");
}

TEST_F(HabitsTest, StartingASessionWhoseRulesWentToTheDefaultOneWarns) {
  shmtrace_ok({"create", "s"});
  shmtrace_ok({"enable", "a:*"});
  EXPECT_TRUE(contains(shmtrace_ok({"start", "s"}).err, "has no rules"));
  shmtrace_ok({"enable", "a:*", "-s", "s"});
  EXPECT_EQ(shmtrace_ok({"start", "s"}).err, "");
}

TEST_F(HabitsTest, UrlIsRefusedAsAnyOutputAndMakesNothing) {
  for (const Args& command :
       {Args{"create", "s"}, Args{"record", "--pid", std::to_string(getpid())}, Args{"snapshot"},
        Args{"trigger", "--on", "*"}, Args{"save"}, Args{"export", "--format", "otlp", "."}}) {
    if (command[0] == "snapshot") shmtrace_ok({"enable", "*"});
    EXPECT_TRUE(fails(shmtrace(concat(command, {"-o", "net://127.0.0.1"}), {.directory = scratch()}), 2,
                      "--on-chunk"))
        << command[0];
  }
  EXPECT_TRUE(fails(shmtrace({"create", "s", "-o", "file:///tmp/trace"}, {.directory = scratch()}), 2,
                    "give the path alone"));
  EXPECT_EQ(list_directory(scratch()), Args{});
  EXPECT_EQ(shmtrace_json({"status"}).size(), 1U);
}

TEST_F(HabitsTest, ChoicesAreTakenInAnyCase) {
  shmtrace_ok({"create", "s", "-o", scratch("s"), "--on-full", "OVERWRITE"});
  EXPECT_EQ(status("s")["on_full"].string(), "overwrite");
}

}  // namespace
}  // namespace shmtrace::test
