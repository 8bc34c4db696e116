// What the tests of the trace format share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "test/support/support.h"
#include "trace/ctf/trace_writer.h"

namespace shmtrace::test {

using shm::FieldType;
using shm::FieldValue;
using shm::MarkerKind;
using trace::EventClass;
using trace::Origin;
using trace::TraceWriter;

EventClass event_class(std::string name, std::vector<trace::FieldClass> fields = {},
                       MarkerKind kind = MarkerKind::kEvent, std::string format = {});

inline FieldValue number_value(int64_t number) { return {.bits = uint64_t(number)}; }
inline FieldValue text_value(std::string_view text, uint64_t cut_from = 0) {
  return {.data = text.data(), .size = uint32_t(text.size()), .cut_from = cut_from};
}

/// One run of "t:n" events at these times, whose field `n` counts from `first`.
void write_run(TraceWriter& writer, int32_t tid, const std::vector<int64_t>& times, int64_t first = 0);

/// Everything about an event, for comparing.
std::string describe(const trace::Event& event);

/// A trace as our own reader sees it. Reading fails the test if the records are not in time order.
struct ReadBack {
  std::vector<std::string> events;  ///< From describe().
  std::vector<int64_t> numbers;     ///< Each event's first field.
  std::vector<trace::Gap> gaps;
  std::vector<std::string> warnings;
};
ReadBack read_back(const std::vector<std::string>& directories);

class TraceTest : public IsolatedTest {
 protected:
  std::string dir() const { return scratch("trace"); }
  std::string file(const std::string& name) const { return dir() + "/" + name; }
  size_t count_files(std::string_view prefix) const;

  /// Checks that babeltrace2 and our reader both find exactly these values of `n`, and no damage.
  void expect_numbers(const std::vector<int64_t>& numbers) const;
};

}  // namespace shmtrace::test
