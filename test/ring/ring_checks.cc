#include "test/ring/ring_checks.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <random>

#include "shm/field.h"
#include "shm/ring.h"

namespace shmtrace::test {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kThreads = 4;
// All of a ring:line record but its text: the header, `n` and the text's size.
constexpr size_t kOverhead = sizeof(shm::RecordHeader) + 2 * sizeof(uint32_t);

constexpr size_t room_in(unsigned size_log2) { return (size_t{1} << size_log2) - shm::kPreambleSize; }

// Groups of sizes in random order. The groups at the edges come after an event that fills a sub-buffer, so
// that they start in an empty one.
std::vector<size_t> choose_sizes(std::mt19937& random) {
  constexpr size_t kSmallFit = room_in(shm::kSmallSizeLog2) - kOverhead;
  std::vector<std::vector<size_t>> groups = {{0, 0, 1}, {shm::kMaxFieldBytes - 1, shm::kMaxFieldBytes}};
  for (unsigned size_log2 = shm::kSmallSizeLog2; size_log2 <= 16; ++size_log2) {
    const size_t fit = room_in(size_log2) - kOverhead;
    groups.push_back({fit, fit - 1, fit, fit + 1});
  }
  for (size_t i = 0; i < 30; ++i) {
    const size_t first = random() % (kSmallFit - kOverhead);
    groups.push_back({kSmallFit, first, kSmallFit - kOverhead - first - 1 + i % 3, 0});
  }
  for (int i = 0; i < 400; ++i) groups.push_back({random() % (size_t{1} << random() % (i < 40 ? 17 : 9))});
  std::shuffle(groups.begin(), groups.end(), random);
  std::vector<size_t> sizes;
  for (const auto& group : groups) sizes.insert(sizes.end(), group.begin(), group.end());
  return sizes;
}

Lines write_lines(const std::string& path, std::mt19937& random) {
  std::string letters(shm::kMaxFieldBytes + 4096, ' ');
  for (char& letter : letters) letter = static_cast<char>('a' + random() % 26);
  Lines lines;
  std::string content;
  for (const size_t size : choose_sizes(random)) {
    content += lines.emplace_back(letters, random() % 4096, size);
    content += '\n';
  }
  write_file(path, content);
  return lines;
}

// babeltrace2's warnings do not say whose events were lost.
std::map<int64_t, uint64_t> losses_by_thread(const std::string& printed) {
  std::map<int64_t, uint64_t> lost;
  for (const std::string& line : split_lines(printed)) {
    if (line.find("\"lost\"") == std::string::npos) continue;
    const Value row = parse_json(line);
    lost[row["tid"].integer()] += row["count"].integer();
  }
  return lost;
}

void check_thread(const TraceEvents& events, const Lines& lines, uint64_t lost) {
  EXPECT_EQ(events.size() + lost, lines.size());
  int64_t previous = -1;
  for (const TraceEvent& event : events) {
    const Value fields = event.fields();
    const int64_t n = fields["n"].integer();
    ASSERT_GT(n, std::exchange(previous, n));
    ASSERT_TRUE(fields["text"].string() == lines.at(n)) << "event " << n << " of size " << lines.at(n).size();
    ASSERT_FALSE(fields.has("text_cut_from")) << "event " << n;
  }
}

}  // namespace

void RingTest::start_session(const Args& ring) {
  shmtrace_ok(concat({"create", "s"}, ring));
  shmtrace_ok({"enable", "*", "-s", "s"});
  shmtrace_ok({"start", "s"});
}

void RingTest::check_sizes(const Args& command, const SizeCase& size_case) {
  SCOPED_TRACE(size_case.on_full + ", seed " + std::to_string(size_case.seed));
  std::mt19937 random(size_case.seed);
  std::vector<Lines> lines;
  Args files;
  lines.reserve(kThreads);
  for (size_t thread = 0; thread < kThreads; ++thread)
    lines.push_back(write_lines(files.emplace_back(scratch("lines-" + std::to_string(thread))), random));

  const TempDir output;
  const std::string directory = output.path("trace");
  start_session(concat(size_case.ring, {"--on-full", size_case.on_full}));
  Process collector = start_collector(directory, {"-s", "s"});
  // The first half is sure to overflow, and the second races with the collector.
  const bool waits = size_case.on_full == "wait";
  if (!waits) collector.suspend();
  Process app(concat(command, files));
  app.expect_line("half");
  collector.signal(SIGCONT);
  shmtrace_ok({"flush", "s"});
  const Result result = app.finish();
  ASSERT_EQ(result.status, 0) << result;
  shmtrace_ok({"destroy", "s"});
  const Result collected = collector.wait();
  ASSERT_EQ(collected.status, 0) << collected;

  const Trace trace = read_trace(directory);
  const TraceEvents events = trace.named("ring:line");
  EXPECT_EQ(events.size() + trace.lost, kThreads * lines[0].size());
  EXPECT_EQ(trace.lost == 0, waits) << trace.lost << " lost";
  auto lost = losses_by_thread(shmtrace_ok({"print", "--json", directory}).out);
  for (size_t thread = 0; thread < kThreads; ++thread) {
    const int tid = std::stoi(split_lines(result.out).at(thread));
    const TraceEvents own = of_thread(events, tid);
    check_thread(own, lines[thread], lost[tid]);
    ASSERT_FALSE(own.empty());
    if (size_case.on_full == "overwrite") {
      EXPECT_EQ(own.back().integer("n") + 1, std::ssize(lines[thread])) << "the newest is kept";
    } else {
      EXPECT_EQ(own.front().integer("n"), 0) << "the oldest is kept";
    }
  }
}

void RingTest::check_times(const Trace& trace, size_t gaps, int64_t tolerance_ns) {
  const TraceEvents events = trace.named("clock:*");
  ASSERT_EQ(events.size(), 200 * gaps);
  int64_t previous = 0;
  for (size_t i = 0; i < events.size(); i += 2) {
    // babeltrace2 sorts by time, so a time that went backwards shows as events out of turn.
    ASSERT_EQ(events[i].name, "clock:tick") << "event " << i;
    const auto time = static_cast<int64_t>(events[i].time);
    const int64_t before = events[i + 1].integer("before");
    ASSERT_GE(before, std::exchange(previous, before)) << "event " << i;
    ASSERT_LE(before - time, tolerance_ns) << "event " << i << " is early";
    ASSERT_LE(time - events[i + 1].integer("after"), tolerance_ns) << "event " << i << " is late";
  }
}

Trace RingTest::recover(pid_t pid) {
  const std::string directory = scratch("recovered-" + std::to_string(pid));
  shmtrace_ok({"recover", "-o", directory, std::to_string(pid)});
  return read_trace(directory);
}

}  // namespace shmtrace::test
