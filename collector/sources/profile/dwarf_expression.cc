// A stack machine for DWARF's arithmetic.
#include "collector/sources/profile/dwarf_expression.h"

#include <dwarf.h>

#include <array>
#include <bit>

#include "shm/unwind/dwarf_reader.h"

namespace shmtrace::collector {
namespace {

std::optional<uint64_t> apply_binary(uint8_t operation, uint64_t a, uint64_t b) {
  const auto signed_a = std::bit_cast<int64_t>(a);
  const auto signed_b = std::bit_cast<int64_t>(b);
  switch (operation) {
    case DW_OP_and:
      return a & b;
    case DW_OP_or:
      return a | b;
    case DW_OP_xor:
      return a ^ b;
    case DW_OP_plus:
      return a + b;
    case DW_OP_minus:
      return a - b;
    case DW_OP_mul:
      return a * b;
    case DW_OP_shl:
      return a << (b & 63);
    case DW_OP_shr:
      return a >> (b & 63);
    case DW_OP_shra:
      return signed_a >> (b & 63);
    case DW_OP_eq:
      return a == b;
    case DW_OP_ne:
      return a != b;
    case DW_OP_ge:
      return signed_a >= signed_b;
    case DW_OP_gt:
      return signed_a > signed_b;
    case DW_OP_le:
      return signed_a <= signed_b;
    case DW_OP_lt:
      return signed_a < signed_b;
    default:
      return std::nullopt;
  }
}

class ExpressionMachine {
 public:
  ExpressionMachine(std::string_view expression, const Registers& registers, const ReadWord& read)
      : in_(expression), registers_(registers), read_(read) {}

  std::optional<uint64_t> run(uint64_t first) {
    for (push(first); is_sound_ && !in_.at_end();) step(in_.fixed<uint8_t>());
    const uint64_t result = pop();
    return is_sound_ && in_.is_sound() ? std::optional(result) : std::nullopt;
  }

 private:
  void push(std::optional<uint64_t> value) {
    is_sound_ &= value && size_ < stack_.size();
    if (is_sound_) stack_[size_++] = *value;
  }
  uint64_t peek(size_t depth) {
    is_sound_ &= depth < size_;
    return is_sound_ ? stack_[size_ - 1 - depth] : 0;
  }
  uint64_t pop() {
    const uint64_t top = peek(0);
    size_ -= is_sound_ ? 1 : 0;
    return top;
  }
  void push_register_plus(uint64_t which) {
    const std::optional<uint64_t> value = registers_.get(which);
    push(value ? std::optional(*value + in_.signed_number()) : std::nullopt);
  }
  void dereference(uint64_t bytes) {
    const std::optional<uint64_t> word = read_(pop());
    push(word && bytes < sizeof *word ? *word & ((uint64_t{1} << 8 * bytes) - 1) : word);
  }

  void step(uint8_t operation) {
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) return push(operation - DW_OP_lit0);
    if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)
      return push_register_plus(operation - DW_OP_breg0);
    switch (operation) {
      case DW_OP_bregx:
        return push_register_plus(in_.unsigned_number());
      case DW_OP_const1u:
        return push(in_.fixed<uint8_t>());
      case DW_OP_const1s:
        return push(int64_t{in_.fixed<int8_t>()});
      case DW_OP_const2u:
        return push(in_.fixed<uint16_t>());
      case DW_OP_const2s:
        return push(in_.fixed<int16_t>());
      case DW_OP_const4u:
        return push(in_.fixed<uint32_t>());
      case DW_OP_const4s:
        return push(in_.fixed<int32_t>());
      case DW_OP_const8u:
      case DW_OP_const8s:
        return push(in_.fixed<uint64_t>());
      case DW_OP_constu:
        return push(in_.unsigned_number());
      case DW_OP_consts:
        return push(in_.signed_number());
      case DW_OP_dup:
        return push(peek(0));
      case DW_OP_over:
        return push(peek(1));
      case DW_OP_pick:
        return push(peek(in_.fixed<uint8_t>()));
      case DW_OP_drop:
        return static_cast<void>(pop());
      case DW_OP_deref:
        return dereference(sizeof(uint64_t));
      case DW_OP_deref_size:
        return dereference(in_.fixed<uint8_t>());
      case DW_OP_plus_uconst:
        return push(pop() + in_.unsigned_number());
      case DW_OP_neg:
        return push(-pop());
      case DW_OP_not:
        return push(~pop());
      default:
        const uint64_t top = pop();
        const uint64_t below = pop();
        if (operation == DW_OP_swap) push(top);
        push(operation == DW_OP_swap ? below : apply_binary(operation, below, top));
    }
  }

  shm::DwarfReader in_;
  const Registers& registers_;
  const ReadWord& read_;
  std::array<uint64_t, 16> stack_{};
  size_t size_ = 0;
  bool is_sound_ = true;
};

}  // namespace

std::optional<uint64_t> evaluate_expression(std::string_view expression, uint64_t first,
                                            const Registers& registers, const ReadWord& read) {
  return ExpressionMachine(expression, registers, read).run(first);
}

}  // namespace shmtrace::collector
