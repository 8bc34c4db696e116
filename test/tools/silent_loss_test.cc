// A tool that falls short says so and fails, and what it says when it succeeds is true.
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <filesystem>

#include "test/crash/crash_fixture.h"

namespace shmtrace::test {
namespace {

namespace fs = std::filesystem;

class SilentLossTest : public CrashTest {
 protected:
  /// Makes file modes apply to root too.
  static ProcessOptions obeying_modes() {
    return {.before_exec = [] {
      for (const int capability : {CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH}) prctl(PR_CAPBSET_DROP, capability);
    }};
  }
  void set_mode(pid_t pid, mode_t mode) const { ASSERT_EQ(chmod(segment_of(pid).c_str(), mode), 0); }

  static void expect_failure(const Result& result, const std::string& message) {
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_TRUE(contains(result.err, message));
  }

  /// Records `actor`, which is told to count in three bursts with a flush after each.
  void record_bursts(const Args& options) {
    Process recorder = start_recorder(options);
    for (int burst = 0; burst < 3; ++burst) count_and_flush(recorder);
    ASSERT_EQ(recorder.finish().status, 0);
  }
  Process start_recorder(const Args& options = {}) {
    Process recorder = start_shmtrace(
        concat(concat({"record", "--force", "-o", output()}, options), {"--", program("actor")}));
    recorder.expect_line("ready");
    return recorder;
  }
  static Result count_and_flush(Process& recorder) {
    tell(recorder, "count 1000");
    return shmtrace({"flush", "record-" + recorder.pid_text()});
  }

  /// Empties, cuts between two packets and deletes `file` in copies of output(), and reads `part` of each.
  void expect_damage_noticed(const std::string& file, const std::string& part = "") const {
    const size_t second_packet = read_file(output() + "/" + file).find("\xc1\x1f\xfc\xc1", 1);
    ASSERT_NE(second_packet, std::string::npos);
    const std::string copy = scratch("copy");
    const std::string path = copy + "/" + file;
    for (const size_t size : {size_t{0}, second_packet, std::string::npos}) {
      fs::remove_all(copy);
      fs::copy(output(), copy, fs::copy_options::recursive);
      EXPECT_EQ(shmtrace_ok({"print", copy + part}).err, "");
      size == std::string::npos ? static_cast<void>(fs::remove(path)) : fs::resize_file(path, size);
      for (const Args& command :
           {Args{"print"}, {"report"}, {"export", "-o", scratch("out.json"), "--force"}})
        expect_failure(shmtrace(concat(command, {copy + part})), path);
    }
  }
};

TEST_F(SilentLossTest, CommandsNameAProcessThatTheyCannotReachAndStillChangeTheOthers) {
  start_session("overwrite");
  Process hidden = start_actor();
  Process other = start_actor();
  set_mode(hidden.pid(), 0);
  for (const Args& command :
       std::vector<Args>{{"list"},
                         {"status"},
                         {"top", "--interval", "10ms"},
                         {"record", "-o", output(), "-p", hidden.pid_text(), "--duration", "1ms"},
                         {"enable", "app:rare"},
                         {"stop"},
                         {"start"},
                         {"disable", "app:n"},
                         {"disable", "app:n"}})
    expect_failure(shmtrace(command, obeying_modes()), "could not reach process " + hidden.pid_text());
  for (const Args& command : {Args{"inspect"}, {"snapshot", "-o", scratch("now")}})
    expect_failure(shmtrace(command, obeying_modes()), "segment-" + hidden.pid_text());
  tell(other, "count 5");

  set_mode(hidden.pid(), 0600);
  shmtrace_ok({"disable", "app:n"}, obeying_modes());
  tell(hidden, "count 5");
  EXPECT_EQ(numbers(snapshot()), Numbers{});
  set_mode(hidden.pid(), 0);
  expect_failure(shmtrace({"destroy"}, obeying_modes()), "could not reach process " + hidden.pid_text());
}

TEST_F(SilentLossTest, ProcessWhoseControlFileWasRemovedIsNamed) {
  Process stranded = start_actor({}, flight_recorder());
  fs::remove(shm_dir() + "/control");
  Process other = start_actor();
  expect_failure(shmtrace({"disable", "*"}), "process " + stranded.pid_text() + " (its control file");
  shmtrace_ok({"disable", "*", "--pid", other.pid_text()});
  EXPECT_EQ(record({}, "actor", {"count 1"}).status, 0);
}

TEST_F(SilentLossTest, CollectorTriesAnUnreadableSegmentAgainAndFailsIfItStaysSo) {
  start_session("discard");
  const pid_t first = run_program("actor", {"count 10"}).pid;
  const pid_t second = run_program("actor", {"count 10"}).pid;
  set_mode(first, 0);
  set_mode(second, 0);
  Process collector = start_collector(output(), {}, obeying_modes());
  expect_failure(shmtrace({"flush"}), "process " + std::to_string(first));
  set_mode(first, 0600);
  const Result result = collector.stop(SIGTERM);
  expect_failure(result, "incomplete: could not reach process " + std::to_string(second));
  EXPECT_EQ(numbers(of_process(read_trace(output()).events, first)), iota(10));
}

TEST_F(SilentLossTest, ProgramThatItsCollectorCannotReachStopsWaitingAndCountsItsLosses) {
  start_session("wait");
  Process app = start_actor();
  set_mode(app.pid(), 0);
  Process collector = start_collector(output(), {}, obeying_modes());
  collector.wait_for_stderr("cannot be opened");
  tell(app, "count 5000");
  set_mode(app.pid(), 0600);
  const Trace trace = end_collector(collector);
  EXPECT_GT(trace.lost, 0U);
  EXPECT_EQ(trace.count("app:n") + trace.lost, 5000U);
}

TEST_F(SilentLossTest, ReadersNoticeAStreamThatWasEmptiedCutOrDeleted) {
  record_bursts({});
  expect_damage_noticed("thread-00");
}

TEST_F(SilentLossTest, ReadersNoticeItInAnyChunkAlsoOneThatIsReadAlone) {
  record_bursts({"--rotate-size", "60K"});
  ASSERT_TRUE(exists(output() + "/chunk-000002"));
  expect_damage_noticed("chunk-000001/thread-00");
  expect_damage_noticed("chunk-000001/thread-00", "/chunk-000001");
  fs::remove(output() + "/chunk-000002/thread-00");
  expect_failure(shmtrace({"print", output() + "/chunk-000002"}), "chunk-000002/thread-00' is missing");
  fs::remove_all(output() + "/chunk-000002");
  expect_failure(shmtrace({"print", output()}), "chunk-000002' is missing");
}

TEST_F(SilentLossTest, RecordWarnsOfAStreamThatIsDamagedUnderItAndGoesOnInAnother) {
  const std::string path = output() + "/thread-00";
  for (const bool deleted : {false, true}) {
    Process recorder = start_recorder();
    ASSERT_EQ(count_and_flush(recorder).status, 0);
    deleted ? static_cast<void>(fs::remove(path)) : fs::resize_file(path, 0);
    recorder.wait_for_stderr(path + (deleted ? "' was deleted" : "' was cut short"));
    expect_failure(count_and_flush(recorder), path);
    expect_failure(recorder.finish(), "the trace is incomplete");
    expect_failure(shmtrace({"print", output()}), path);
    const Numbers kept = numbers(read_trace(output()));
    ASSERT_GE(kept.size(), 1000U);
    EXPECT_EQ(Numbers(kept.end() - 1000, kept.end()), iota(1000, 1000));
  }
}

TEST_F(SilentLossTest, SummaryGivesTheSizeOfTheDirectory) {
  const auto expect_size = [](const Result& result, const std::string& directory) {
    double kibibytes = 0;
    for (const auto& entry : fs::recursive_directory_iterator(directory))
      kibibytes += entry.is_regular_file() ? double(entry.file_size()) / 1024 : 0;
    const size_t unit = result.err.find(" KiB in " + directory);
    ASSERT_NE(unit, std::string::npos) << result;
    EXPECT_NEAR(std::stod(result.err.substr(result.err.rfind(' ', unit - 1))), kibibytes, kibibytes / 100);
  };
  const Recording stacks = record_ok({"--malloc"}, {program("stacks")});
  expect_size(stacks, stacks.directory);
  Process recorder = start_recorder({"--rotate-size", "4K", "--keep", "1"});
  for (int burst = 0; burst < 4; ++burst) count_and_flush(recorder);
  expect_size(recorder.finish(), output());
  run_program("actor", {"count 10", "kill"}, flight_recorder());
  expect_size(shmtrace_ok({"recover", "-o", scratch("saved")}), scratch("saved"));
}

TEST_F(SilentLossTest, SuggestedCommandsWorkWhenPasted) {
  const ProcessOptions in_shell{.env = {"PATH=" + installed("bin") + ":/usr/bin:/bin"},
                                .directory = scratch()};
  const auto between = [](const std::string& text, const std::string& before, const std::string& after) {
    const size_t begin = text.find(before) + before.size();
    return text.substr(begin, text.find(after, begin) - begin);
  };
  for (const std::string name : {"my trace", "it's $HOME; *", "-dash", "tab\tand\xff", "line\nbreak"}) {
    const Result recorded =
        shmtrace_ok({"record", "--output=" + name, "--", program("actor"), "count 1"}, in_shell);
    const Result printed = run_ok({"sh", "-c", between(recorded.err, "to see it: ", ", or ")}, in_shell);
    EXPECT_TRUE(contains(printed.out, "app:n"));
    const Result refused = shmtrace({"inspect", "./" + name}, in_shell);
    EXPECT_EQ(run_ok({"sh", "-c", refused.err.substr(refused.err.find("shmtrace print"))}, in_shell).out,
              printed.out);
  }

  run_ok({"sh", "-c", between(shmtrace({"start", "web"}).err, "make one with '", "'")}, in_shell);
  run_ok({"sh", "-c", between(shmtrace_ok({"enable", "*", "-s", "web"}).err, "run '", "'")}, in_shell);
  Process app = start_actor({"count 3"});
  run_ok({"sh", "-c", between(shmtrace_ok({"flush", "web"}).err, "memory; '", "'")}, in_shell);
  EXPECT_EQ(numbers(read_trace(scratch("snapshot"))), iota(3));
}

}  // namespace
}  // namespace shmtrace::test
