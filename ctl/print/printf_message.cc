// Parses a traced printf format, and applies it without trusting it.
#include "ctl/print/printf_message.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <optional>
#include <string_view>

#include "ctl/print/field_format.h"

namespace shmtrace::ctl {
namespace {

using shm::FieldType;
using shm::FieldValue;

struct Conversion {
  std::string flags;
  int width = 0;
  int precision = -1;
  size_t narrow_to = 0;  ///< The bytes that `h` or `hh` asks for.
  char letter = 0;
  size_t field = 0;
};

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_integer(FieldType type) { return shm::is_scalar(type) && !shm::is_float(type); }

/// Reads a format from left to right, and hands out the event's fields.
class Parser {
 public:
  explicit Parser(const trace::Event& event) : event_(event), rest_(event.type->format) {}

  std::string_view rest() const { return rest_; }

  std::string_view take_literal() {
    const std::string_view literal = rest_.substr(0, rest_.find('%'));
    rest_.remove_prefix(literal.size());
    return literal;
  }

  /// Parses a conversion, from its '%'. Returns nothing if the text that it consumed should be copied as it
  /// stands.
  std::optional<Conversion> take_conversion() {
    take("%");
    Conversion conversion;
    const std::optional<size_t> position = take_position();
    while (const char flag = take("-+ #0'")) {
      if (flag != '\'' && !is_one_of(flag, conversion.flags)) conversion.flags += flag;
    }
    const int width = take_amount();
    if (width < 0) conversion.flags += '-';
    conversion.width = std::min(std::abs(width), kMaxPrintfWidth);
    if (take(".") != 0) conversion.precision = take_amount();
    while (const char length = take("hlLqjzt")) {
      if (length == 'h') conversion.narrow_to = conversion.narrow_to == 0 ? 2 : 1;
    }
    conversion.letter = take("diouxXcspfFeEgGaAn%");
    if (conversion.letter == '%') return conversion;
    if (conversion.letter == 0) return std::nullopt;
    conversion.field = position ? *position : next_field_++;
    if (conversion.letter == 'n' || conversion.field >= event_.values.size()) return std::nullopt;
    return conversion;
  }

 private:
  /// Consumes the next character if it is in `set`; else 0.
  char take(std::string_view set) {
    if (rest_.empty() || !is_one_of(rest_[0], set)) return 0;
    const char c = rest_[0];
    rest_.remove_prefix(1);
    return c;
  }

  int take_digits() {
    int64_t number = 0;
    while (const char digit = take("0123456789"))
      number = std::min<int64_t>(number * 10 + digit - '0', INT_MAX);
    return int(number);
  }

  /// The `2$` of `%2$d`.
  std::optional<size_t> take_position() {
    const std::string_view before = rest_;
    if (const int number = take_digits(); number > 0 && take("$") != 0) return size_t(number - 1);
    rest_ = before;
    return std::nullopt;
  }

  int take_amount() {
    if (take("*") == 0) return take_digits();
    const std::optional<size_t> position = take_position();
    const size_t field = position ? *position : next_field_++;
    if (field >= event_.values.size() || !is_integer(event_.type->fields[field].type)) return 0;
    return int(std::clamp<int64_t>(int64_t(event_.values[field].bits), -INT_MAX, INT_MAX));
  }

  const trace::Event& event_;
  std::string_view rest_;
  size_t next_field_ = 0;
};

/// snprintf sees only a format that we built, and a value of the type that it names.
template <typename Number>
void append_converted(std::string& out, const Conversion& conversion, std::string_view length,
                      Number number) {
  const std::string format = "%" + conversion.flags + "*.*" + std::string(length) + conversion.letter;
  std::array<char, size_t{2} * kMaxPrintfWidth> text{};  // A double has up to 309 digits before its point.
  std::snprintf(text.data(), text.size(), format.c_str(), conversion.width,
                std::min(conversion.precision, kMaxPrintfWidth), number);
  out += text.data();
}

void append_integer(std::string& out, const Conversion& conversion, FieldType type, uint64_t bits) {
  // The field, not the length in the format, knows how wide the value is.
  const size_t size =
      conversion.narrow_to != 0 ? conversion.narrow_to : std::max(shm::unit_size(type), sizeof(int));
  const size_t unused = 64 - 8 * size;
  if (is_one_of(conversion.letter, "di")) {
    append_converted(out, conversion, "j", intmax_t(bits << unused) >> unused);
  } else {
    append_converted(out, conversion, "j", uintmax_t(bits << unused) >> unused);
  }
}

void append_padded(std::string& out, const Conversion& conversion, std::string_view text) {
  const size_t padding = size_t(conversion.width) - std::min(size_t(conversion.width), text.size());
  const bool on_left = !is_one_of('-', conversion.flags);
  out.append(on_left ? padding : 0, ' ').append(text).append(on_left ? 0 : padding, ' ');
}

void append_value(std::string& out, const Conversion& conversion, FieldType type, const FieldValue& value) {
  const char letter = conversion.letter;
  if (is_integer(type) && is_one_of(letter, "diouxX")) {
    append_integer(out, conversion, type, value.bits);
  } else if (shm::is_float(type) && is_one_of(letter, "fFeEgGaA")) {
    append_converted(out, conversion, "", double_of(type, value.bits));
  } else if (is_integer(type) && letter == 'c') {
    append_padded(out, conversion, std::string(1, char(value.bits)));
  } else if (type == FieldType::kString && value.data == nullptr) {
    append_padded(out, conversion, "(null)");
  } else if (type == FieldType::kString) {
    const bool is_limited = letter == 's' && conversion.precision >= 0;
    append_padded(
        out, conversion,
        {value.data, is_limited ? std::min(value.size, uint32_t(conversion.precision)) : value.size});
  } else {
    std::string text;
    append_field_text(text, type, value);
    append_padded(out, conversion, text);
  }
}

}  // namespace

void append_printf_message(std::string& out, const trace::Event& event) {
  // A short format can repeat a long string without end, by naming its position.
  const size_t limit = out.size() + event.type->format.size() + 2 * shm::kMaxFields * shm::kMaxFieldBytes;
  Parser parser(event);
  while (out.size() < limit) {
    out += parser.take_literal();
    const std::string_view start = parser.rest();
    if (start.empty()) return;
    const std::optional<Conversion> conversion = parser.take_conversion();
    if (!conversion) {
      out += start.substr(0, start.size() - parser.rest().size());
    } else if (conversion->letter == '%') {
      out += '%';
    } else {
      append_value(out, *conversion, event.type->fields[conversion->field].type,
                   event.values[conversion->field]);
    }
  }
  out += "...";
}

}  // namespace shmtrace::ctl
