// The comparisons of a filter that are not of two integers, and the programs that compute operands.
//
// Numbers are compared with integer instructions alone. That is exact for any mix of types, and it neither
// sets the traced program's floating-point flags nor trips its traps on a NaN.
#include "shm/filter/filter.h"

#include <bit>
#include <climits>

#include "shm/filter/glob.h"

namespace shmtrace::shm {
namespace {

using filter_detail::load_once;
using filter_detail::Value;

/// mantissa x 2^exponent, with the mantissa's top bit set, so that magnitudes order by exponent first.
struct Number {
  bool is_nan = false;
  bool negative = false;
  int exponent = INT_MIN;  // Zero's.
  uint64_t mantissa = 0;
};

Number normalise(bool negative, uint64_t mantissa, int exponent) {
  if (mantissa == 0) return {};
  const int shift = std::countl_zero(mantissa);
  return {.negative = negative, .exponent = exponent - shift, .mantissa = mantissa << shift};
}

Number from_ieee(uint64_t bits, int exponent_bits, int fraction_bits) {
  const int all_ones = (1 << exponent_bits) - 1;
  const uint64_t implicit_one = uint64_t{1} << fraction_bits;
  const uint64_t fraction = bits & (implicit_one - 1);
  const int biased = int((bits >> fraction_bits) & uint64_t(all_ones));
  const bool negative = ((bits >> (exponent_bits + fraction_bits)) & 1) != 0;
  const int bias = all_ones / 2 + fraction_bits;
  if (biased == all_ones) return {.is_nan = fraction != 0, .negative = negative, .exponent = INT_MAX};
  if (biased == 0) return normalise(negative, fraction, 1 - bias);
  return normalise(negative, implicit_one | fraction, biased - bias);
}

Number to_number(FieldType type, uint64_t bits) {
  if (!is_scalar(type)) return {.is_nan = true};
  if (type == FieldType::kF32) return from_ieee(bits, 8, 23);
  if (type == FieldType::kF64) return from_ieee(bits, 11, 52);
  const bool negative = is_signed(type) && int64_t(bits) < 0;
  return normalise(negative, negative ? 0 - bits : bits, 0);
}

Filter::Outcome compare_numbers(const Value& left, FieldType right_type, uint64_t right_bits) {
  const Number a = to_number(left.type, left.value.bits);
  const Number b = to_number(right_type, right_bits);
  if (a.is_nan || b.is_nan) return Filter::kUnordered;
  if (a.negative != b.negative) return a.negative ? Filter::kLess : Filter::kGreater;
  if (a.exponent == b.exponent && a.mantissa == b.mantissa) return Filter::kEqual;
  const bool nearer_zero = a.exponent != b.exponent ? a.exponent < b.exponent : a.mantissa < b.mantissa;
  return nearer_zero != a.negative ? Filter::kLess : Filter::kGreater;
}

Filter::Outcome equal_if(bool equal) { return equal ? Filter::kEqual : Filter::kUnordered; }
bool has_text(const Value& value) { return value.type == FieldType::kString && value.value.data != nullptr; }
std::string_view text_of(const Value& value) { return {value.value.data, value.value.size}; }

std::string_view text_of(const Filter& filter, const Filter::Slice& slice) {
  const size_t offset = load_once(slice.offset);
  const size_t size = load_once(slice.size);
  if (offset + size > sizeof filter.text) return {};
  return {filter.text + offset, size};
}

}  // namespace

std::string_view Filter::field_name(size_t i) const {
  return i < kMaxFilterFields ? text_of(*this, names[i]) : std::string_view();
}

bool Filter::can_compare(size_t i, FieldType type) const {
  if (i >= kMaxFilterFields) return false;
  if (type == FieldType::kString) return (accepts[i] & kStrings) != 0;
  if (is_float(type) && (accepts[i] & kNoFloats) != 0) return false;
  return is_scalar(type) && (accepts[i] & kNumbers) != 0;
}

namespace filter_detail {

Computation::Computation(const Filter& filter, const Filter::Comparison& comparison)
    : rest_(text_of(filter, comparison.pattern)) {}

bool Computation::needs(uint8_t& operand) {
  while (!rest_.empty() && !failed_) {
    operand = uint8_t(load_once(rest_.front()));
    rest_.remove_prefix(1);
    if (operand < Filter::kPushByte) return true;
    run(operand);
  }
  return false;
}

void Computation::push(FieldType type, uint64_t bits) {
  failed_ |= depth_ == kMaxFilterStack || !is_scalar(type);
  if (failed_) return;
  types_[depth_] = is_float(type) ? type : FieldType::kI64;
  stack_[depth_++] = bits;
}

void Computation::run(uint8_t instruction) {
  if (instruction <= Filter::kPushWord) {
    const size_t size = instruction == Filter::kPushByte ? 1 : sizeof(uint64_t);
    uint64_t bits = 0;
    for (size_t i = 0; i < size && !rest_.empty(); ++i, rest_.remove_prefix(1))
      bits |= uint64_t{uint8_t(rest_.front())} << 8 * i;
    return push(FieldType::kI64, bits);
  }
  const size_t operands = instruction <= Filter::kComplement ? 1 : 2;
  failed_ |= depth_ < operands;
  if (failed_) return;
  depth_ -= operands - 1;
  uint64_t& top = stack_[depth_ - 1];
  const FieldType type = types_[depth_ - 1];
  if (instruction == Filter::kNegate) {
    top = is_float(type) ? top ^ uint64_t { 1 } << (8 * unit_size(type) - 1) : 0 - top;
  } else {
    top = instruction == Filter::kComplement ? ~top : apply(instruction, top, stack_[depth_]);
  }
}

Value Computation::result(size_t index) const {
  return failed_ || index >= depth_ ? Value{} : Value{types_[index], {.bits = stack_[index]}};
}

Filter::Outcome compare_values(const Value& left, const Value& right) {
  // Traced text is never taken as a pattern.
  if (has_text(left)) return equal_if(has_text(right) && text_of(left) == text_of(right));
  return compare_numbers(left, right.type, right.value.bits);
}

Filter::Outcome compare_with_literal(const Value& left, const Filter& filter,
                                     const Filter::Comparison& with) {
  switch (load_once(with.right)) {
    case Filter::kUnsigned:
      return compare_numbers(left, FieldType::kU64, with.literal);
    case Filter::kNegative:
      return compare_numbers(left, FieldType::kI64, with.literal);
    case Filter::kFloat:
      if (left.type == FieldType::kF32 && with.literal_f32 != 0) {
        return compare_numbers(left, FieldType::kF32, with.literal_f32);
      }
      return compare_numbers(left, FieldType::kF64, with.literal);
    case Filter::kPattern:
      return equal_if(has_text(left) && glob_match(text_of(filter, with.pattern), text_of(left)));
    case Filter::kNothing:
      if (left.type == FieldType::kString) return equal_if(!has_text(left) || left.value.size == 0);
      return compare_numbers(left, FieldType::kU64, 0);
    default:
      return Filter::kUnordered;
  }
}

}  // namespace filter_detail
}  // namespace shmtrace::shm
