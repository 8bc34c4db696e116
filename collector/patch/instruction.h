// Decodes x86-64 instructions with Zydis, as far as patching needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace shmtrace::collector {

struct Instruction {
  enum class Kind : uint8_t {
    kPlain,
    kPadding,  ///< A nop of any length.
    kEndbr,
    kTrap,  ///< int3, ud2 or hlt.
    kReturn,
    kJump,
    kBranch,  ///< A conditional jump.
    kCall,
    kIndirectJump,
    kIndirectCall,
    kImmovable,  ///< A system call, or a branch that has no long form.
    kOdd,        ///< A far jump, or a return that pops arguments.
  };
  enum class StackBase : uint8_t { kNone, kStackPointer, kFramePointer };

  uint64_t address = 0;
  uint64_t target = 0;  ///< Of a direct branch or an operand that is relative to %rip; else 0.
  uint64_t immediate = 0;
  int32_t stack_offset = 0;
  Kind kind = Kind::kPlain;
  uint8_t size = 0;
  uint8_t displacement_at = 0;  ///< Where its distance from %rip is, for a memory operand; else 0.
  uint8_t modrm_at = 0;
  uint8_t condition = 0;                    ///< Of a kBranch.
  StackBase stack_base = StackBase::kNone;  ///< Set if an operand is at `stack_offset` from that register.
  bool is_indexed = false;
  bool is_lea = false;
  bool copies_operand = false;  ///< It loads, pushes or compares its memory operand, or takes its address.

  uint64_t end() const { return address + size; }
  bool falls_through() const {
    return kind != Kind::kReturn && kind != Kind::kJump && kind != Kind::kIndirectJump && kind != Kind::kTrap;
  }
  bool is_call() const { return kind == Kind::kCall || kind == Kind::kIndirectCall; }
};

/// `code` begins at `address`.
std::optional<Instruction> decode_instruction(std::string_view code, uint64_t address);

}  // namespace shmtrace::collector
