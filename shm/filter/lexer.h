// Splits the text of a filter into tokens, and words errors about a place in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shm/filter/filter.h"

namespace shmtrace::shm {

/// The outcomes for which `!=` holds.
inline constexpr uint8_t kNotEqual = Filter::kLess | Filter::kGreater | Filter::kUnordered;

struct FilterToken {
  enum Kind : uint8_t {
    kEnd,
    kOpen,
    kClose,
    kNot,
    kAnd,
    kOr,
    kComparator,
    kUnary,
    kBinary,
    kField,
    kBuiltin,
    kLiteral
  };

  Kind kind = kEnd;
  /// kComparator: a set of Filter::Outcome. kBuiltin, kLiteral: a Filter::Operand. kUnary, kBinary: a
  /// Filter::Instruction, or 0 for a plus sign.
  uint8_t code = 0;
  bool has_question_mark = false;  ///< A string has one that is not escaped.
  size_t offset = 0;
  uint64_t literal = 0;
  uint32_t literal_f32 = 0;
  std::string text;  ///< A field's name, or a string as a glob.
};

class FilterLexer {
 public:
  explicit FilterLexer(std::string_view expression) : expression_(expression) {}

  FilterToken next();

  /// Throws std::invalid_argument with a caret under the byte at `offset`.
  [[noreturn]] void fail(size_t offset, const std::string& problem) const;

 private:
  char peek(size_t ahead = 0) const;
  void read_word(FilterToken& token);
  void read_number(FilterToken& token);
  void read_float(FilterToken& token, const std::string& number) const;
  void read_string(FilterToken& token);
  void read_symbol(FilterToken& token);

  std::string_view expression_;
  size_t at_ = 0;
};

}  // namespace shmtrace::shm
