// Parses the conversions of a printf format.
#include "lib/core/printf_format.h"

#include "shm/text.h"

namespace shmtrace::lib {
namespace {

constexpr size_t kNoField = SIZE_MAX;

struct Conversion {
  size_t field = kNoField;
  bool is_string = false;
  uint64_t precision = UINT64_MAX;
  size_t precision_field = kNoField;
};

class FormatReader {
 public:
  explicit FormatReader(const shmtrace_site& site) : rest_(text_at(site, site.format)) {}

  bool next(Conversion& conversion) {
    do {
      shm::take_until(rest_, '%');
      if (rest_.empty()) return false;
    } while (take('%'));
    conversion = {};
    conversion.field = take_position();
    skip("-+ #0'I");
    take('*') ? static_cast<void>(take_field()) : skip(kDigits);
    if (take('.')) {
      if (take('*')) conversion.precision_field = take_field();
      conversion.precision = shm::leading_number(rest_);
      skip(kDigits);
    }
    const bool wide = rest_.starts_with('l');
    skip("hlLqjzZt");
    if (take('m')) return true;
    conversion.is_string = !wide && rest_.starts_with('s');
    if (conversion.field == kNoField) conversion.field = next_field_++;
    return true;
  }

 private:
  static constexpr std::string_view kDigits = "0123456789";

  bool take(char c) { return shm::take_prefix(rest_, {&c, 1}); }
  void skip(std::string_view any) {
    while (!rest_.empty() && any.find(rest_[0]) != std::string_view::npos) rest_.remove_prefix(1);
  }
  // As in "%2$s".
  size_t take_position() {
    const std::string_view before = rest_;
    skip(kDigits);
    if (take('$')) return shm::leading_number(before) - 1;
    rest_ = before;
    return kNoField;
  }
  size_t take_field() {
    const size_t position = take_position();
    return position != kNoField ? position : next_field_++;
  }

  std::string_view rest_;
  size_t next_field_ = 0;
};

}  // namespace

void apply_format_to_types(shmtrace_site& site) {
  uint32_t strings = 0;
  uint32_t others = 0;
  Conversion conversion;
  for (FormatReader reader(site); reader.next(conversion);) {
    if (conversion.field >= site.field_count) continue;
    (conversion.is_string ? strings : others) |= 1U << conversion.field;
    if (conversion.is_string && conversion.precision != UINT64_MAX)
      __atomic_or_fetch(&site.traits, kHasPrecision, __ATOMIC_RELAXED);
  }
  for (size_t field = 0; field < site.field_count; ++field) {
    uint8_t& type = site.types[field];
    if (type != SHMTRACE_I_TYPE_POINTER && type != SHMTRACE_I_TYPE_CSTRING) continue;
    if ((strings >> field & 1) != 0) {
      type = SHMTRACE_I_TYPE_CSTRING;
    } else if ((others >> field & 1) != 0) {
      type = SHMTRACE_I_TYPE_POINTER;
    }
  }
}

uint64_t precision_of(const shmtrace_site& site, size_t field, const shmtrace_value* values) {
  uint64_t most = 0;
  bool used = false;
  Conversion conversion;
  for (FormatReader reader(site); reader.next(conversion);) {
    if (conversion.field != field || !conversion.is_string) continue;
    if (conversion.precision_field < site.field_count) {
      const auto given = static_cast<int>(values[conversion.precision_field].bits);
      conversion.precision = given < 0 ? UINT64_MAX : given;
    }
    most = std::max(most, conversion.precision);
    used = true;
  }
  return used ? most : UINT64_MAX;
}

}  // namespace shmtrace::lib
