// Every other suite relies on the harness to notice what is wrong.
#include <gtest/gtest-spi.h>

#include <csignal>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

using namespace std::string_view_literals;
using HarnessTest = IsolatedTest;

Args shell(const std::string& script) { return {"sh", "-c", script}; }

TEST_F(HarnessTest, AChildGetsItsEnvironmentAndGivesItsStatusAndOutput) {
  const Result result =
      run(shell("echo $A $SHMTRACE_DIR ${PWD}; echo no >&2; exit 3"), {.env = {"A=1"}, .directory = "/"});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.out, "1 " + shm_dir() + " /\n");
  EXPECT_EQ(result.err, "no\n");
  EXPECT_EQ(run(shell("echo $SHMTRACE_DIR"), {.env = {"SHMTRACE_DIR"}}).out, "\n");
  EXPECT_TRUE(contains(error_of([&] { run_ok({scratch("missing")}); }), "cannot run"));
}

TEST_F(HarnessTest, MoreThanAPipeHoldsPassesBothWays) {
  Process cat({"cat"});
  cat.write_line("first");
  cat.expect_line("first");
  cat.write(std::string(3 << 20, 'x'));
  EXPECT_EQ(cat.finish().out.size(), 3U << 20);
  EXPECT_TRUE(contains(error_of([&] { cat.read_line(); }), "its output ended before a line"));
}

TEST_F(HarnessTest, AChildCanBeStoppedAndDiesWithItsOwner) {
  pid_t pid = 0;
  {
    Process cat({"cat"});
    pid = cat.pid();
    cat.suspend();
    EXPECT_TRUE(is_alive(pid));
  }
  EXPECT_FALSE(is_alive(pid));
  EXPECT_EQ(Process({"cat"}).stop(SIGKILL).signal, SIGKILL);
}

TEST_F(HarnessTest, WaitsFailAtTheirDeadline) {
  EXPECT_TRUE(contains(error_of([] { Process({"cat"}, {.deadline_seconds = 0}).wait(); }), "timed out"));
  EXPECT_EQ(error_of([] { wait_until([] { return false; }, "it", 0); }), "timed out waiting for it");
}

TEST(SanitizerReportTest, FailsTheTestFromStandardErrorOrFromALogFile) {
  struct Fixture : IsolatedTest {
    void TestBody() override {}
    static void report_to_log() {
      const Fixture fixture;
      run_ok(shell("echo 'ERROR: AddressSanitizer: planted' > ${ASAN_OPTIONS##*log_path=}.1"));
    }
  };
  EXPECT_NONFATAL_FAILURE(Fixture::report_to_log(), "planted");
  EXPECT_NONFATAL_FAILURE(run(shell("echo 'a.c:1:2: runtime error: planted' >&2")), "planted");
}

TEST_F(HarnessTest, JsonLinesKeepSixtyFourBitsAndRefuseMistakes) {
  const std::vector<Value> rows =
      parse_json_lines(R"({"n": 18446744073709551615, "v": [-1, 0.5, null, true], "s": "x"})"
                       "\n{}\n");
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0]["n"].unsigned_integer(), UINT64_MAX);
  EXPECT_EQ(rows[0]["v"].text(), "[-1, 0.500000, null, true]");
  EXPECT_EQ(rows_with(rows, "s", "x").size(), 1U);
  EXPECT_THROW(rows[0]["s"].integer(), std::runtime_error);
  EXPECT_THROW(rows[1]["n"], std::runtime_error);
  EXPECT_THROW(parse_json("\"\xff\""), std::runtime_error);
}

constexpr std::string_view kMetadata = R"(/* CTF 1.8 */
typealias integer { size = 8; signed = false; } := u8;
trace { major = 1; minor = 8; byte_order = le; };
env { hostname = "box"; };
clock { name = c; freq = 1000000000; offset_s = 1000; offset = 500; };
typealias integer { size = 8; signed = false; map = clock.c.value; } := t8;
stream {
  packet.context := struct { t8 timestamp_begin; t8 timestamp_end; integer { size = 16; } packet_size;
                             integer { size = 16; } content_size; u8 events_discarded; u8 pid; };
  event.header := struct { u8 id; t8 timestamp; };
  event.context := struct { u8 tid; };
};
event { name = "a: b"; id = 0; context := struct { struct {} begin; };
        fields := struct { string s; u8 n; integer { size = 8; signed = true; } v[n];
                           integer { size = 8; base = 16; } p; floating_point { exp_dig = 8; mant_dig = 24; } f; }; };
event { name = "a:bare"; id = 1; };
)";

constexpr std::string_view kStream =
    "\x01\x09\x00\x01\x00\x01\x00\x07"                                    // A packet of 32 bytes from pid 7:
    "\x00\x02\x05\", }\n\x01\\?\xff\x00\x02\xff\x09\xab\x00\x00\xc0\x3f"  // "a: b" from tid 5,
    "\x01\x03\x06"                                                        // "a:bare" from tid 6.
    "\x0a\x0c\x40\x00\x40\x00\x03\x07"sv;                                 // An empty one, after three lost.

TEST_F(HarnessTest, EventsAndLossesAreReadFromBabeltrace) {
  write_file(scratch("metadata"), kMetadata);
  write_file(scratch("stream"), kStream);
  const Trace trace = read_trace(scratch());
  ASSERT_EQ(trace.names(), (Args{"a: b", "a:bare"}));
  const TraceEvent event = trace.only("a: b");
  EXPECT_EQ(event.time, 2U);
  EXPECT_EQ(event.pid, 7);
  EXPECT_TRUE(event.has_context("begin"));
  EXPECT_EQ(event.string("s"), "\", }\n\x01\\?\xff");
  EXPECT_EQ(event.field("v").integers(), (std::vector<int64_t>{-1, 9}));
  EXPECT_EQ(event.integer("p"), 0xab);
  EXPECT_EQ(event.number("f"), 1.5);
  EXPECT_THROW(event.field("absent"), std::runtime_error);
  EXPECT_EQ(of_thread(trace.named("a:*"), 6).at(0).fields().size(), 0U);
  ASSERT_EQ(trace.lost, 3U);
  EXPECT_EQ(trace.losses[0].begin, 9U);
  EXPECT_EQ(trace.losses[0].end, 12U);
}

TEST_F(HarnessTest, ATraceThatBabeltraceComplainsOfFailsTheTest) {
  write_file(scratch("metadata"), kMetadata);
  write_file(scratch("stream"), kStream.substr(0, 20));
  EXPECT_THROW(read_trace(scratch()), std::runtime_error);
}

TEST_F(HarnessTest, ALossThatBabeltraceCannotCountFailsTheTest) {
  write_file(scratch("metadata"), kMetadata);
  write_file(scratch("stream"), kStream.substr(32));
  if (run_ok({"babeltrace2", scratch()}).err.empty())
    GTEST_SKIP() << "babeltrace2 2.1 does not report a loss in a stream's first packet";
  EXPECT_TRUE(contains(error_of([&] { read_trace(scratch()); }), "may have discarded"));
}

}  // namespace
}  // namespace shmtrace::test
