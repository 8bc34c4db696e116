// The fast path for events whose fields are all plain integers.
#include "ctl/print/line_style.h"

#include <algorithm>

#include "base/number.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kIntegersBytes = 1024;
constexpr size_t kMaxIntegerBytes = 24;

}  // namespace

bool has_only_integers(const trace::EventClass& type, const std::vector<std::string>& labels) {
  size_t bytes = 0;
  for (const std::string& label : labels) bytes += label.size() + kMaxIntegerBytes;
  return bytes <= kIntegersBytes && std::ranges::all_of(type.fields, [](const trace::FieldClass& field) {
           return shm::is_plain_integer(field.type) && field.style == trace::FieldStyle{};
         });
}

// Builds the text from right to left, the order in which division yields digits.
void append_integers(std::string& out, const trace::Event& event, const LineStyle& style) {
  std::array<char, kIntegersBytes> text;  // NOLINT(cppcoreguidelines-pro-type-member-init): written first.
  char* const end = text.data() + text.size();
  char* at = end;
  for (size_t i = event.values.size(); i-- > 0;) {
    const uint64_t bits = event.values[i].bits;
    const bool negative = int64_t(bits) < 0 && shm::is_signed(event.type->fields[i].type);
    at = base::put_digits_before(at, negative ? 0 - bits : bits);
    if (negative) *--at = '-';
    at -= style.labels[i].size();
    std::ranges::copy(style.labels[i], at);
  }
  out.append(at, size_t(end - at));
}

}  // namespace shmtrace::ctl
