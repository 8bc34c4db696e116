// Keeps of a function's unwind table only what a call site needs: the frame's address, the return address and
// the frame pointer.
#include "lib/unwind/frame_rules.h"

#include <string_view>

#include "shm/unwind/frame_program.h"

namespace shmtrace::lib {
namespace {

// True if the expression is "frame pointer + offset", the only kind that compilers make for frames.
bool is_frame_pointer_plus(std::string_view expression, bool dereferenced, int64_t& offset) {
  constexpr uint8_t kFramePointerPlus = 0x70 + shm::kFramePointerRegister;  // DW_OP_bregN
  constexpr uint8_t kDereference = 0x06;                                    // DW_OP_deref
  shm::DwarfReader in(expression);
  if (in.fixed<uint8_t>() != kFramePointerPlus) return false;
  offset = in.signed_number();
  return (!dereferenced || in.fixed<uint8_t>() == kDereference) && in.at_end() && in.is_sound();
}

// The Row of a shm::FrameProgram.
struct CallSiteRow {
  uint64_t return_register = 0;
  FrameRule rule{};

  void set_frame_register(uint64_t which) {
    using enum FrameRule::Base;
    rule.base = which == shm::kStackPointerRegister   ? kStackPointer
                : which == shm::kFramePointerRegister ? kFramePointer
                                                      : kNone;
  }
  void set_frame_offset(int64_t offset) { rule.offset = offset; }
  void set_frame_expression(std::string_view expression) {
    using enum FrameRule::Base;
    rule.base = is_frame_pointer_plus(expression, true, rule.offset) ? kAtFramePointer : kNone;
  }

  void set(uint64_t which, const shm::RegisterRule& saved) {
    using Kind = shm::RegisterRule::Kind;
    if (which == return_register) rule.return_offset = saved.kind == Kind::kInFrame ? saved.number : 0;
    if (which != shm::kFramePointerRegister) return;
    int64_t offset = saved.number;
    const bool is_at_frame_pointer =
        saved.kind == Kind::kAtExpression && is_frame_pointer_plus(saved.expression, false, offset);
    rule.frame_pointer = saved.kind == Kind::kInFrame ? FrameRule::Saved::kInFrame
                         : is_at_frame_pointer        ? FrameRule::Saved::kAtFramePointer
                                                      : FrameRule::Saved::kUnchanged;
    rule.frame_pointer_offset = rule.frame_pointer != FrameRule::Saved::kUnchanged ? offset : 0;
  }

  void restore(uint64_t which, const CallSiteRow& initial) {
    if (which == return_register) rule.return_offset = initial.rule.return_offset;
    if (which != shm::kFramePointerRegister) return;
    rule.frame_pointer = initial.rule.frame_pointer;
    rule.frame_pointer_offset = initial.rule.frame_pointer_offset;
  }
};

}  // namespace

FrameRule find_frame_rule(const void* index, uint64_t address) {
  const shm::FrameTables tables;
  const uint64_t place = index != nullptr ? tables.find(reinterpret_cast<uint64_t>(index), address) : 0;
  shm::FrameEntry entry;
  if (place == 0 || !tables.read(place, entry) || entry.is_signal_frame ||
      address - entry.start >= entry.size)
    return {};
  CallSiteRow row{entry.return_register};
  const bool is_usable = shm::FrameProgram(entry, row).run_to(address) && row.rule.return_offset != 0;
  FrameRule rule = is_usable ? row.rule : FrameRule{};
  rule.function = entry.start;
  return rule;
}

}  // namespace shmtrace::lib
