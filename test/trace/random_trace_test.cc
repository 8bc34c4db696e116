// What the writer is given at random, babeltrace2 and our reader give back.
#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <map>
#include <random>

#include "test/trace/trace_fixture.h"
#include "trace/ctf/trace_reader.h"

namespace shmtrace::test {
namespace {

using RandomTraceTest = TraceTest;

/// Writes a random trace, and remembers each thread's events.
class RandomTrace {
 public:
  struct Written {
    trace::Event event;
    std::vector<FieldValue> values;
  };

  RandomTrace(TraceWriter& writer, uint64_t seed) : writer_(writer), random_(seed) {
    for (int i = 0; i < 30; ++i) classes_.push_back(random_class(i));
    for (int run = 0; run < 50; ++run) {
      write_random_run(int32_t(1 + below(6)));
      if (below(8) == 0) writer.commit("");
    }
    writer.commit("");
  }

  std::map<int32_t, std::deque<Written>> threads;

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }

  EventClass random_class(int index) {
    EventClass type = event_class("random:" + std::to_string(index), {}, MarkerKind(below(7)));
    type.level = uint8_t(below(3));
    type.restated = type.kind == MarkerKind::kState && below(2) == 0;
    if (type.kind == MarkerKind::kPrintf) type.format = "%d */ \"%s\",\n";
    for (uint64_t i = below(index % 5 == 0 ? 17 : 4); i > 0; --i) {
      auto field = FieldType(1 + below(index % 2 == 0 ? 12 : 14));
      if (index % 2 != 0 && below(2) == 0)
        field = below(2) == 0 ? FieldType::kString : shm::array_of(FieldType(1 + below(12)));
      type.fields.push_back({"f" + std::to_string(i), field});
    }
    return type;
  }

  /// Floats are ones that babeltrace2's six digits show exactly.
  uint64_t random_scalar(FieldType type) {
    if (type == FieldType::kF32) return std::bit_cast<uint32_t>(float(below(2000)) / 4 - 250);
    if (type == FieldType::kF64) return std::bit_cast<uint64_t>(double(below(2000)) / 4 - 250);
    return type == FieldType::kBool ? below(2) : shm::extend_scalar(type, random_());
  }

  FieldValue random_value(FieldType type) {
    if (shm::is_scalar(type)) return {.bits = random_scalar(type)};
    if (below(20) == 0) return {};
    std::string& bytes = storage_.emplace_back();
    for (uint64_t i = below(9); i > 0; --i) {
      const uint64_t bits = shm::is_array(type) ? random_scalar(shm::element_of(type)) : below(128);
      bytes.append(reinterpret_cast<const char*>(&bits), shm::unit_size(type));
    }
    return text_value(bytes, below(20) == 0 ? 100'000 + below(1000) : 0);
  }

  void write_random_run(int32_t tid) {
    const Origin origin{tid / 2 + 1, tid, uint32_t(tid % 2)};
    const uint64_t count = below(3) == 0 ? below(200) : below(5);
    writer_.begin_run(origin, count, count * 8 * shm::kMaxFields);
    for (uint64_t i = 0; i < count; ++i) {
      // Steps lie on both sides of the compact header's range, and only a thread's own events may tie.
      times_[tid] += (i == 0 ? 8 : 0) + 8 * below(uint64_t{1} << below(20));
      const EventClass& type = classes_[below(classes_.size())];
      Written& written = threads[tid].emplace_back();
      std::string packed;
      bool can_pack = true;
      for (const auto& field : type.fields) {
        const FieldValue& value = written.values.emplace_back(random_value(field.type));
        packed.append(reinterpret_cast<const char*>(&value.bits), shm::unit_size(field.type));
        can_pack = can_pack && shm::is_scalar(field.type);
      }
      written.event = {origin, times_[tid] + uint64_t(tid), &type, written.values};
      trace::TraceWriter::Packer packer = writer_.begin_packing();
      if (can_pack && below(4) != 0 && packer.can_follow(written.event.time) &&
          trace::TraceWriter::Packer::can_take(writer_.declare(type))) {
        packer.add(writer_.declare(type), written.event.time,
                   std::copy(packed.begin(), packed.end(), packer.payload()));
        ++packer.events;
        writer_.end_packing(packer);
      } else {
        writer_.add(writer_.declare(type), written.event.time, written.values);
      }
    }
    writer_.end_run();
  }

  TraceWriter& writer_;
  std::mt19937_64 random_;
  std::vector<EventClass> classes_;
  std::deque<std::string> storage_;
  std::map<int32_t, uint64_t> times_;
};

void expect_scalar(const Value& shown, FieldType type, uint64_t bits) {
  if (shm::is_float(type)) {
    EXPECT_EQ(shown.number(),
              type == FieldType::kF32 ? std::bit_cast<float>(uint32_t(bits)) : std::bit_cast<double>(bits));
  } else {
    EXPECT_EQ(shown.integer(), int64_t(bits));
  }
}

void expect_field(const Value& shown, const trace::FieldClass& field, const FieldValue& value) {
  const std::string& name = field.name;
  if (shm::is_scalar(field.type)) return expect_scalar(shown[name], field.type, value.bits);
  const auto extra = [&](const char* suffix) {
    return shown.has(name + suffix) ? shown[name + suffix].integer() : 0;
  };
  EXPECT_EQ(extra("_cut_from"), int64_t(value.cut_from));
  EXPECT_EQ(extra("_is_null"), int64_t(value.data == nullptr));
  if (field.type == FieldType::kString) {
    std::string text = shown[name].string();
    for (int64_t i = 0; i < extra("_tail_length"); ++i)
      text += char(shown[name + "_tail"].at(size_t(i)).integer());
    EXPECT_EQ(text, value.data == nullptr ? "(null)" : std::string(value.data, value.size));
    return;
  }
  const FieldType element = field.type == FieldType::kBytes ? FieldType::kU8 : shm::element_of(field.type);
  const size_t unit = shm::unit_size(element);
  ASSERT_EQ(shown[name].size(), value.size / unit);
  for (size_t i = 0; i < value.size / unit; ++i) {
    uint64_t raw = 0;
    std::memcpy(&raw, value.data + i * unit, unit);
    expect_scalar(shown[name].at(i), element, shm::extend_scalar(element, raw));
  }
}

TEST_F(RandomTraceTest, BothReadersGiveBackEveryEventAndField) {
  for (uint64_t seed = 1; seed <= 6 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const std::string directory = scratch(std::to_string(seed));
    TraceWriter writer({.directory = directory});
    RandomTrace written(writer, seed);
    const Trace theirs = read_trace(directory);
    const ReadBack ours = read_back({directory});
    size_t total = 0;
    for (const auto& [tid, events] : written.threads) total += events.size();
    EXPECT_EQ(writer.totals().events, total);
    ASSERT_EQ(theirs.events.size(), total);
    ASSERT_EQ(ours.events.size(), theirs.events.size());
    EXPECT_TRUE(ours.warnings.empty());
    for (size_t i = 0; i < theirs.events.size() && !HasFailure(); ++i) {
      const TraceEvent& shown = theirs.events[i];
      ASSERT_FALSE(written.threads[shown.tid].empty());
      const trace::Event& event = written.threads[shown.tid].front().event;
      EXPECT_EQ(ours.events[i], describe(event));
      EXPECT_EQ(shown.time, event.time);
      EXPECT_EQ(shown.name, event.type->name);
      EXPECT_TRUE((Origin{shown.pid, shown.tid, shown.image} == event.origin));
      const Value fields = shown.fields();
      for (size_t f = 0; f < event.values.size(); ++f)
        expect_field(fields, event.type->fields[f], event.values[f]);
      written.threads[shown.tid].pop_front();
    }
  }
}

}  // namespace
}  // namespace shmtrace::test
