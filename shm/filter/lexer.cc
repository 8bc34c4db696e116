// Reads a filter's names, numbers, strings and operators.
#include "shm/filter/lexer.h"

#include <bit>
#include <charconv>
#include <stdexcept>

namespace shmtrace::shm {
namespace {

struct Symbol {
  std::string_view text;
  FilterToken::Kind kind;
  uint8_t code = 0;
};

// Longer symbols come before their prefixes.
constexpr Symbol kSymbols[] = {
    {"==", FilterToken::kComparator, Filter::kEqual},
    {"!=", FilterToken::kComparator, kNotEqual},
    {"<=", FilterToken::kComparator, Filter::kLess | Filter::kEqual},
    {">=", FilterToken::kComparator, Filter::kGreater | Filter::kEqual},
    {"<<", FilterToken::kBinary, Filter::kShiftLeft},
    {">>", FilterToken::kBinary, Filter::kShiftRight},
    {"<", FilterToken::kComparator, Filter::kLess},
    {">", FilterToken::kComparator, Filter::kGreater},
    {"&&", FilterToken::kAnd},
    {"||", FilterToken::kOr},
    {"&", FilterToken::kBinary, Filter::kBitAnd},
    {"|", FilterToken::kBinary, Filter::kBitOr},
    {"^", FilterToken::kBinary, Filter::kBitXor},
    {"~", FilterToken::kUnary, Filter::kComplement},
    {"-", FilterToken::kUnary, Filter::kNegate},
    {"+", FilterToken::kUnary},
    {"!", FilterToken::kNot},
    {"(", FilterToken::kOpen},
    {")", FilterToken::kClose},
};

// LTTng's `procname` is the thread's name too.
constexpr Symbol kBuiltins[] = {
    {"$tid", FilterToken::kBuiltin, Filter::kTid},
    {"$thread", FilterToken::kBuiltin, Filter::kThreadName},
    {"$ctx.vtid", FilterToken::kBuiltin, Filter::kTid},
    {"$ctx.procname", FilterToken::kBuiltin, Filter::kThreadName},
    {"$ctx.vpid", FilterToken::kBuiltin, Filter::kPid},
    {"$ctx.cpu_id", FilterToken::kBuiltin, Filter::kCpu},
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool starts_character(char c) { return (uint8_t(c) & 0xc0) != 0x80; }

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (const char c : text) count += starts_character(c) ? 1 : 0;
  return count;
}

/// Like std::from_chars, but anything left over is an error.
template <class T, class... Base>
std::errc parse_whole(std::string_view text, T& value, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

/// Removes C's suffix from an integer, such as the `ul` of `1ul`.
void drop_suffix(std::string_view& digits) {
  const auto drop = [&](std::initializer_list<std::string_view> endings) {
    for (const std::string_view ending : endings) {
      if (!digits.ends_with(ending)) continue;
      digits.remove_suffix(ending.size());
      return true;
    }
    return false;
  };
  const bool was_unsigned = drop({"u", "U"});
  if (drop({"ll", "LL", "l", "L"}) && !was_unsigned) drop({"u", "U"});
}

/// Removes the prefix that gives an integer's base, and returns the base.
int take_base(std::string_view& digits) {
  if (digits.size() < 2 || digits[0] != '0') return 10;
  const int base = digits[1] == 'x' || digits[1] == 'X' ? 16 : digits[1] == 'b' || digits[1] == 'B' ? 2 : 8;
  digits.remove_prefix(base == 8 ? 1 : 2);
  return base;
}

}  // namespace

FilterToken FilterLexer::next() {
  while (is_space(peek())) ++at_;
  FilterToken token;
  token.offset = at_;
  if (at_ == expression_.size()) return token;
  const size_t sign = peek() == '-' ? 1 : 0;
  if (is_digit(peek(sign)) || (peek(sign) == '.' && is_digit(peek(sign + 1)))) {
    read_number(token);
  } else if (is_word(peek()) || peek() == '$') {
    read_word(token);
  } else if (peek() == '"' || peek() == '\'') {
    read_string(token);
  } else {
    read_symbol(token);
  }
  return token;
}

void FilterLexer::fail(size_t offset, const std::string& problem) const {
  // Of a long expression, show only what is near, so that the terminal does not wrap it away from the caret.
  constexpr size_t kWidth = 72;
  constexpr size_t kBefore = 48;
  size_t begin = expression_.size() > kWidth && offset > kBefore ? offset - kBefore : 0;
  while (begin < offset && !starts_character(expression_[begin])) ++begin;
  size_t end = begin + kWidth;
  while (end < expression_.size() && !starts_character(expression_[end])) ++end;

  std::string shown = begin > 0 ? "  ..." : "  ";
  const size_t indent = shown.size() + count_characters(expression_.substr(begin, offset - begin));
  for (const char c : expression_.substr(begin, end - begin))
    shown += uint8_t(c) < ' ' || c == 0x7f ? ' ' : c;
  if (end < expression_.size()) shown += "...";
  const size_t column = count_characters(expression_.substr(0, offset)) + 1;
  throw std::invalid_argument("bad filter at column " + std::to_string(column) + ": " + problem + "\n" +
                              shown + "\n" + std::string(indent, ' ') + "^");
}

char FilterLexer::peek(size_t ahead) const {
  return at_ + ahead < expression_.size() ? expression_[at_ + ahead] : '\0';
}

void FilterLexer::read_word(FilterToken& token) {
  const bool is_builtin = peek() == '$';
  for (++at_; is_word(peek()) || (is_builtin && peek() == '.');) ++at_;
  token.text = expression_.substr(token.offset, at_ - token.offset);
  if (token.text == "true" || token.text == "false") {
    token.kind = FilterToken::kLiteral;
    token.code = Filter::kUnsigned;
    token.literal = token.text == "true" ? 1 : 0;
  } else if (is_builtin) {
    for (const Symbol& builtin : kBuiltins) {
      if (builtin.text != token.text) continue;
      token.kind = builtin.kind;
      token.code = builtin.code;
      return;
    }
    fail(token.offset, "there is no '" + token.text +
                           "', only $tid, $thread, $ctx.vpid, $ctx.vtid, $ctx.procname and $ctx.cpu_id");
  } else {
    token.kind = FilterToken::kField;
  }
}

void FilterLexer::read_number(FilterToken& token) {
  const auto at_exponent_sign = [this] {
    return (peek() == '-' || peek() == '+') && (expression_[at_ - 1] == 'e' || expression_[at_ - 1] == 'E');
  };
  for (++at_; is_word(peek()) || peek() == '.' || at_exponent_sign();) ++at_;
  const std::string number(expression_.substr(token.offset, at_ - token.offset));
  const bool negative = number[0] == '-';
  std::string_view digits = std::string_view(number).substr(negative ? 1 : 0);
  const bool hex = digits.starts_with("0x") || digits.starts_with("0X");
  token.kind = FilterToken::kLiteral;
  if (!hex && digits.find_first_of(".eE") != std::string_view::npos) {
    read_float(token, number);
    return;
  }

  uint64_t magnitude = 0;
  drop_suffix(digits);
  const int base = take_base(digits);
  const std::errc error = parse_whole(digits, magnitude, base);
  if (error == std::errc::invalid_argument) {
    fail(token.offset,
         "'" + number + "' is not a number" + (base == 8 ? "; a leading zero means octal" : ""));
  }
  if (error != std::errc() || (negative && magnitude > uint64_t{1} << 63)) {
    fail(token.offset, "'" + number + "' does not fit in 64 bits");
  }
  token.code = negative && magnitude != 0 ? Filter::kNegative : Filter::kUnsigned;
  token.literal = negative ? 0 - magnitude : magnitude;
}

void FilterLexer::read_float(FilterToken& token, const std::string& number) const {
  double wide = 0;
  const std::errc error = parse_whole(number, wide);
  if (error == std::errc::invalid_argument) fail(token.offset, "'" + number + "' is not a number");
  if (error != std::errc()) fail(token.offset, "'" + number + "' is out of the range of a double");
  token.code = Filter::kFloat;
  token.literal = std::bit_cast<uint64_t>(wide);
  float narrow = 0;
  if (parse_whole(number, narrow) == std::errc()) token.literal_f32 = std::bit_cast<uint32_t>(narrow);
}

void FilterLexer::read_string(FilterToken& token) {
  token.kind = FilterToken::kLiteral;
  token.code = Filter::kPattern;
  const char quote = expression_[at_++];
  while (at_ < expression_.size()) {
    const char c = expression_[at_++];
    if (c == quote) return;
    if (c != '\\' || at_ == expression_.size()) {
      token.has_question_mark |= c == '?';
      token.text += c;
      continue;
    }
    const char escaped = expression_[at_++];
    if (const size_t control = std::string_view("nrt").find(escaped); control != std::string_view::npos) {
      token.text += "\n\r\t"[control];
    } else {
      token.text += {c, escaped};  // The glob removes this backslash.
    }
  }
  fail(token.offset, "this string has no closing quote");
}

void FilterLexer::read_symbol(FilterToken& token) {
  for (const Symbol& symbol : kSymbols) {
    if (!expression_.substr(at_).starts_with(symbol.text)) continue;
    token.kind = symbol.kind;
    token.code = symbol.code;
    at_ += symbol.text.size();
    return;
  }
  if (peek() == '=') fail(at_, "'=' is not an operator; did you mean '=='?");
  if (peek() == '[') fail(at_, "a filter cannot read the elements of an array");
  fail(at_, "unexpected character; strings go in quotes, and there is no arithmetic");
}

}  // namespace shmtrace::shm
