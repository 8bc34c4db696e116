// Parses a filter by recursive descent:
//
//   any        = all { "||" all }
//   all        = term { "&&" term }
//   term       = "!" term | "(" any ")" | comparison
//   comparison = operand [ comparator operand ]
#include "shm/filter/parser.h"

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

class Parser {
 public:
  explicit Parser(std::string_view expression) : lexer_(expression) {
    if (expression.size() > kMaxFilterLength) {
      lexer_.fail(kMaxFilterLength, "a filter has at most " + std::to_string(kMaxFilterLength) + " bytes");
    }
    take();
  }

  Filter parse() {
    const Exits exits = parse_any(0);
    if (token_.kind == FilterToken::kClose) fail("this ')' closes nothing");
    if (token_.kind != FilterToken::kEnd) fail("expected '&&', '||' or the end of the filter");
    aim(exits.if_true, Filter::kAccept);
    aim(exits.if_false, Filter::kReject);
    return filter_;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const { lexer_.fail(token_.offset, problem); }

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

  Exits parse_term(size_t depth) {
    if (token_.kind != FilterToken::kNot && token_.kind != FilterToken::kOpen) return parse_comparison();
    if (depth == kMaxFilterNesting) {
      fail("'(' and '!' nest at most " + std::to_string(kMaxFilterNesting) + " deep");
    }
    const FilterToken opening = take();
    if (opening.kind == FilterToken::kNot) {
      Exits exits = parse_term(depth + 1);
      exits.if_true.swap(exits.if_false);
      return exits;
    }
    Exits exits = parse_any(depth + 1);
    if (token_.kind == FilterToken::kEnd) lexer_.fail(opening.offset, "this '(' is never closed");
    if (!take_if(FilterToken::kClose)) fail("expected '&&', '||' or ')'");
    return exits;
  }

  Exits parse_comparison() {
    if (filter_.comparison_count == kMaxFilterComparisons) {
      fail("a filter has at most " + std::to_string(kMaxFilterComparisons) + " comparisons");
    }
    FilterToken left = take_operand();
    if (token_.kind != FilterToken::kComparator) {
      if (left.kind == FilterToken::kLiteral) fail("expected one of == != < <= > >=");
      FilterToken nothing;
      nothing.kind = FilterToken::kLiteral;
      nothing.code = Filter::kNothing;
      return add_comparison(left, kNotEqual, nothing, kAnyValue);
    }
    const FilterToken comparator = take();
    const FilterToken right = take_operand();
    const uint8_t kinds = check_operands(left, comparator, right);
    if (left.kind == FilterToken::kLiteral)
      return add_comparison(right, mirror(comparator.code), left, kinds);
    return add_comparison(left, comparator.code, right, kinds);
  }

  FilterToken take_operand() {
    if (token_.kind != FilterToken::kField && token_.kind != FilterToken::kBuiltin &&
        token_.kind != FilterToken::kLiteral) {
      fail("expected a field, a number, a string, $tid or $thread");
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

  Exits add_comparison(const FilterToken& first, uint8_t outcomes, const FilterToken& second, uint8_t kinds) {
    Filter::Comparison& comparison = filter_.comparisons[filter_.comparison_count++];
    comparison.left = first.kind == FilterToken::kField ? add_field(first, kinds) : first.code;
    comparison.right = second.kind == FilterToken::kField ? add_field(second, kinds) : second.code;
    comparison.outcomes = outcomes;
    comparison.literal = second.literal;
    comparison.literal_f32 = second.literal_f32;
    if (comparison.right == Filter::kPattern) comparison.pattern = add_text(second.text);
    return {{&comparison.if_true}, {&comparison.if_false}};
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
    filter_.accepts[i] &= kinds;
    if (filter_.accepts[i] == 0) {
      lexer_.fail(field.offset, "'" + field.text + "' is used both as a number and as a string");
    }
    return i;
  }

  Filter::Slice add_text(const std::string& text) {
    const Filter::Slice slice = {uint16_t(text_size_), uint16_t(text.size())};
    text_size_ += text.copy(filter_.text + text_size_, text.size());
    return slice;
  }

  FilterLexer lexer_;
  FilterToken token_;
  Filter filter_;
  size_t text_size_ = 0;
};

}  // namespace

Filter parse_filter(std::string_view expression) { return Parser(expression).parse(); }

}  // namespace shmtrace::shm
