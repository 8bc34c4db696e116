// What `status` says of a session, and above all of an empty one.
#include <sys/resource.h>

#include <csignal>

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

class StatusTest : public SessionFixture {
 protected:
  static ::testing::AssertionResult says(std::string_view text) {
    return contains(shmtrace_ok({"status"}).out, text);
  }
};

TEST_F(StatusTest, WithNoSessionItSaysSoAndNamesTheDirectory) {
  const Puppet app;
  EXPECT_TRUE(says("directory    " + shm_dir()));
  EXPECT_TRUE(says("1 running"));
  EXPECT_TRUE(says("none, so nothing is traced"));
  EXPECT_TRUE(fails(shmtrace({"status", "--json"}), 0, "there are no sessions in " + shm_dir()));
}

TEST_F(StatusTest, ItLeadsStepByStepFromAnEmptyTraceToAFullOne) {
  shmtrace_ok({"create", "s"});
  EXPECT_TRUE(says("stopped: it records nothing until 'shmtrace start s'"));
  EXPECT_EQ(status("s")["state"].string(), "stopped");
  EXPECT_EQ(status("s")["directory"].string(), shm_dir());

  shmtrace_ok({"start", "s"});
  EXPECT_TRUE(says("none; see 'shmtrace enable'"));
  EXPECT_EQ(status("s")["rules"].size(), 0U);

  shmtrace_ok({"enable", "-s", "s", "net:rxx"});
  EXPECT_TRUE(says("0 seen"));
  EXPECT_EQ(status("s")["processes_running"].integer(), 0);

  Puppet app;
  EXPECT_TRUE(says("enable 'net:rxx': matches nothing"));
  EXPECT_EQ(status("s")["processes_seen"].integer(), 1);
  EXPECT_EQ(status("s")["rules"].at(0)["matches"].integer(), 0);

  shmtrace_ok({"enable", "-s", "s", "net:rx"});
  shmtrace_ok({"disable", "-s", "s", "net:*"});
  EXPECT_TRUE(says("disable 'net:*': matches 2 markers\n  markers    0 on"));
  EXPECT_EQ(status("s")["markers_on"].integer(), 0);

  shmtrace_ok({"enable", "-s", "s", "net:rx", "--filter", "n > 5"});
  app.order("emit 1");
  EXPECT_TRUE(says("filtered: matches 1 marker\n               filter: n > 5\n  markers    1 on"));
  EXPECT_EQ(status("s")["events"].integer(), 0);

  app.order("emit 6");
  EXPECT_TRUE(says("none, so events stay in memory"));
  EXPECT_TRUE(says("0 written, 1 in memory, 0 lost"));
  EXPECT_EQ(status("s")["collector"].string(), "none");

  const Process collector = start_collector(scratch("s"), {"-s", "s"});
  shmtrace_ok({"flush", "s"});
  EXPECT_TRUE(says("process " + collector.pid_text() + ", writing to " + scratch("s")));
  const Value session = status("s");
  EXPECT_EQ(session["collector"].string(), "running");
  EXPECT_EQ(session["unread"].integer(), 0);
  EXPECT_EQ(session["written"].unsigned_integer(), read_trace(scratch("s")).names().size());
}

TEST_F(StatusTest, RuleShowsItsFilterAndItsRate) {
  shmtrace_ok({"enable", "net:rx", "--sample", "10"});
  shmtrace_ok({"enable", "net:tx", "--filter", "$tid > 0"});
  EXPECT_TRUE(says("enable 'net:rx', sampled 1 in 10: "));
  EXPECT_TRUE(says("enable 'net:tx', filtered: "));
  const Value rules = status("default")["rules"];
  EXPECT_EQ(rules.at(0)["sample"].integer(), 10);
  EXPECT_FALSE(rules.at(0)["filtered"].boolean());
  EXPECT_EQ(rules.at(1)["sample"].integer(), 1);
  EXPECT_TRUE(rules.at(1)["filtered"].boolean());
}

TEST_F(StatusTest, MarkersAreCountedAsListShowsThem) {
  const Puppet app;
  shmtrace_ok({"enable", "span:pair"});
  EXPECT_EQ(enabled(app.pid()), Args{"span:pair"});
  EXPECT_TRUE(says("matches 1 marker\n  markers    1 on"));
}

TEST_F(StatusTest, DeadCollectorIsShown) {
  start_collector(scratch("t")).stop(SIGKILL);
  EXPECT_TRUE(says("died while writing to " + scratch("t")));
  EXPECT_EQ(status("default")["collector"].string(), "died");
  EXPECT_TRUE(fails(shmtrace({"stop"}), 0, "has died"));
}

TEST_F(StatusTest, FullRingAndLossesByCauseAddUp) {
  Puppet app;
  for (const char* mode : {"discard", "overwrite"}) {
    shmtrace_ok({"create", mode, "--on-full", mode, "--subbuf-size", "4K", "--num-subbuf", "2"});
    shmtrace_ok({"enable", "-s", mode, "flood:*"});
    shmtrace_ok({"start", mode});
  }
  app.order("count 10000");
  for (const auto& [mode, cause] :
       {std::pair("discard", "ring_full"), std::pair("overwrite", "overwritten")}) {
    const Value session = status(mode);
    EXPECT_EQ(session["ring_fill"].number(), 1.0);
    EXPECT_EQ(session["events"].integer() + session["lost"].integer(), 10000);
    EXPECT_EQ(session["lost_by_cause"][cause].integer(), session["lost"].integer());
    EXPECT_TRUE(says("lost (" + std::string(cause)));
  }
  EXPECT_TRUE(says("the fullest is at 100%"));
}

TEST_F(StatusTest, ProcessThatCouldNotMakeASegmentIsCounted) {
  shmtrace_ok({"enable", "*"});
  EXPECT_EQ(run_program("puppet", {"emit 1"}, {.before_exec = set_limit(RLIMIT_FSIZE, 4096)}).status, 0);
  EXPECT_TRUE(says("1 ran untraced"));
  EXPECT_EQ(status("default")["processes_untraced"].integer(), 1);
}

TEST_F(StatusTest, ShmtraceEnableIsShownThoughNoToolMadeARule) {
  const Puppet app({.env = {"SHMTRACE_ENABLE=nte:* , dbb:*,"}});
  EXPECT_TRUE(says("SHMTRACE_ENABLE=nte:*,dbb:*"));
  const Value session = shmtrace_json({"status"}).at(0);
  EXPECT_EQ(session["markers_on"].integer(), 0);
  EXPECT_EQ(session["processes"].at(0)["own_rules"].text(), R"(["nte:*", "dbb:*"])");
  EXPECT_EQ(session["processes"].at(0)["process"].string(), "puppet");
}

}  // namespace
}  // namespace shmtrace::test
