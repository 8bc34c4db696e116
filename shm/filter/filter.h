// A compiled filter as it lies in shared memory, and its evaluation in the traced program.
//
// A filter is a list of comparisons. Each names where to go if it holds and where if it does not: a later
// comparison, kAccept or kReject. So `&&`, `||` and `!` need no instructions and evaluation needs no stack.
//
//   a > 1 && (b == 2 || !c)       0: a > 1     true: 1        false: kReject
//                                 1: b == 2    true: kAccept  false: 2
//                                 2: c         true: kReject  false: kAccept
//
// A comparison with a bit operator or a sign has a short program in `text`, which computes its operands.
//
// A tool may rewrite a filter while a program reads it. Every index and offset is therefore loaded once and
// then checked: a torn filter may give a wrong answer, but never a wild read or a loop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "shm/field.h"

namespace shmtrace::shm {

inline constexpr size_t kMaxFilterFields = 12;
inline constexpr size_t kMaxFilterComparisons = 64;
/// The longest expression, in bytes. Its names and strings are parts of it, so they fit in as many.
inline constexpr size_t kMaxFilterLength = 2048;
/// How many values a comparison's program can hold at once.
inline constexpr size_t kMaxFilterStack = 8;

/// All zero accepts every event.
struct Filter {
  /// What a comparison reads. Numbers below kMaxFilterFields are the filter's fields.
  enum Operand : uint8_t {
    kTid = kMaxFilterFields,
    kThreadName,
    // Only on the right:
    kUnsigned,  ///< `literal` is an integer from 0 up.
    kNegative,  ///< `literal` is a negative int64_t.
    kFloat,     ///< `literal` is a double's bits.
    kPattern,   ///< `pattern` is a glob.
    kNothing,   ///< Equal to zero, and to an empty or null string.
    // These need kExtensions:
    kPid,
    kCpu,
    /// On the left, the first value that the program in `pattern` leaves. On the right, the second.
    kComputed,
  };

  /// A program's instructions, for a stack. Any lower number is an Operand, to be pushed. Integers are
  /// computed as uint64_t and compared as int64_t, as in LTTng.
  enum Instruction : uint8_t {
    kPushByte = 32,  ///< The constant follows.
    kPushWord,
    kNegate,
    kComplement,
    kBitAnd,
    kBitOr,
    kBitXor,
    kShiftLeft,
    kShiftRight,
  };

  enum Uses : uint8_t {
    /// Operands that the first release lacks. The first comparison is then one that its runtime always fails,
    /// so that it records nothing and not the wrong events.
    kExtensions = 1,
    kUsesCpu = 2,
    kUsesThreadName = 4,
  };

  /// How the left operand relates to the right. An operator is the set of outcomes for which it holds.
  enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

  /// The kinds of value that a field may have.
  enum Accepts : uint8_t { kNumbers = 1, kStrings = 2, kNoFloats = 4 };

  static constexpr uint8_t kAccept = 254;
  static constexpr uint8_t kReject = 255;

  /// A part of `text`.
  struct Slice {
    uint16_t offset;
    uint16_t size;
  };

  struct Comparison {
    uint8_t left;
    uint8_t right;
    uint8_t outcomes;
    uint8_t if_true;
    uint8_t if_false;
    uint8_t reserved[3];
    uint64_t literal;
    uint32_t literal_f32;  ///< kFloat: the nearest float's bits, for kF32 fields; 0 if it is out of range.
    Slice pattern;
  };

  uint8_t field_count = 0;
  uint8_t comparison_count = 0;
  uint8_t uses = 0;
  uint8_t reserved = 0;
  uint8_t accepts[kMaxFilterFields] = {};
  Slice names[kMaxFilterFields] = {};
  Comparison comparisons[kMaxFilterComparisons] = {};
  char text[kMaxFilterLength] = {};

  /// The name of the filter's field `i`; empty if there is none.
  std::string_view field_name(size_t i) const;

  /// Whether a value of `type` suits every use that the filter makes of its field `i`.
  bool can_compare(size_t i, FieldType type) const;
};
static_assert(sizeof(Filter::Comparison) == 24 && sizeof(Filter) == 3648);
static_assert(std::is_trivially_copyable_v<Filter> && std::has_unique_object_representations_v<Filter>);

namespace filter_detail {

/// Stops the compiler from reading a value again after it was checked.
template <class T>
T load_once(const T& shared) {
  return __atomic_load_n(&shared, __ATOMIC_RELAXED);
}

struct Value {
  FieldType type{};
  FieldValue value;
};

/// The general cases, kept out of line.
Filter::Outcome compare_values(const Value& left, const Value& right);
Filter::Outcome compare_with_literal(const Value& left, const Filter& filter, const Filter::Comparison& with);

/// The result of an instruction with two operands.
constexpr uint64_t apply(uint8_t instruction, uint64_t left, uint64_t right) {
  if (instruction == Filter::kBitAnd) return left & right;
  if (instruction == Filter::kBitOr) return left | right;
  if (instruction == Filter::kBitXor) return left ^ right;
  return instruction == Filter::kShiftLeft ? left << (right & 63) : left >> (right & 63);
}

/// Runs a comparison's program. Its caller fetches the operands.
class Computation {
 public:
  Computation(const Filter& filter, const Filter::Comparison& comparison);

  /// Runs up to the next operand, which the caller is to push(). False at the end.
  bool needs(uint8_t& operand);
  void push(FieldType type, uint64_t bits);
  /// It has no type if an operand had none, or the program is torn.
  Value result(size_t index) const;

 private:
  void run(uint8_t instruction);

  std::string_view rest_;
  size_t depth_ = 0;
  FieldType types_[kMaxFilterStack] = {};
  uint64_t stack_[kMaxFilterStack] = {};
  bool failed_ = false;
};

inline Value number(int32_t value) { return {FieldType::kI32, {.bits = uint64_t(int64_t{value})}}; }

template <class Source>
Value fetch(Source& source, uint8_t operand) {
  if (operand < kMaxFilterFields) return {source.type(operand), source.value(operand)};
  if (operand == Filter::kTid) return number(source.tid());
  if (operand == Filter::kPid) return number(source.pid());
  if (operand == Filter::kCpu) {
    const int32_t cpu = source.cpu();
    return cpu >= 0 ? number(cpu) : Value{};
  }
  if (operand != Filter::kThreadName) return {};
  const std::string_view name = source.thread_name();
  return {FieldType::kString, {.data = name.empty() ? "" : name.data(), .size = uint32_t(name.size())}};
}

template <class Source>
[[gnu::noinline]] Filter::Outcome compare_computed(const Filter& filter, const Filter::Comparison& comparison,
                                                   Source& source) {
  Computation computation(filter, comparison);
  for (uint8_t operand = 0; computation.needs(operand);) {
    const Value value = operand != Filter::kThreadName ? fetch(source, operand) : Value{};
    computation.push(value.type, value.value.bits);
  }
  return load_once(comparison.right) == Filter::kComputed
             ? compare_values(computation.result(0), computation.result(1))
             : compare_with_literal(computation.result(0), filter, comparison);
}

template <class Source>
[[gnu::noinline]] Filter::Outcome compare_any(const Filter& filter, const Filter::Comparison& comparison,
                                              Source& source) {
  const uint8_t operand = load_once(comparison.left);
  if (operand == Filter::kComputed) return compare_computed(filter, comparison, source);
  const Value left = fetch(source, operand);
  const uint8_t right = load_once(comparison.right);
  return right >= Filter::kUnsigned && right <= Filter::kNothing
             ? compare_with_literal(left, filter, comparison)
             : compare_values(left, fetch(source, right));
}

/// Decides the usual case, an integer field against an integer, without a call.
template <class Source>
[[gnu::always_inline]] inline unsigned compare(const Filter& filter, const Filter::Comparison& comparison,
                                               Source& source) {
  const uint8_t field = load_once(comparison.left);
  const uint8_t right = comparison.right;
  if (field < kMaxFilterFields && (right == Filter::kUnsigned || right == Filter::kNegative)) [[likely]] {
    const FieldType type = source.type(field);
    if (type >= FieldType::kI8 && type <= FieldType::kBool) [[likely]] {
      const uint64_t bits = source.value(field).bits;
      const bool negative = int64_t(bits) < 0 && is_signed(type);
      if (negative != (right == Filter::kNegative)) return negative ? Filter::kLess : Filter::kGreater;
      if (bits < comparison.literal) return Filter::kLess;
      return bits == comparison.literal ? Filter::kEqual : Filter::kGreater;
    }
  }
  return compare_any(filter, comparison, source);
}

template <class Source>
[[gnu::always_inline]] inline size_t step(const Filter& filter, size_t at, Source& source) {
  const Filter::Comparison& comparison = filter.comparisons[at];
  if ((compare(filter, comparison, source) & comparison.outcomes) != 0) return load_once(comparison.if_true);
  return load_once(comparison.if_false);
}

/// Goes on from the first comparison to `next`.
template <class Source>
[[gnu::noinline]] bool evaluate_rest(const Filter& filter, size_t next, Source& source) {
  for (size_t at = 0; next > at && next < kMaxFilterComparisons; next = step(filter, at, source)) at = next;
  return next == Filter::kAccept;
}

}  // namespace filter_detail

/// Whether the event that `source` describes passes `filter`. Signal-safe. `Source` has
///
///     FieldType type(size_t i);     FieldValue value(size_t i);
///     int32_t tid();                std::string_view thread_name();
///     int32_t pid();                int32_t cpu();  // Negative if it is not known.
///
/// where `i` is the filter's number for a field. Each is called only when a comparison needs it. A torn
/// filter can ask type() for any `i` below kMaxFilterFields, and value() too: answer FieldType{} and {} if
/// unbound.
template <class Source>
[[gnu::always_inline]] inline bool evaluate(const Filter& filter, Source& source) {
  if (filter.comparison_count == 0) return true;
  // The first comparison usually decides. Outside the loop it needs no saved registers.
  const size_t next = filter_detail::step(filter, 0, source);
  if (next >= Filter::kAccept) [[likely]]
    return next == Filter::kAccept;
  return filter_detail::evaluate_rest(filter, next, source);
}

}  // namespace shmtrace::shm
