// Parses a filter by recursive descent:
//
//   any        = all { "||" all }
//   all        = term { "&&" term }
//   term       = "!" term | "(" any ")" | comparison
//   comparison = value [ comparator value ]
//   value      = unary { ("<<" | ">>" | "&" | "^" | "|") unary }      tightest first
//   unary      = ("-" | "+" | "~") unary | "(" value ")" | operand
//
// As in LTTng and unlike in C, the bit operators bind more tightly than comparisons.
#include "shm/filter/parser.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "shm/filter/lexer.h"

namespace shmtrace::shm {
namespace {

constexpr uint8_t kAnyValue = Filter::kNumbers | Filter::kStrings;

/// Jumps whose target is not yet known.
using Jumps = std::vector<uint8_t*>;

/// The jumps that leave a part of the expression.
struct Exits {
  Jumps if_true;
  Jumps if_false;
};

void aim(const Jumps& jumps, uint8_t target) {
  for (uint8_t* jump : jumps) *jump = target;
}

void append(Jumps& jumps, const Jumps& more) { jumps.insert(jumps.end(), more.begin(), more.end()); }

/// The same operator with its operands swapped.
uint8_t mirror(uint8_t outcomes) {
  const bool one_sided = ((outcomes & Filter::kLess) != 0) != ((outcomes & Filter::kGreater) != 0);
  return one_sided ? uint8_t(outcomes ^ (Filter::kLess | Filter::kGreater)) : outcomes;
}

/// The Filter::Accepts that an operand can be.
uint8_t kinds_of(const FilterToken& operand) {
  if (operand.kind == FilterToken::kField || operand.code == Filter::kNothing) return kAnyValue;
  const bool is_string = operand.code == Filter::kPattern || operand.code == Filter::kThreadName;
  return is_string ? Filter::kStrings : Filter::kNumbers;
}

/// One side of a comparison: an operand, or a program that computes it.
struct Side {
  FilterToken token;  ///< For a program, a kBuiltin of kComputed.
  std::string program{};
  size_t stack = 1;  ///< How many values the program holds at once.

  bool is_computed() const { return !program.empty(); }
  bool is_literal() const { return token.kind == FilterToken::kLiteral; }
  bool is_integer() const {
    return is_literal() && (token.code == Filter::kUnsigned || token.code == Filter::kNegative);
  }
};

FilterToken token_of(FilterToken::Kind kind, uint8_t code, size_t offset, uint64_t literal = 0) {
  FilterToken token;
  token.kind = kind;
  token.code = code;
  token.offset = offset;
  token.literal = literal;
  return token;
}

Side computed(size_t offset, std::string program, size_t stack) {
  return {token_of(FilterToken::kBuiltin, Filter::kComputed, offset), std::move(program), stack};
}

int precedence(const FilterToken& binary) {
  return binary.code == Filter::kBitOr    ? 0
         : binary.code == Filter::kBitXor ? 1
         : binary.code == Filter::kBitAnd ? 2
                                          : 3;
}

class Parser {
 public:
  /// With `guarded`, the filter starts with the comparison that Filter::kExtensions calls for.
  Parser(std::string_view expression, bool guarded) : lexer_(expression) {
    if (expression.size() > kMaxFilterLength) {
      lexer_.fail(kMaxFilterLength, "a filter has at most " + std::to_string(kMaxFilterLength) + " bytes");
    }
    take();
    if (guarded) {
      require(add_comparison(token_of(FilterToken::kBuiltin, Filter::kPid, 0), uint8_t(~Filter::kUnordered),
                             token_of(FilterToken::kLiteral, Filter::kUnsigned, 0), Filter::kNumbers));
    }
  }

  std::vector<std::string> differences() const { return {differences_.begin(), differences_.end()}; }

  Filter parse() {
    const Exits exits = parse_any(0);
    if (token_.kind == FilterToken::kClose) fail("this ')' closes nothing");
    if (token_.kind != FilterToken::kEnd) fail_expecting("'&&', '||' or the end of the filter");
    aim(exits.if_true, Filter::kAccept);
    aim(exits.if_false, Filter::kReject);
    return filter_;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const { lexer_.fail(token_.offset, problem); }

  [[noreturn]] void fail_expecting(const std::string& wanted) const {
    const bool has_sign = token_.kind == FilterToken::kLiteral && token_.code == Filter::kNegative;
    const bool is_sign = token_.kind == FilterToken::kUnary && token_.code != Filter::kComplement;
    fail("expected " + wanted + (has_sign || is_sign ? "; there is no arithmetic" : ""));
  }

  void check_nesting(size_t depth) const {
    if (depth == kMaxFilterNesting)
      fail("'(' and '!' nest at most " + std::to_string(kMaxFilterNesting) + " deep");
  }

  void close(const FilterToken& opening, const std::string& wanted) {
    if (token_.kind == FilterToken::kEnd) lexer_.fail(opening.offset, "this '(' is never closed");
    if (!take_if(FilterToken::kClose)) fail_expecting(wanted);
  }

  /// Makes the whole filter fail unless the comparison that was just added holds.
  void require(const Exits& exits) const {
    aim(exits.if_true, filter_.comparison_count);
    aim(exits.if_false, Filter::kReject);
  }

  FilterToken take() { return std::exchange(token_, lexer_.next()); }

  bool take_if(FilterToken::Kind kind) {
    if (token_.kind != kind) return false;
    take();
    return true;
  }

  // kMaxFilterNesting bounds the recursion.
  Exits parse_any(size_t depth) {
    Exits exits = parse_all(depth);
    while (take_if(FilterToken::kOr)) {
      aim(exits.if_false, filter_.comparison_count);
      Exits next = parse_all(depth);
      append(next.if_true, exits.if_true);
      exits = std::move(next);
    }
    return exits;
  }

  Exits parse_all(size_t depth) {
    Exits exits = parse_term(depth);
    while (take_if(FilterToken::kAnd)) {
      aim(exits.if_true, filter_.comparison_count);
      Exits next = parse_term(depth);
      append(next.if_false, exits.if_false);
      exits = std::move(next);
    }
    return exits;
  }

  /// Whether the token is a '(' around a value, as in `(a | b) == 1`, and not around a condition.
  bool opens_value() const {
    if (token_.kind != FilterToken::kOpen) return false;
    FilterLexer ahead = lexer_;
    for (int open = 1; open != 0;) {
      const FilterToken::Kind kind = ahead.next().kind;
      if (kind == FilterToken::kEnd) return false;
      open += kind == FilterToken::kOpen ? 1 : kind == FilterToken::kClose ? -1 : 0;
    }
    const FilterToken::Kind after = ahead.next().kind;
    return after == FilterToken::kComparator || after == FilterToken::kBinary;
  }

  Exits parse_term(size_t depth, bool follows_not = false) {
    if (token_.kind != FilterToken::kNot && (token_.kind != FilterToken::kOpen || opens_value()))
      return parse_comparison(depth, follows_not);
    check_nesting(depth);
    const FilterToken opening = take();
    if (opening.kind == FilterToken::kNot) {
      Exits exits = parse_term(depth + 1, true);
      exits.if_true.swap(exits.if_false);
      return exits;
    }
    Exits exits = parse_any(depth + 1);
    close(opening, "'&&', '||' or ')'");
    return exits;
  }

  Exits parse_comparison(size_t depth, bool follows_not) {
    Side left = parse_unary(depth);
    if (follows_not && (token_.kind == FilterToken::kComparator || token_.kind == FilterToken::kBinary)) {
      differences_.insert(
          "in the filter, '!' negates the whole comparison after it, but in C and LTTng only its first "
          "operand; "
          "write '!(a == 1)' to say the former, or 'a == 0' for '!a'");
    }
    left = parse_operators(std::move(left), depth, 0);
    if (token_.kind != FilterToken::kComparator) {
      if (left.is_literal()) fail_expecting("one of == != < <= > >=");
      return add_sides(left, kNotEqual, {token_of(FilterToken::kLiteral, Filter::kNothing, 0)}, kAnyValue);
    }
    const FilterToken comparator = take();
    const Side right = parse_operators(parse_unary(depth), depth, 0);
    const uint8_t kinds = check_operands(left.token, comparator, right.token);
    if (left.is_literal()) return add_sides(right, mirror(comparator.code), left, kinds);
    return add_sides(left, comparator.code, right, kinds);
  }

  /// Takes the binary operators that follow `left`, as long as their precedence is at least `least`.
  Side parse_operators(Side left, size_t depth, int least) {
    while (token_.kind == FilterToken::kBinary && precedence(token_) >= least) {
      const FilterToken binary = take();
      const Side right = parse_operators(parse_unary(depth), depth, precedence(binary) + 1);
      if (binary.code >= Filter::kShiftLeft) check_shift_count(right);
      if (left.is_integer() && right.is_integer() &&
          fold(left, filter_detail::apply(binary.code, left.token.literal, right.token.literal)))
        continue;
      std::string program = program_of(left, true);
      program += program_of(right, true) + char(binary.code);
      left = computed(left.token.offset, program, std::max(left.stack, right.stack + 1));
    }
    return left;
  }

  /// Replaces a constant with the result of a bit operator. One with the top bit set is left to a program,
  /// where it equals a signed field as well as an unsigned one.
  static bool fold(Side& constant, uint64_t result) {
    if (int64_t(result) < 0) return false;
    constant.token = token_of(FilterToken::kLiteral, Filter::kUnsigned, constant.token.offset, result);
    return true;
  }

  // As in LTTng, a count that is not from 0 to 63 fails the whole filter.
  void check_shift_count(const Side& count) {
    if (count.is_integer()) {
      if (count.token.literal > 63) lexer_.fail(count.token.offset, "a shift takes from 0 to 63 bits");
      return;
    }
    const std::string excess =
        program_of(count, true) + char(Filter::kPushByte) + char(6) + char(Filter::kShiftRight);
    require(add_sides(computed(count.token.offset, excess, std::max<size_t>(count.stack, 2)), Filter::kEqual,
                      {token_of(FilterToken::kLiteral, Filter::kUnsigned, 0)}, Filter::kNumbers));
  }

  Side parse_unary(size_t depth) {
    if (token_.kind != FilterToken::kUnary && token_.kind != FilterToken::kOpen) return {take_operand()};
    check_nesting(depth);
    const FilterToken first = take();
    Side side = parse_unary(depth + 1);
    if (first.kind == FilterToken::kOpen) {
      side = parse_operators(std::move(side), depth + 1, 0);
      close(first, "a bit operator or ')': a condition is no value to compare");
      return side;
    }
    if ((kinds_of(side.token) & Filter::kNumbers) == 0)
      lexer_.fail(first.offset, "this operator takes a number");
    if (first.code == 0) return side;
    if (first.code == Filter::kNegate && side.is_literal()) return {negated(side.token)};
    if (side.is_integer() && fold(side, ~side.token.literal)) return side;
    return computed(first.offset, program_of(side, first.code == Filter::kComplement) + char(first.code),
                    side.stack);
  }

  FilterToken negated(FilterToken number) const {
    if (number.code == Filter::kFloat) {
      number.literal ^= uint64_t{1} << 63;
      if (number.literal_f32 != 0) number.literal_f32 ^= uint32_t{1} << 31;
      return number;
    }
    const bool was_positive = number.code == Filter::kUnsigned && number.literal != 0;
    if (was_positive && number.literal > uint64_t{1} << 63)
      lexer_.fail(number.offset, "this does not fit in 64 bits");
    number.code = was_positive ? Filter::kNegative : Filter::kUnsigned;
    number.literal = 0 - number.literal;
    return number;
  }

  /// The instructions that push a side's value. `as_bits`: it goes into a bit operator.
  std::string program_of(const Side& side, bool as_bits) {
    const FilterToken& token = side.token;
    if ((kinds_of(token) & Filter::kNumbers) == 0 || (side.is_literal() && !side.is_integer()))
      lexer_.fail(token.offset, "bit operators take only integers");
    if (side.is_literal()) {
      std::string program(1, char(token.literal <= UINT8_MAX ? Filter::kPushByte : Filter::kPushWord));
      for (int shift = 0; shift < (token.literal <= UINT8_MAX ? 8 : 64); shift += 8)
        program += char(token.literal >> shift);
      return program;
    }
    const std::string program =
        side.is_computed() ? side.program : std::string(1, char(add_operand(token, Filter::kNumbers)));
    // Only a field, with or without signs, can be a float, and its program starts with it.
    if (const auto first = uint8_t(program[0]); as_bits && first < kMaxFilterFields)
      filter_.accepts[first] |= Filter::kNoFloats;
    return program;
  }

  FilterToken take_operand() {
    if (token_.kind != FilterToken::kField && token_.kind != FilterToken::kBuiltin &&
        token_.kind != FilterToken::kLiteral) {
      fail("expected a field, a number, a string, $tid or $thread");
    }
    if (token_.has_question_mark) {
      differences_.insert(
          "in the filter's string, '?' matches any one character, but in LTTng only itself; write '\\?' for "
          "that");
    }
    return take();
  }

  /// Returns the kinds of value with which the comparison makes sense.
  uint8_t check_operands(const FilterToken& left, const FilterToken& comparator,
                         const FilterToken& right) const {
    if (left.kind == FilterToken::kLiteral && right.kind == FilterToken::kLiteral) {
      lexer_.fail(left.offset, "both sides are constants; write a field's name without quotes");
    }
    const uint8_t kinds = kinds_of(left) & kinds_of(right);
    if (kinds == 0) lexer_.fail(comparator.offset, "a number cannot be compared with a string");
    if (comparator.code == Filter::kEqual || comparator.code == kNotEqual) return kinds;
    if (kinds == Filter::kStrings) lexer_.fail(comparator.offset, "strings take only == and !=");
    return Filter::kNumbers;
  }

  /// `left` is no literal.
  Exits add_sides(const Side& left, uint8_t outcomes, const Side& right, uint8_t kinds) {
    if (!left.is_computed() && !right.is_computed())
      return add_comparison(left.token, outcomes, right.token, kinds);
    FilterToken second = right.token;
    std::string program = program_of(left, false);
    if (!right.is_literal()) {
      program += program_of(right, false);
      second = token_of(FilterToken::kBuiltin, Filter::kComputed, 0);
    } else if (second.code == Filter::kUnsigned && int64_t(second.literal) < 0) {
      second.code = Filter::kNegative;
    }
    if (std::max(left.stack, right.stack + 1) > kMaxFilterStack)
      lexer_.fail(left.token.offset,
                  "a comparison holds at most " + std::to_string(kMaxFilterStack) + " values at once");
    Exits exits = add_comparison(token_of(FilterToken::kBuiltin, Filter::kComputed, left.token.offset),
                                 outcomes, second, kinds);
    filter_.comparisons[filter_.comparison_count - 1].pattern = add_text(program);
    return exits;
  }

  Exits add_comparison(const FilterToken& first, uint8_t outcomes, const FilterToken& second, uint8_t kinds) {
    if (filter_.comparison_count == kMaxFilterComparisons) {
      lexer_.fail(first.offset,
                  "a filter has at most " + std::to_string(kMaxFilterComparisons) + " comparisons");
    }
    Filter::Comparison& comparison = filter_.comparisons[filter_.comparison_count++];
    comparison.left = add_operand(first, kinds);
    comparison.right = add_operand(second, kinds);
    comparison.outcomes = outcomes;
    comparison.literal = second.literal;
    comparison.literal_f32 = second.literal_f32;
    if (comparison.right == Filter::kPattern) comparison.pattern = add_text(second.text);
    return {{&comparison.if_true}, {&comparison.if_false}};
  }

  uint8_t add_operand(const FilterToken& operand, uint8_t kinds) {
    if (operand.kind == FilterToken::kField) return add_field(operand, kinds);
    if (operand.code >= Filter::kPid) filter_.uses |= Filter::kExtensions;
    if (operand.code == Filter::kCpu) filter_.uses |= Filter::kUsesCpu;
    if (operand.code == Filter::kThreadName) filter_.uses |= Filter::kUsesThreadName;
    return operand.code;
  }

  uint8_t add_field(const FilterToken& field, uint8_t kinds) {
    uint8_t i = 0;
    while (i < filter_.field_count && filter_.field_name(i) != field.text) ++i;
    if (i == kMaxFilterFields) {
      lexer_.fail(field.offset, "a filter uses at most " + std::to_string(kMaxFilterFields) + " fields");
    }
    if (i == filter_.field_count) {
      filter_.names[i] = add_text(field.text);
      filter_.accepts[i] = kAnyValue;
      ++filter_.field_count;
    }
    filter_.accepts[i] &= kinds | Filter::kNoFloats;
    if ((filter_.accepts[i] & kAnyValue) == 0) {
      lexer_.fail(field.offset, "'" + field.text + "' is used both as a number and as a string");
    }
    return i;
  }

  Filter::Slice add_text(const std::string& text) {
    if (text.size() > kMaxFilterLength - text_size_)
      fail("a compiled filter has at most " + std::to_string(kMaxFilterLength) +
           " bytes; use fewer operators");
    const Filter::Slice slice = {uint16_t(text_size_), uint16_t(text.size())};
    text_size_ += text.copy(filter_.text + text_size_, text.size());
    return slice;
  }

  FilterLexer lexer_;
  FilterToken token_;
  Filter filter_;
  size_t text_size_ = 0;
  std::set<std::string> differences_;
};

}  // namespace

Filter parse_filter(std::string_view expression) {
  const Filter filter = Parser(expression, false).parse();
  return (filter.uses & Filter::kExtensions) != 0 ? Parser(expression, true).parse() : filter;
}

std::vector<std::string> differences_from_lttng(std::string_view expression) {
  if (expression.empty()) return {};
  Parser parser(expression, false);
  parser.parse();
  return parser.differences();
}

}  // namespace shmtrace::shm
