// Takes each input both as the text of a filter and as the bytes of a torn one.
#include <cstring>
#include <stdexcept>
#include <string>

#include "shm/filter/filter.h"
#include "shm/filter/parser.h"
#include "test/fuzz/require.h"

namespace shmtrace::test {
namespace {

using namespace shm;

/// Gives fields of every type, sound or not, with values cut from the input.
struct Source {
  FieldType type(size_t i) const {
    require(i < kMaxFilterFields, "a field is in range");
    return FieldType((i + variant) % 16);
  }

  FieldValue value(size_t i) const {
    require(i < kMaxFilterFields, "a field is in range");
    const std::string_view bytes = input.substr(input.size() * i / kMaxFilterFields, 24);
    FieldValue made = {.data = i % 4 == 3 ? nullptr : bytes.data(), .size = uint32_t(bytes.size())};
    if (bytes.size() >= sizeof made.bits) std::memcpy(&made.bits, bytes.data(), sizeof made.bits);
    return made;
  }

  int32_t tid() const { return int32_t(input.size()); }
  int32_t pid() const { return int32_t(variant); }
  int32_t cpu() const { return int32_t(variant) - 1; }
  std::string_view thread_name() const { return input.substr(0, 15); }

  std::string_view input;
  size_t variant;
};

void try_as_text(std::string_view input) {
  Filter filter;
  try {
    filter = parse_filter(input);
  } catch (const std::invalid_argument& error) {
    require(std::string_view(error.what()).ends_with('^'), "an error points at its place");
    return;
  }
  for (size_t i = 0; i < filter.field_count; ++i) {
    require(!filter.field_name(i).empty() && input.find(filter.field_name(i)) != std::string_view::npos,
            "a field's name is from the filter");
    require(filter.can_compare(i, FieldType::kI32) || filter.can_compare(i, FieldType::kString),
            "a field has some type");
  }

  // A shift by too many bits fails both a filter and its opposite.
  if (input.find("<<") != std::string_view::npos || input.find(">>") != std::string_view::npos) return;
  Filter opposite;
  try {
    opposite = parse_filter("!(" + std::string(input) + ")");
  } catch (const std::invalid_argument& error) {
    require(std::strstr(error.what(), "at most") != nullptr, "only a limit refuses the opposite");
    return;
  }
  for (size_t variant = 0; variant < 16; ++variant) {
    Source source = {input, variant};
    require(evaluate(filter, source) != evaluate(opposite, source), "the opposite disagrees");
  }
}

void try_as_bytes(std::string_view input) {
  if (input.empty()) return;
  // Repeated, so that a short input reaches every part.
  std::string bytes(input);
  while (bytes.size() < sizeof(Filter)) bytes += bytes;
  Filter filter;
  std::memcpy(&filter, bytes.data(), sizeof filter);
  Source source = {input, input.size()};
  evaluate(filter, source);
  const std::string_view name = filter.field_name(filter.field_count);
  require(name.empty() || name.end() <= std::end(filter.text), "a name is within the text");
}

}  // namespace
}  // namespace shmtrace::test

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  shmtrace::test::try_as_text({data, size});
  shmtrace::test::try_as_bytes({data, size});
  return 0;
}
