// The loops that pack events without decoding them give the trace that decoding would.
#include "collector/drain/packed_run.h"

#include <algorithm>
#include <array>
#include <random>

#include "shm/payload.h"
#include "test/trace/trace_fixture.h"

namespace shmtrace::test {
namespace {

using collector::Line;
using shm::RecordHeader;

constexpr std::array<size_t, 5> kWordsOfMarker = {1, 1, 2, 3, 5};

struct Record {
  RecordHeader header;
  int64_t number;
};

/// Runs of one marker, whose times mostly creep, and now and then leap, go back or wrap.
std::vector<Record> random_records(std::mt19937_64& random) {
  std::vector<Record> records;
  auto ticks = uint32_t(random() % 2 == 0 ? 0 : UINT32_MAX - random() % 4'000'000);
  for (int run = 0; run < 60; ++run) {
    const auto id = uint32_t(random() % kWordsOfMarker.size());
    const uint64_t usual_step = uint64_t{1} << random() % 18;
    for (uint64_t left = 1 + random() % 60; left > 0; --left) {
      const uint64_t kind = random() % 50;
      ticks += uint32_t(kind == 0   ? random() % 4'000'000
                        : kind == 1 ? -(random() % 50)
                                    : random() % usual_step);
      records.push_back({{id, ticks}, int64_t(records.size())});
    }
  }
  return records;
}

size_t size_of(const Record& record) {
  return sizeof(RecordHeader) + sizeof(int64_t) * kWordsOfMarker.at(record.header.id);
}

class PackedRunTest : public TraceTest {
 protected:
  /// Returns how many were packed. The others are added one by one, at `times`, as the decoder would.
  static size_t pack(TraceWriter& writer, const std::vector<Record>& records, const Line& line,
                     const std::vector<uint64_t>& times) {
    std::vector<collector::RecordType> types;
    for (const size_t words : kWordsOfMarker) {
      EventClass type = event_class("t:m" + std::to_string(types.size()));
      for (size_t i = 0; i < words; ++i) type.fields.push_back({"f" + std::to_string(i), FieldType::kI64});
      collector::RecordType& added = types.emplace_back();
      added.class_id = writer.declare(type);
      added.packed_size = uint32_t(words * sizeof(int64_t));
    }
    std::string bytes;
    for (const Record& record : records) {
      const size_t end = bytes.size() + size_of(record);
      bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
      while (bytes.size() < end) bytes.append(reinterpret_cast<const char*>(&record.number), sizeof(int64_t));
    }
    // What lies past the end looks like more events of the last marker.
    const size_t size = bytes.size();
    while (bytes.size() < size + 2 * shm::kPayloadSlack)
      bytes += bytes.substr(size - size_of(records.back()));

    size_t packed = 0;
    writer.begin_run({1, 1, 0}, records.size(), size);
    const char* at = bytes.data();
    for (size_t i = 0; i < records.size();) {
      const Record& record = records[i];
      writer.add(types[record.header.id].class_id, times[i],
                 std::vector(kWordsOfMarker.at(record.header.id), number_value(record.number)));
      collector::PackedRun run{at + size_of(record),   bytes.data() + size, line, 0,
                               {0, UINT32_MAX - 1, 0}, int64_t(times[i])};
      run.take(types, &writer);
      at = run.at;
      i += 1 + run.events;
      packed += run.events;
    }
    EXPECT_EQ(at, bytes.data() + size);
    writer.end_run();
    writer.commit("");
    return packed;
  }
};

TEST_F(PackedRunTest, EveryEventKeepsItsMarkerFieldsAndExactTime) {
  for (uint64_t seed = 1; seed <= 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const std::vector<Record> records = random_records(random);
    // From a 4 GHz counter to a 1 GHz one.
    const Line line{{0, (uint64_t{1} << 40) + random() % 1'000'000'000},
                    int64_t((uint64_t{1} << 30) + random() % (uint64_t{3} << 30))};
    std::vector<uint64_t> times;
    times.reserve(records.size());
    for (const Record& record : records)
      times.push_back(std::max<uint64_t>(line(record.header.ticks), times.empty() ? 0 : times.back()));

    const std::string directory = scratch(std::to_string(seed));
    TraceWriter writer({.directory = directory});
    EXPECT_GT(pack(writer, records, line, times), 0U);
    const Trace trace = read_trace(directory);
    ASSERT_EQ(trace.events.size(), records.size());
    for (size_t i = 0; i < records.size() && !HasFailure(); ++i) {
      const uint32_t id = records[i].header.id;
      EXPECT_EQ(trace.events[i].name, "t:m" + std::to_string(id));
      EXPECT_EQ(trace.events[i].time, times[i]);
      for (size_t word = 0; word < kWordsOfMarker.at(id); ++word)
        EXPECT_EQ(trace.events[i].integer("f" + std::to_string(word)), records[i].number);
    }
  }
}

}  // namespace
}  // namespace shmtrace::test
