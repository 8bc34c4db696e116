// Parses and formats numbers with units.
#include "base/units.h"

#include <fmt/core.h>

#include <charconv>
#include <span>
#include <stdexcept>

#include "base/words.h"

namespace shmtrace::base {
namespace {

using Wide = unsigned __int128;

struct Scale {
  uint64_t scale;
  const char* symbol;          ///< For output.
  std::string_view spellings;  ///< For input: lower case, each between spaces.
};

constexpr Scale kSizeUnits[] = {
    {1, "B", " b byte bytes "},
    {uint64_t{1} << 10, "KiB", " k kb ki kib "},
    {uint64_t{1} << 20, "MiB", " m mb mi mib "},
    {uint64_t{1} << 30, "GiB", " g gb gi gib "},
    {uint64_t{1} << 40, "TiB", " t tb ti tib "},
};

constexpr uint64_t kSecond = 1'000'000'000;
constexpr Scale kTimeUnits[] = {
    {1, "ns", " ns nsec "},
    {1'000, "us", " us usec \u00b5s \u03bcs "},  // The micro sign and the Greek letter look the same.
    {1'000'000, "ms", " ms msec "},
    {kSecond, "s", " s sec secs second seconds "},
    {60 * kSecond, "min", " m min mins minute minutes "},
    {3'600 * kSecond, "h", " h hr hour hours "},
    {86'400 * kSecond, "d", " d day days "},
};

constexpr std::string_view kDigits = "0123456789";

/// Reads numbers with units from the front of a text.
class Reader {
 public:
  /// `kind` and `examples` go into messages.
  Reader(std::string_view text, std::span<const Scale> units, const char* kind, const char* examples)
      : text_(text), rest_(text), units_(units), kind_(kind), examples_(examples) {
    skip_spaces();
    if (rest_.starts_with('-')) fail("is negative");
  }

  bool at_end() const { return rest_.empty(); }
  bool had_unit() const { return had_unit_; }
  bool had_fraction() const { return had_fraction_; }

  /// Reads one number and its unit, if any, and returns the total so far.
  uint64_t add_term() {
    const std::string_view whole = take(rest_.find_first_not_of(kDigits));
    std::string_view fraction;
    if (rest_.starts_with('.')) fraction = take(rest_.find_first_not_of(kDigits, 1)).substr(1);
    if (whole.empty() && fraction.empty()) fail_as_junk();
    had_fraction_ = fraction.find_first_not_of('0') != std::string_view::npos;
    const uint64_t scale = take_unit();

    uint64_t count = 0;
    if (!whole.empty() && std::from_chars(whole.begin(), whole.end(), count).ec != std::errc()) {
      fail("is too large");
    }
    // From the last digit to the first, which is exact for any number of them.
    uint64_t part = 0;
    for (size_t i = fraction.size(); i-- > 0;) part = (part + uint64_t(fraction[i] - '0') * scale) / 10;
    total_ += Wide{count} * scale + part;
    if (total_ > UINT64_MAX) fail("is too large");
    return uint64_t(total_);
  }

  [[noreturn]] void fail(const std::string& problem) const {
    throw std::invalid_argument(fmt::format("'{}' {}", text_, problem));
  }

  [[noreturn]] void fail_as_junk() const {
    fail(fmt::format("is not {}; write it like {}", kind_, examples_));
  }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_spaces() { take(rest_.find_first_not_of(' ')); }

  uint64_t take_unit() {
    skip_spaces();
    const std::string word = lower_case(take(rest_.find_first_of("0123456789. ")));
    skip_spaces();
    had_unit_ = !word.empty();
    if (!had_unit_ && !at_end()) fail_as_junk();
    if (!had_unit_) return 1;
    for (const Scale& unit : units_) {
      if (unit.spellings.find(fmt::format(" {} ", word)) != std::string_view::npos) return unit.scale;
    }
    fail_as_junk();
  }

  std::string_view text_;
  std::string_view rest_;
  std::span<const Scale> units_;
  std::string kind_;
  std::string examples_;
  Wide total_ = 0;
  bool had_unit_ = false;
  bool had_fraction_ = false;
};

std::string format(uint64_t value, std::span<const Scale> units) {
  const auto decimals_for = [](double number) { return number < 10 ? 2 : number < 100 ? 1 : 0; };
  const double half_of_last_digit[] = {0.5, 0.05, 0.005};
  size_t i = 0;
  double number = double(value);
  // Move up as soon as rounding would reach the next unit: 999.7 us is 1 ms, not 1000 us.
  while (i + 1 < units.size() &&
         (number + half_of_last_digit[decimals_for(number)]) * double(units[i].scale) >=
             double(units[i + 1].scale)) {
    number = double(value) / double(units[++i].scale);
  }
  std::string text = fmt::format("{:.{}f}", number, decimals_for(number));
  if (text.find('.') != std::string::npos) text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return fmt::format("{} {}", text, units[i].symbol);
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  Reader reader(text, kSizeUnits, "a size", "4096, 64k or 1.5GiB");
  const uint64_t bytes = reader.add_term();
  if (!reader.at_end()) reader.fail_as_junk();
  if (reader.had_fraction() && (bytes == 0 || !reader.had_unit()))
    reader.fail("is not a whole number of bytes");
  return bytes;
}

uint64_t parse_duration(std::string_view text) {
  Reader reader(text, kTimeUnits, "a duration", "500us, 1.5s or 2min");
  uint64_t total = reader.add_term();
  while (!reader.at_end()) total = reader.add_term();
  if (total == 0 && !reader.had_fraction()) return 0;
  if (!reader.had_unit()) reader.fail("needs a unit: ns, us, ms, s, min, h or d");
  if (total == 0) reader.fail("is less than a nanosecond");
  return total;
}

uint64_t parse_count(std::string_view text) {
  Reader reader(text, {}, "a whole number", "8 or 1000");
  if (text.find('.') != std::string_view::npos) reader.fail_as_junk();
  return reader.add_term();
}

std::string format_size(uint64_t bytes) { return format(bytes, kSizeUnits); }

std::string format_duration(uint64_t nanoseconds) { return format(nanoseconds, kTimeUnits); }

std::string format_count(uint64_t count) {
  std::string text = fmt::format("{}", count);
  for (size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, 1, ',');
  return text;
}

std::string count_of(uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", format_count(count), count == 1 ? one : many);
}

}  // namespace shmtrace::base
