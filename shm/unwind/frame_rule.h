// Keeps of a function's unwind table only what nearly every frame needs: its address, the return address and
// the frame pointer.
#pragma once

#include <cstdint>
#include <string_view>

#include "shm/unwind/frame_program.h"

namespace shmtrace::shm {

/// The frame's address (DWARF's CFA) is the caller's stack pointer.
struct FrameRule {
  enum class Base : uint8_t {
    kNone,  ///< The stack ends here, or cannot be followed.
    kStackPointer,
    kFramePointer,
    kAtFramePointer,  ///< The address is stored there: the function realigns its stack.
  };
  enum class Saved : uint8_t { kUnchanged, kInFrame, kAtFramePointer };

  Base base = Base::kNone;
  int64_t offset = 0;
  int64_t return_offset = 0;  ///< From the frame's address.
  Saved frame_pointer = Saved::kUnchanged;
  int64_t frame_pointer_offset = 0;
  uint64_t function = 0;  ///< Where the code that the table describes begins.
};

/// True if the expression is "frame pointer + offset", the only kind that compilers make for frames.
inline bool is_frame_pointer_plus(std::string_view expression, bool dereferenced, int64_t& offset) {
  constexpr uint8_t kFramePointerPlus = 0x70 + kFramePointerRegister;  // DW_OP_bregN
  constexpr uint8_t kDereference = 0x06;                               // DW_OP_deref
  DwarfReader in(expression);
  if (in.fixed<uint8_t>() != kFramePointerPlus) return false;
  offset = in.signed_number();
  return (!dereferenced || in.fixed<uint8_t>() == kDereference) && in.at_end() && in.is_sound();
}

/// The Row of a FrameProgram.
struct FrameRuleRow {
  uint64_t return_register = 0;
  FrameRule rule{};

  void set_frame_register(uint64_t which) {
    using enum FrameRule::Base;
    rule.base = which == kStackPointerRegister   ? kStackPointer
                : which == kFramePointerRegister ? kFramePointer
                                                 : kNone;
  }
  void set_frame_offset(int64_t offset) { rule.offset = offset; }
  void set_frame_expression(std::string_view expression) {
    using enum FrameRule::Base;
    rule.base = is_frame_pointer_plus(expression, true, rule.offset) ? kAtFramePointer : kNone;
  }

  void set(uint64_t which, const RegisterRule& saved) {
    using Kind = RegisterRule::Kind;
    if (which == return_register) rule.return_offset = saved.kind == Kind::kInFrame ? saved.number : 0;
    if (which != kFramePointerRegister) return;
    int64_t offset = saved.number;
    const bool is_at_frame_pointer =
        saved.kind == Kind::kAtExpression && is_frame_pointer_plus(saved.expression, false, offset);
    rule.frame_pointer = saved.kind == Kind::kInFrame ? FrameRule::Saved::kInFrame
                         : is_at_frame_pointer        ? FrameRule::Saved::kAtFramePointer
                                                      : FrameRule::Saved::kUnchanged;
    rule.frame_pointer_offset = rule.frame_pointer != FrameRule::Saved::kUnchanged ? offset : 0;
  }

  void restore(uint64_t which, const FrameRuleRow& initial) {
    if (which == return_register) rule.return_offset = initial.rule.return_offset;
    if (which != kFramePointerRegister) return;
    rule.frame_pointer = initial.rule.frame_pointer;
    rule.frame_pointer_offset = initial.rule.frame_pointer_offset;
  }
};

/// For the instruction at `address`, which must be in the entry's function.
inline FrameRule frame_rule_at(const FrameEntry& entry, uint64_t address) {
  FrameRuleRow row{entry.return_register};
  const bool is_usable = FrameProgram(entry, row).run_to(address) && row.rule.return_offset != 0;
  FrameRule rule = is_usable ? row.rule : FrameRule{};
  rule.function = entry.start;
  return rule;
}

}  // namespace shmtrace::shm
