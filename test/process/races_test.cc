// Programs that do two things at once in which the runtime has a hand.

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

using RaceTest = TracingTest;

TEST_F(RaceTest, DlcloseInsideAWalkOfTheModulesDoesNotDeadlock) {
  EXPECT_EQ(run_program("races", {"close-in-callback"}).status, 0);
}

TEST_F(RaceTest, ChildForkedDuringADlcloseCanDlopen) {
  EXPECT_EQ(run_program("races", {"fork-while-closing"}).status, 0);
}

TEST_F(RaceTest, ChildForkedDuringAnUpdateInheritsTheStateRecord) {
  const Trace trace = record_trace({"--filter", "n == -1"}, "races", {"fork-while-updating"});
  EXPECT_EQ(trace.count("race:state"), 300U);
}

TEST_F(RaceTest, EndFollowsItsBeginThroughAFilterHoweverDeep) {
  const Trace trace = record_trace({"--filter", "depth == 7 || depth == 490"}, "races", {"deep"});
  EXPECT_EQ(trace.values("race:deep", "depth"), (Numbers{7, 490, 490, 7}));
}

TEST_F(RaceTest, PluginWithTheStaticRuntimeStartsItOnceHoweverOftenItIsLoaded) {
  const Trace trace = record_trace({}, "races", {"reload", program("static_plugin.so")});
  EXPECT_EQ(trace.count("shmtrace:process_start"), 2U)
      << "one for the program's runtime, one for the plugin's";
}

TEST_F(RaceTest, PidRuleSurvivesAnExecAfterTheParentHasEnded) {
  Process app = start("races", {"orphan-execs"});
  app.expect_line("ready");
  shmtrace_ok({"enable", "race:*", "--pid", app.pid_text()});
  app.write_line();
  EXPECT_EQ(app.wait().status, 0);
  app.write_line();
  app.expect_line("done");
  shmtrace_ok({"snapshot", "-o", scratch("trace")});
  EXPECT_EQ(read_trace(scratch("trace")).count("race:new_image"), 1U);
}

}  // namespace
}  // namespace shmtrace::test
