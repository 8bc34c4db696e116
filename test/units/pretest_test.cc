#include "shm/pretest.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "shm/filter/parser.h"

namespace shmtrace::test {
namespace {

using namespace shm;

struct OneField {
  FieldType field_type;
  uint64_t bits;

  FieldType type(size_t /*i*/) const { return field_type; }
  FieldValue value(size_t /*i*/) const { return {.bits = bits}; }
  static int32_t tid() { return 1; }
  static int32_t pid() { return 1; }
  static int32_t cpu() { return 0; }
  static std::string_view thread_name() { return "main"; }
};

TEST(PretestTest, RejectsJustWhatTheFilterRejectsWhereverTheFieldLies) {
  constexpr const char* kForms[] = {"x == ", "x != ", "x < ", "x <= ", "x > ", "x >= ", "!x > "};
  constexpr int64_t kEdges[] = {
      0, 1, -1, 127, -128, 255, 65535, INT32_MIN, UINT32_MAX, int64_t{1} << 46, INT64_MIN, INT64_MAX};
  std::mt19937_64 random(7);
  const auto near_edge = [&] { return uint64_t(kEdges[random() % std::size(kEdges)]) + random() % 3 - 1; };
  int decided = 0;
  for (int round = 0; round < 20'000; ++round) {
    MarkerShape shape{};
    const size_t field = random() % 4;
    size_t offset = 0;
    for (size_t i = 0; i <= field; ++i) shape.types[i] = FieldType(1 + random() % 8);
    for (size_t i = 0; i < field; ++i) offset += unit_size(shape.types[i]);
    OneField source{shape.types[field], extend_scalar(shape.types[field], near_edge())};
    uint64_t words[4] = {random(), random(), random(), random()};
    memcpy(reinterpret_cast<char*>(words) + offset, &source.bits, unit_size(source.field_type));

    const std::string text = kForms[random() % std::size(kForms)] + std::to_string(int64_t(near_edge()));
    const Filter filter = parse_filter(text);
    const Pretest pretest = Pretest::of(filter, shape, {field << 16 | 1});
    if (pretest.bits == 0) continue;
    ++decided;
    ASSERT_EQ(pretest.rejects(words[0], words[1]), !evaluate(filter, source))
        << text << " for " << source.bits << " at byte " << offset;
  }
  EXPECT_GT(decided, 5000);
}

TEST(PretestTest, LeavesAnEventToTheFilterIfALaterComparisonMayPassIt) {
  MarkerShape shape{};
  shape.types[0] = FieldType::kI32;
  EXPECT_FALSE(Pretest::of(parse_filter("x == 1 || x == 2"), shape, {1}).rejects(2, 0));
  EXPECT_TRUE(Pretest::of(parse_filter("x == 1 && $tid == 2"), shape, {1}).rejects(2, 0));
}

}  // namespace
}  // namespace shmtrace::test
