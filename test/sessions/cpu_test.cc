// --context cpu, and $ctx.cpu_id in filters.

#include <set>

#include "test/sessions/session_fixture.h"

namespace shmtrace::test {
namespace {

class CpuTest : public SessionFixture {
 protected:
  /// Each event of hopper.c that says where it was emitted has that CPU in its context.
  static void expect_true_cpus(const Trace& trace, const std::string& printed_stops) {
    size_t checked = 0;
    for (const TraceEvent& event : trace.named("hop:*")) {
      ASSERT_TRUE(event.has_context("cpu_id")) << event;
      if (!event.has_field("cpu")) continue;
      ASSERT_EQ(event.context()["cpu_id"].integer(), event.integer("cpu")) << event;
      ++checked;
    }
    EXPECT_EQ(checked, 300 * std::stoul(printed_stops));
  }
};

TEST_F(CpuTest, EachEventHasTheCpuThatItWasEmittedOn) {
  const std::pair<Args, Args> ways[] = {{{}, {}},
                                        {{"--subbuf-size", "4K", "--rotate-size", "16K", "--functions"}, {}},
                                        {{"--filter", "$tid > 0"}, {}},
                                        {{}, {"SHMTRACE_ENABLE=hop:*"}},
                                        {{}, {"SHMTRACE_CLOCK=monotonic"}},
                                        {{}, {"GLIBC_TUNABLES=glibc.pthread.rseq=0"}}};
  for (const auto& [options, environment] : ways) {
    SCOPED_TRACE(::testing::PrintToString(concat(options, environment)));
    const Recording recording =
        record(concat({"--context", "CPU", "-e", "hop:*"}, options), "hopper", {}, {.env = environment});
    ASSERT_EQ(recording.status, 0) << recording;
    Trace trace = recording.trace();
    std::erase_if(trace.events, [](const TraceEvent& event) { return event.has_context("restated"); });
    expect_true_cpus(trace, recording.out);
  }
}

TEST_F(CpuTest, ReadersShowItForCallsTooAndFilterByIt) {
  const Recording recording = record({"--context", "cpu", "--functions", "--rotate-size", "16K"}, "hopper");
  int64_t cpu_of_call = -1;
  int64_t last_cpu = -1;
  for (const Value& row : shmtrace_json({"print", recording.directory})) {
    if (row["name"].string() == "emit_on") cpu_of_call = row["cpu_id"].integer();
    if (row["name"].string() != "hop:number") continue;
    ASSERT_EQ(row["cpu_id"].integer(), last_cpu = row["fields"]["cpu"].integer());
    ASSERT_EQ(cpu_of_call, last_cpu);
  }
  const size_t events = 100 * std::stoul(recording.out);
  EXPECT_EQ(rows_with(shmtrace_json({"report", recording.directory}), "name", "emit_on")
                .at(0)["calls"]
                .unsigned_integer(),
            events);
  EXPECT_EQ(
      shmtrace_json({"print", "-e", "hop:number", "--filter", "$ctx.cpu_id == cpu", recording.directory})
          .size(),
      events);
  EXPECT_TRUE(contains(shmtrace_ok({"print", "-e", "hop:number", recording.directory}).out,
                       " cpu_id=" + std::to_string(last_cpu)));
}

TEST_F(CpuTest, FilterSeesItInTheProgramWhetherOrNotItIsRecorded) {
  const Recording recording =
      record({"-e", "hop:number", "--filter", "$ctx.cpu_id == cpu && n & 3 == 1"}, "hopper");
  const TraceEvents events = recording.trace().named("hop:number");
  EXPECT_EQ(events.size(), 25 * std::stoul(recording.out));
  EXPECT_FALSE(events.at(0).has_context("cpu_id"));
  EXPECT_TRUE(contains(shmtrace({"print", "--filter", "$ctx.cpu_id != 1", recording.directory}).err,
                       "record with --context cpu"));
  EXPECT_TRUE(fails(shmtrace({"trigger", "-o", scratch("out"), "--on", "*", "--filter", "$ctx.cpu_id == 1"}),
                    1, "create it with --context cpu"));
}

TEST_F(CpuTest, SnapshotsKeepItAndTheLttngExportAlwaysHasIt) {
  shmtrace_ok({"create", "with", "--context", "cpu"});
  shmtrace_ok({"create", "without"});
  for (const char* session : {"with", "without"}) {
    shmtrace_ok({"enable", "hop:*", "-s", session});
    shmtrace_ok({"start", session});
  }
  EXPECT_EQ(status("with")["context"].string(), "cpu");
  const std::string stops = run_program("hopper").out;
  for (const std::string session : {"with", "without"}) {
    shmtrace_ok({"snapshot", "-s", session, "-o", scratch(session)});
    const Result exported =
        shmtrace_ok({"export", "--format", "lttng", "-o", scratch(session + ".ust"), scratch(session)});
    EXPECT_EQ(bool(contains(exported.err, "cpu_id is a placeholder")), session == "without");
  }
  expect_true_cpus(read_trace(scratch("with")), stops);
  expect_true_cpus(read_trace(scratch("with.ust")), stops);
  std::set<int64_t> placeholders;
  for (const TraceEvent& event : read_trace(scratch("without.ust")).events)
    placeholders.insert(event.context()["cpu_id"].integer());
  EXPECT_EQ(placeholders, std::set<int64_t>{0});
}

}  // namespace
}  // namespace shmtrace::test
