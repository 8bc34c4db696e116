// What the commands say when they were probably not given what their user meant.
#include <csignal>

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

class AdviceTest : public SessionFixture {
 protected:
  Result record_process(const Process& process, const Args& options = {}) {
    return shmtrace(
        concat({"record", "--force", "-o", scratch("t"), "--pid", process.pid_text(), "--duration", "1ms"},
               options));
  }
};

TEST_F(AdviceTest, RecordNamesTheDirectoryOrTheSwitchThatHidesAProcess) {
  const Puppet elsewhere({.env = {"SHMTRACE_DIR=" + scratch("other")}});
  const Result result = record_process(elsewhere);
  EXPECT_TRUE(fails(result, 0, "record with SHMTRACE_DIR=" + scratch("other") + "\n"));
  EXPECT_FALSE(contains(result.err, "linked"));
  EXPECT_FALSE(contains(result.err, "to see it"));
  EXPECT_TRUE(fails(record_process(elsewhere, {"--malloc"}), 1, "record with SHMTRACE_DIR="));
  EXPECT_TRUE(fails(record_process(Puppet({.env = {"SHMTRACE_OFF=1"}})), 0, "was started with SHMTRACE_OFF"));
  EXPECT_TRUE(fails(record_process(Process({"cat"})), 0, "probably not linked with libshmtrace"));
}

TEST_F(AdviceTest, RecordSaysWhyACommandLeftNothing) {
  const Result plain = record_command({}, {"true"});
  EXPECT_TRUE(fails(plain, 0, "nothing was recorded: the command ran no program linked with libshmtrace"));
  EXPECT_FALSE(contains(plain.err, "to see it"));
  EXPECT_TRUE(fails(record_command({}, {"env", "-i", "true"}), 0, "env clears the environment"));
  EXPECT_TRUE(fails(record({}, "puppet", {"emit 1"}, {.env = {"SHMTRACE_OFF=1"}}), 0, "SHMTRACE_OFF is set"));
}

TEST_F(AdviceTest, PatternOfAMissingPreloadGetsItsOptionOrItsPath) {
  EXPECT_TRUE(fails(record_command({"-e", "malloc:*"}, {"true"}), 0, "; add --malloc"));
  EXPECT_TRUE(fails(record({"-e", "lock:*"}, "puppet", {"emit 1"}), 0, "; add --locks"));
  const Puppet app;
  for (const Result& result : {shmtrace({"enable", "malloc:*"}), record_process(app, {"-e", "malloc:*"})}) {
    EXPECT_TRUE(fails(result, 0, "start the program with LD_PRELOAD=/"));
    EXPECT_TRUE(contains(result.err, "/lib/libshmtrace-malloc.so"));
  }
}

TEST_F(AdviceTest, CommaInAPatternIsExplained) {
  const Puppet app;
  EXPECT_TRUE(fails(record({"-e", "net:rx,net:tx"}, "puppet", {"emit 1"}), 0, "patterns: repeat -e"));
  EXPECT_TRUE(fails(shmtrace({"enable", "net:rx,net:tx"}), 0, "give each as an argument of its own"));
  EXPECT_TRUE(
      contains(shmtrace_ok({"top", "--interval", "10ms", "--event", "net:rx,db:*"}).err, "repeat -e"));
}

TEST_F(AdviceTest, MinDurationSaysThatItLeavesSpansAlone) {
  EXPECT_TRUE(fails(record({"--min-duration", "1s"}, "puppet", {"nest 1"}), 0, "function calls, not spans"));
  const Result no_spans = record({"--force", "--min-duration", "1s", "-e", "net:rx"}, "puppet", {"nest 1"});
  EXPECT_EQ(no_spans.status, 0);
  EXPECT_FALSE(contains(no_spans.err, "not spans"));
}

TEST_F(AdviceTest, DefaultIsNotTakenSilentlyWhileAnotherSessionExists) {
  const Puppet app;
  shmtrace_ok({"create", "web"});
  const std::string note = "created session 'default', as no other was named; -s chooses one of: web";
  EXPECT_TRUE(fails(shmtrace({"enable", "net:*"}), 0, note));
  EXPECT_EQ(shmtrace_ok({"enable", "db:*"}).err, "");
  EXPECT_TRUE(fails(shmtrace({"start"}), 0, "for session 'web', run 'shmtrace start web'"));
  EXPECT_TRUE(fails(shmtrace({"enable", "net:*", "-s", "web"}), 0, "is stopped; run 'shmtrace start web'"));
  shmtrace_ok({"destroy"});
  EXPECT_TRUE(fails(start_collector(scratch("t")).stop(SIGTERM), 0, note));
}

TEST_F(AdviceTest, EndingAMissingSessionDoesNotAdviseMakingOne) {
  for (const char* command : {"flush", "stop", "destroy"}) {
    const Result result = shmtrace({command, "web"});
    EXPECT_TRUE(fails(result, 1, "there is no session 'web'"));
    EXPECT_FALSE(contains(result.err, "create"));
  }
}

TEST_F(AdviceTest, CommandThatIsGivenAnExistingTraceSaysWhatToDo) {
  const std::string trace = record({}, "puppet", {"emit 1"}).directory;
  run_program("puppet", {"emit 2"}, {.env = {"SHMTRACE_ENABLE=*"}});
  const Args before = list_directory(trace);
  for (const Args& command : {Args{"record", "-o", trace, "true"}, Args{"snapshot", "-o", trace},
                              Args{"recover", "-o", trace}, Args{"create", "s", "-o", trace}}) {
    EXPECT_TRUE(fails(shmtrace(command), 1, "replace it with --force"));
  }
  EXPECT_TRUE(fails(run({installed("bin/shmtrace-collector"), "-o", trace}), 1, "replace it with --force"));
  EXPECT_TRUE(fails(shmtrace({"trigger", "-o", trace, "--on-crash"}), 1, "holds a trace"));
  EXPECT_TRUE(fails(shmtrace({"inspect", trace}), 1, "shmtrace print " + trace));
  EXPECT_EQ(list_directory(trace), before);
}

}  // namespace
}  // namespace shmtrace::test
