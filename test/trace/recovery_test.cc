// Directories, resuming, write errors, rotation and damage.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "test/trace/trace_fixture.h"

namespace shmtrace::test {
namespace {

class RecoveryTest : public TraceTest {
 protected:
  static constexpr size_t kNumbers = 2400;  ///< What write_numbers writes.

  Result write_numbers(const ProcessOptions& options = {}, const char* size = "0",
                       const char* keep = "0") const {
    return run_program("write_numbers", {dir(), size, keep}, options);
  }
  std::string open_error(trace::TraceOptions options = {}) const {
    if (options.directory.empty()) options.directory = dir();
    return error_of([&] { TraceWriter{options}; });
  }
  std::string read_error() const {
    return error_of([&] { read_back({dir()}); });
  }
  std::string remove_error() const {
    return error_of([&] { trace::remove_trace(dir()); });
  }
  void replace_in(const std::string& name, const std::string& from, const std::string& to) const {
    std::string text = read_file(file(name));
    write_file(file(name), text.replace(text.find(from), from.size(), to));
  }
};

TEST_F(RecoveryTest, WriterRefusesDirectoriesThatAreNotItsToUse) {
  write_file(scratch("file"), "x");
  EXPECT_TRUE(contains(open_error({.directory = scratch("file/trace")}), "Not a directory"));
  EXPECT_TRUE(contains(open_error({.directory = scratch(), .resume = true}), "is not empty"));
  {
    const TraceWriter writer({.directory = dir(), .identity = 1});
    EXPECT_TRUE(contains(open_error({.identity = 1, .resume = true}), "another process is writing"));
    EXPECT_TRUE(contains(remove_error(), "another process is writing"));
  }
  EXPECT_TRUE(contains(open_error({.identity = 1}), "already holds a trace"));
  EXPECT_TRUE(contains(open_error({.identity = 2, .resume = true}), "another session"));
  EXPECT_TRUE(
      contains(open_error({.identity = 1, .rotation = {.size = 1}, .resume = true}), "without rotation"));
}

TEST_F(RecoveryTest, RemovingATraceTouchesNothingElse) {
  trace::remove_trace(dir());
  ASSERT_EQ(write_numbers({}, "1").status, 0);
  write_file(file("chunk-000002/.notes"), "mine");
  EXPECT_TRUE(contains(remove_error(), ".notes' is not part of it"));
  expect_numbers(iota(kNumbers));

  ASSERT_EQ(unlink(file("chunk-000002/.notes").c_str()), 0);
  write_file(scratch("outside"), "mine");
  ASSERT_EQ(symlink(scratch().c_str(), file("shmtrace/link").c_str()), 0);
  trace::remove_trace(dir());
  EXPECT_EQ(list_directory(dir()), std::vector<std::string>{});
  EXPECT_EQ(read_file(scratch("outside")), "mine");

  write_file(file("metadata"), "/* CTF 1.8 */");
  EXPECT_TRUE(contains(remove_error(), "is not a shmtrace trace"));
  EXPECT_TRUE(exists(file("metadata")));
}

TEST_F(RecoveryTest, ResumeMendsTornTailsAndKeepsItsState) {
  uint64_t chunk = 0;
  {
    TraceWriter writer({.directory = dir()});
    chunk = writer.chunk();
    writer.declare(event_class("first:first"));
    write_run(writer, 1, iota(500, 1000));
    writer.commit("a longer one");
    writer.commit("a\1b");
    write_run(writer, 1, iota(500, 1500), 9000);
  }
  expect_numbers(iota(500));
  write_file(file("thread-00"), read_file(file("thread-00")) + "torn");
  write_file(file("merged-00"), "torn");

  TraceWriter writer({.directory = dir(), .resume = true});
  expect_numbers(iota(500));
  EXPECT_EQ(writer.resumed_progress(), "a\1b");
  EXPECT_EQ(writer.chunk(), chunk);
  EXPECT_NE(TraceWriter({.directory = scratch("other")}).chunk(), chunk);
  write_run(writer, 2, iota(500, 0), -500);
  writer.commit("");
  EXPECT_EQ(writer.totals().events, 1000U);
  expect_numbers(iota(1000, -500));
  EXPECT_EQ(read_trace(dir()).count("t:n"), 1000U);
}

TEST_F(RecoveryTest, ResumeRefusesATraceThatHasLostCommittedData) {
  ASSERT_EQ(write_numbers().status, 0);
  ASSERT_EQ(truncate(file("merged-00").c_str(), 100), 0);
  EXPECT_TRUE(contains(open_error({.resume = true}), "'merged-00' has lost data"));
  write_file(file("shmtrace/checkpoint-0"), "");
  write_file(file("shmtrace/checkpoint-1"), std::string(100, '\xff'));
  EXPECT_TRUE(contains(open_error({.resume = true}), "checkpoint is missing or damaged"));
}

TEST_F(RecoveryTest, WriterKilledAtAnyStepResumesWithNothingLostOrDoubled) {
  const auto check = [&](const std::vector<std::string>& points, const char* size, const char* keep,
                         size_t kept) {
    SCOPED_TRACE(points.back() + " with rotation at " + size);
    for (const std::string& point : points) {
      ASSERT_EQ(write_numbers({.env = {"SHMTRACE_KILL_AT=trace." + point}}, size, keep).signal, SIGKILL);
    }
    EXPECT_EQ(write_numbers({}, size, keep).out, "2400 events, 6 lost\n");
    const Trace trace = read_trace(dir());
    EXPECT_EQ(values(trace.events, "n"), iota(kept, int64_t(kNumbers - kept)));
    EXPECT_EQ(trace.lost, kept / 400);
    EXPECT_EQ(trace.count("n:5"), 400U);
    trace::remove_trace(dir());
  };
  for (const char* point : {"metadata_torn", "metadata_written", "metadata_published", "lane_opened",
                            "packet_torn", "packet_written", "checkpoint_torn", "checkpoint_written"}) {
    check({point}, "0", "0", kNumbers);
    check({std::string(point) + ":3"}, "0", "0", kNumbers);
    check({std::string(point) + ":5"}, "8000", "0", kNumbers);
  }
  for (const char* point : {"directory_made", "chunk_made", "chunk_made:2", "rotation_recorded", "rotated"}) {
    check({point}, "8000", "0", kNumbers);
  }
  check({"packet_torn:6", "lane_cut"}, "0", "0", kNumbers);
  check({"chunk_removed:2"}, "8000", "1", 800);
}

TEST_F(RecoveryTest, WriteErrorLeavesTheLastCommitAndNamesItsCause) {
  const Result failed = write_numbers({.before_exec = [] {
    const rlimit limit{16'000, 16'000};
    setrlimit(RLIMIT_FSIZE, &limit);
  }});
  EXPECT_EQ(failed.status, 1) << failed;
  EXPECT_TRUE(contains(failed.err, "thread-00': File too large"));
  expect_numbers(iota(1200));
  EXPECT_EQ(write_numbers().status, 0);
  expect_numbers(iota(kNumbers));
}

TEST_F(RecoveryTest, FullDiskAtAnyPointLeavesWholeCommits) {
  ASSERT_EQ(mkdir(scratch("disk").c_str(), 0700), 0);
  const auto on_small_disk = [&](int kib, const std::string& command) {
    return run({"unshare", "-rm", "sh", "-c",
                "mount -t tmpfs -o size=" + std::to_string(kib) + "k none \"$1\" && " + command, "sh",
                scratch("disk"), program("write_numbers"), dir()});
  };
  if (getpagesize() != 4096) GTEST_SKIP() << "the sizes of the disks assume pages of 4 KiB";
  if (on_small_disk(4, "true").status != 0) GTEST_SKIP() << "mounting a small tmpfs needs a user namespace";
  for (int kib = 24; kib <= 48; kib += 4) {
    const Result failed = on_small_disk(kib, R"({ "$2" "$1/t" 0 0; s=$?; cp -rT "$1/t" "$3"; exit $s; })");
    EXPECT_EQ(failed.status, 1) << kib << failed;
    EXPECT_TRUE(contains(failed.err, "No space left on device"));
    const Trace trace = read_trace(dir());
    EXPECT_EQ(values(trace.events, "n"), iota(400 * trace.lost));
    EXPECT_EQ(write_numbers().out, "2400 events, 6 lost\n");
    trace::remove_trace(dir());
  }
}

TEST_F(RecoveryTest, WriterStaysFailedAfterAnError) {
  TraceWriter writer({.directory = dir()});
  ASSERT_EQ(mkdir(file("merged-00").c_str(), 0700), 0);
  write_run(writer, 1, iota(500));
  write_run(writer, 2, {7});
  EXPECT_TRUE(contains(error_of([&] { writer.commit("1"); }), "Is a directory"));
  EXPECT_TRUE(contains(error_of([&] { writer.commit("2"); }), "Is a directory"));
  EXPECT_EQ(writer.totals().events, 0U);
  expect_numbers({});
}

TEST_F(RecoveryTest, EachChunkOpensAloneAndOnlyTheNewestAreKept) {
  ASSERT_EQ(write_numbers({}, "1", "2").status, 0);
  EXPECT_EQ(list_directory(dir()), (std::vector<std::string>{"chunk-000005", "chunk-000006", "shmtrace"}));
  EXPECT_EQ(values(read_trace(file("chunk-000005")).events, "n"), iota(400, 1600));
  EXPECT_EQ(read_back({file("chunk-000006")}).numbers, iota(400, 2000));
  expect_numbers(iota(800, 1600));
}

TEST_F(RecoveryTest, RotationByTimeMakesNoChunksWhileIdle) {
  TraceWriter writer({.directory = dir(), .rotation = {.every_ns = 1'000'000}});
  for (int64_t n = 0; n < 3; ++n) {
    const uint64_t chunk = writer.chunk();
    const uint64_t start = now_ns();
    write_run(writer, 1, {n}, n);
    writer.commit("");
    wait_until([&] { return writer.rotate_if_due(); });
    EXPECT_GE(now_ns() - start, 1'000'000U);
    EXPECT_NE(writer.chunk(), chunk);
  }
  wait_until([start = now_ns()] { return now_ns() - start > 2'000'000; });
  writer.commit("idle");
  EXPECT_FALSE(writer.rotate_if_due());
  EXPECT_EQ(count_files("chunk-"), 4U);
  expect_numbers(iota(3));
}

TEST_F(RecoveryTest, ReaderNamesWhatIsNotOurTrace) {
  EXPECT_TRUE(contains(read_error(), "No such file or directory"));
  ASSERT_EQ(mkdir(dir().c_str(), 0700), 0);
  EXPECT_TRUE(contains(read_error(), "is not a trace"));
  ASSERT_EQ(write_numbers().status, 0);
  replace_in("metadata", "shmtrace_format = 1", "shmtrace_format = 2");
  EXPECT_TRUE(contains(read_error(), "has format version 2"));
  replace_in("metadata", "\"shmtrace\"", "\"lttng-ust\"");
  EXPECT_TRUE(contains(read_error(), "from another tracer"));
}

TEST_F(RecoveryTest, ReaderIgnoresAttributesThatItDoesNotKnow) {
  ASSERT_EQ(write_numbers().status, 0);
  replace_in("metadata", "field=n,8", "colour=red field=n,8,unit=ns");
  expect_numbers(iota(kNumbers));
}

TEST_F(RecoveryTest, LaneCutAnywhereGivesTheEventsBeforeTheCut) {
  TraceWriter writer({.directory = dir()});
  write_run(writer, 1, iota(200));
  writer.commit("");
  const std::string whole = read_file(file("thread-00"));
  for (size_t size = 1; size < whole.size(); size += size < 100 ? 1 : 97) {
    write_file(file("thread-00"), whole.substr(0, size));
    const ReadBack ours = read_back({dir()});
    EXPECT_EQ(ours.numbers, iota(size < 60 ? 0 : (size - 60) / 12)) << size;
    ASSERT_EQ(ours.warnings.size(), 1U) << size;
    EXPECT_TRUE(contains(ours.warnings[0], "thread-00' is cut short"));
  }
}

TEST_F(RecoveryTest, DamageCostsOnlyThePacketOrChunkThatItIsIn) {
  ASSERT_EQ(write_numbers({}, "12000").status, 0);
  replace_in("chunk-000001/thread-00", "\xc1\x1f\xfc\xc1", std::string(200'000, '\xc1'));
  write_file(file("chunk-000002/metadata"), "");
  const ReadBack ours = read_back({dir()});
  EXPECT_EQ(ours.numbers, iota(810, 390));
  ASSERT_EQ(ours.warnings.size(), 2U);
  EXPECT_TRUE(contains(ours.warnings[0], "chunk-000002"));
  EXPECT_TRUE(contains(ours.warnings[1], "thread-00' is damaged near byte 0"));
}

TEST_F(RecoveryTest, RandomDamageNeverHarmsTheReaderOrTheOtherLanes) {
  TraceWriter writer({.directory = dir()});
  const auto id =
      writer.declare(event_class("d:d", {{"s", FieldType::kString}, {"v", shm::array_of(FieldType::kI32)}}));
  const std::vector<FieldValue> fields = {text_value({"a\0bc", 4}), text_value("12345678", 99)};
  uint64_t time = 0;
  for (const int count : {60, 3, 60, 5}) {
    writer.begin_run({1, 1, 1}, 0, 0);
    for (int i = 0; i < count; ++i) writer.add(id, time += 400'000, fields);
    writer.end_run();
    writer.add_gap({{1, 1, 1}, time, time + 5, 2, "ring_full"});
    writer.commit("");
  }
  std::mt19937_64 random(1);
  for (const std::string name : {"thread-00", "merged-00", "lost-00", "metadata"}) {
    const std::string whole = read_file(file(name));
    const size_t first = name == "metadata" ? whole.find("/* shmtrace:class") : 0;
    int noticed = 0;
    for (int round = 0; round < 150; ++round) {
      std::string damaged = whole;
      for (uint64_t hits = 1 + random() % 6; hits > 0; --hits) {
        damaged[first + random() % (whole.size() - first)] = char(random() % 2 == 0 ? random() : 0xff);
      }
      write_file(file(name), damaged);
      const ReadBack ours = read_back({dir()});
      noticed += int(!ours.warnings.empty());
      EXPECT_TRUE(name == "lost-00" ? ours.events.size() == 128 : ours.gaps.size() == 4)
          << name << " " << round;
    }
    EXPECT_GT(noticed, 20) << name;
    write_file(file(name), whole);
  }
}

}  // namespace
}  // namespace shmtrace::test
