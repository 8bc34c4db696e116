// From a marker to the trace: what arrives, when, and in what state.

#include <unistd.h>

#include <map>

#include "shm/field.h"
#include "test/ring/ring_checks.h"

namespace shmtrace::test {
namespace {

using shm::kMaxFieldBytes;

std::string stream_bytes(const std::string& directory) {
  std::string bytes;
  for (const std::string& name : list_directory(directory)) {
    if (name[0] != '.' && name != "metadata") bytes += read_file(directory + "/" + name);
  }
  return bytes;
}

TEST_F(RingTest, ExampleAccountsForEveryFileAndByte) {
  const std::string input = scratch("input");
  run_ok({"mkdir", "-p", input + "/inner"});
  std::map<std::string, int64_t> sizes;
  int64_t total = 0;
  for (int64_t i = 0; i < 300; ++i) {
    const std::string path = input + (i % 2 == 0 ? "/" : "/inner/a \"name\" ") + std::to_string(i);
    write_file(path, std::string(i * i, static_cast<char>(i)));
    total += sizes[path] = i * i;
  }
  ASSERT_EQ(symlink("0", (input + "/link").c_str()), 0);

  const Recording recording = record_ok({}, {runfile("docs/examples/compress"), input});
  const Trace trace = recording.trace();
  std::map<std::string, int64_t> traced;
  std::map<int32_t, std::string> open_span;
  int64_t bytes_out = 0;
  for (const TraceEvent& event : trace.named("compress:*")) {
    std::string& path = open_span[event.tid];
    if (event.name == "compress:done") {
      EXPECT_EQ(event.string("path"), path);
      EXPECT_TRUE(traced.emplace(path, event.integer("bytes_in")).second) << event;
      bytes_out += event.integer("bytes_out");
    } else {
      EXPECT_EQ(event.has_field("path"), path.empty()) << "begins and ends take turns: " << event;
      path = event.has_field("path") ? event.string("path") : "";
    }
  }
  EXPECT_EQ(traced, sizes);
  EXPECT_EQ(trace.count("compress:*"), 3 * sizes.size());
  EXPECT_EQ(sorted(trace.values("queue:depth", "depth")), iota(sizes.size()));
  EXPECT_EQ(trace.lost, 0U);
  EXPECT_EQ(recording.out, "300 files, " + std::to_string(total) + " bytes in, " + std::to_string(bytes_out) +
                               " bytes out\n");
}

TEST_F(RingTest, SmallestRingThatWaitsKeepsEventsOfEverySize) {
  check_sizes({program("emit_lines")}, {"wait", 1});
}

TEST_F(RingTest, SmallestRingThatDiscardsCountsEveryLoss) {
  for (const uint32_t seed : {3, 4}) check_sizes({program("emit_lines")}, {"discard", seed});
}

TEST_F(RingTest, SmallestRingThatOverwritesCountsEveryLoss) {
  for (const uint32_t seed : {5, 6}) check_sizes({program("emit_lines")}, {"overwrite", seed});
}

TEST_F(RingTest, RingOfLargerSubBuffersAccountsForEventsOfEverySize) {
  for (const char* mode : {"wait", "discard", "overwrite"})
    check_sizes({program("emit_lines")}, {mode, 7, {"--subbuf-size", "32K", "--num-subbuf", "3"}});
}

// Each try begins as the one before it arrives, just after a poll, which is the worst moment. Load can only
// make a try slower, so the best one shows the collector's own delay.
TEST_F(RingTest, IdleThreadsLastEventArrivesWithin200MsWithNoFlush) {
  const std::string directory = scratch("trace");
  start_session({"-o", directory});
  Process app = start("scenarios", {"echo"});
  Args sent;
  const auto time_one_event = [&] {
    const uint64_t begin = now_ns();
    app.write_line(sent.emplace_back("word-" + std::to_string(sent.size())));
    wait_until([&] { return stream_bytes(directory).find(sent.back()) != std::string::npos; }, "the event");
    return now_ns() - begin;
  };
  time_one_event();
  constexpr uint64_t kLimit = 200'000'000;
  uint64_t best = UINT64_MAX;
  while (best > kLimit && sent.size() < 30) best = std::min(best, time_one_event());
  EXPECT_LE(best, kLimit);
  EXPECT_EQ(read_trace(directory).strings("ring:echo", "text"), sent);
}

// The gaps pass the range of a compact header's time (2^20 ns), of a time record, and of 32 bits of
// nanoseconds or of ticks. The four programs share the wait.
TEST_F(RingTest, TimesAreWithin5UsOfTheProgramsOwnClockAcrossIdleGaps) {
  const Args gaps = {"0", "1000", "1100", "2200", "20000", "150000", "4400000", "0", "1100"};
  const Args command = concat({program("scenarios"), "ticks"}, gaps);
  const Args clocks = {"SHMTRACE_CLOCK", "SHMTRACE_CLOCK=monotonic"};
  std::vector<Process> recorded;
  std::vector<Process> alone;
  for (const std::string& clock : clocks) {
    recorded.push_back(
        start_shmtrace(concat({"record", "-o", scratch(clock), "--"}, command), {.env = {clock}}));
    alone.emplace_back(command, ProcessOptions{.env = {clock, "SHMTRACE_ENABLE=*"}});
  }
  for (size_t i = 0; i < clocks.size(); ++i) {
    SCOPED_TRACE(clocks[i]);
    ASSERT_EQ(recorded[i].finish().status, 0);
    check_times(read_trace(scratch(clocks[i])), gaps.size(), 5000);
    SCOPED_TRACE("recovered");
    check_times(recover(alone[i].finish().pid), gaps.size(), 5000);
  }
}

TEST_F(RingTest, FieldAtTheLimitIsWhole) {
  const Trace trace = record_trace({}, "scenarios", {"oversized", std::to_string(kMaxFieldBytes)});
  EXPECT_TRUE(trace.only("cut:string").string("s") == std::string(kMaxFieldBytes, 'x'));
  EXPECT_EQ(trace.only("cut:bytes").field("s").size(), kMaxFieldBytes);
  EXPECT_EQ(trace.only("cut:array").field("s").size(), kMaxFieldBytes / 8);
  for (const TraceEvent& event : trace.named("cut:*")) EXPECT_FALSE(event.has_field("s_cut_from"));
}

TEST_F(RingTest, OversizedFieldIsCutAt64KibAndMarkedWithItsSize) {
  for (const int64_t size : {65537, 1 << 20}) {
    const Trace trace = record_trace({"--subbuf-size", "4K", "--num-subbuf", "1"}, "scenarios",
                                     {"oversized", std::to_string(size)});
    EXPECT_TRUE(trace.only("cut:string").string("s") == std::string(65536, 'x'));
    EXPECT_TRUE(trace.only("cut:bytes").field("s").integers() == Numbers(65536, 'x'));
    EXPECT_EQ(trace.only("cut:array").field("s").size(), 65536U / 8);
    EXPECT_EQ(trace.only("cut:euros").string("s").size(), 65535U) << "no character is split";
    for (const TraceEvent& event : trace.named("cut:*"))
      EXPECT_EQ(event.integer("s_cut_from"), event.name == "cut:array" ? (size + 7) / 8 * 8 : size);
    const Value widest = trace.only("cut:widest").fields();
    ASSERT_EQ(widest.size(), 2 * shm::kMaxSiteFields);
    for (const Value& field : widest.items())
      EXPECT_TRUE(field.kind() == Value::Kind::kString ? field.string().size() == 65536
                                                       : field.integer() == size);
  }
}

TEST_F(RingTest, BusyThreadTakesItsPayloadAndFourBytesAnEventOnDisk) {
  constexpr size_t kEvents = 100'000;
  const Recording recording = record({}, "scenarios", {"busy", std::to_string(kEvents)});
  EXPECT_TRUE(recording.trace().values("ring:pair", "n") == iota(kEvents));
  // Packet headers and the state dump get a fifth of a byte for each event.
  const size_t size = stream_bytes(recording.directory).size();
  EXPECT_GE(size, kEvents * (16 + 4));
  EXPECT_LE(size, kEvents * (16 + 4) + kEvents / 5);
}

}  // namespace
}  // namespace shmtrace::test
