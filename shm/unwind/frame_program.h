// Runs DWARF's call frame instructions, which say where a function keeps its caller's registers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shm/unwind/frame_tables.h"

namespace shmtrace::shm {

/// How to get the value that a register had in the caller. "The frame" is its address, DWARF's CFA.
struct RegisterRule {
  enum class Kind : uint8_t {
    kSame,
    kUndefined,
    kInFrame,       ///< It is stored `number` bytes from the frame.
    kFramePlus,     ///< It is the frame plus `number`.
    kInRegister,    ///< It is in the register `number`.
    kAtExpression,  ///< It is stored where `expression` points.
    kExpression,
  };
  Kind kind = Kind::kSame;
  int64_t number = 0;
  std::string_view expression{};
};

/// Fills a Row, which keeps as much as its user needs. A Row can be copied, and has these methods:
///
///   set_frame_register(uint64_t)      set(uint64_t which, const RegisterRule&)
///   set_frame_offset(int64_t)         restore(uint64_t which, const Row& initial)
///   set_frame_expression(std::string_view)
template <class Row>
class FrameProgram {
 public:
  FrameProgram(const FrameEntry& entry, Row& row) : entry_(entry), location_(entry.start), row_(row) {}

  /// Makes the row that of the instruction at `address`. False if the program is not understood.
  bool run_to(uint64_t address) {
    follow(entry_.common_program, address);
    initial_ = row_;
    follow(entry_.program, address);
    return sound_;
  }

 private:
  using Kind = RegisterRule::Kind;

  // The DW_CFA codes, except advance_loc, offset and restore, which share their byte with an operand.
  enum Instruction : uint8_t {
    kNop = 0x00,
    kSetLoc = 0x01,
    kAdvanceLoc1 = 0x02,
    kAdvanceLoc2 = 0x03,
    kAdvanceLoc4 = 0x04,
    kOffsetExtended = 0x05,
    kRestoreExtended = 0x06,
    kUndefined = 0x07,
    kSameValue = 0x08,
    kRegister = 0x09,
    kRememberState = 0x0a,
    kRestoreState = 0x0b,
    kDefCfa = 0x0c,
    kDefCfaRegister = 0x0d,
    kDefCfaOffset = 0x0e,
    kDefCfaExpression = 0x0f,
    kExpression = 0x10,
    kOffsetExtendedSf = 0x11,
    kDefCfaSf = 0x12,
    kDefCfaOffsetSf = 0x13,
    kValOffset = 0x14,
    kValOffsetSf = 0x15,
    kValExpression = 0x16,
    kAarch64NegateRaState = 0x2d,
    kGnuArgsSize = 0x2e,
  };
  static constexpr size_t kMostRemembered = 4;

  void follow(DwarfReader in, uint64_t address) {
    while (sound_ && location_ <= address && !in.at_end()) {
      const auto operation = in.fixed<uint8_t>();
      const uint64_t operand = operation & 0x3f;
      switch (operation >> 6) {
        case 1:
          location_ += operand * entry_.code_unit;
          break;
        case 2:
          row_.set(operand, {Kind::kInFrame, in_bytes(in.unsigned_number())});
          break;
        case 3:
          row_.restore(operand, initial_);
          break;
        default:
          step(operation, in);
      }
      sound_ &= in.is_sound();
    }
  }

  int64_t in_bytes(uint64_t units) const { return static_cast<int64_t>(units * entry_.data_unit); }

  void step(uint8_t operation, DwarfReader& in) {
    constexpr uint64_t kWithRegister =
        1 << kOffsetExtended | 1 << kRestoreExtended | 1 << kUndefined | 1 << kSameValue | 1 << kRegister |
        1 << kDefCfa | 1 << kDefCfaRegister | 1 << kExpression | 1 << kOffsetExtendedSf | 1 << kDefCfaSf |
        1 << kValOffset | 1 << kValOffsetSf | 1 << kValExpression;
    const uint64_t which = (kWithRegister >> operation & 1) != 0 ? in.unsigned_number() : 0;
    switch (operation) {
      case kNop:
      case kAarch64NegateRaState:
        break;
      case kSetLoc:
        location_ = in.pointer(entry_.encoding, entry_.shift);
        break;
      case kAdvanceLoc1:
        location_ += in.fixed<uint8_t>() * entry_.code_unit;
        break;
      case kAdvanceLoc2:
        location_ += in.fixed<uint16_t>() * entry_.code_unit;
        break;
      case kAdvanceLoc4:
        location_ += in.fixed<uint32_t>() * entry_.code_unit;
        break;
      case kOffsetExtended:
        return row_.set(which, {Kind::kInFrame, in_bytes(in.unsigned_number())});
      case kOffsetExtendedSf:
        return row_.set(which, {Kind::kInFrame, in_bytes(in.signed_number())});
      case kValOffset:
        return row_.set(which, {Kind::kFramePlus, in_bytes(in.unsigned_number())});
      case kValOffsetSf:
        return row_.set(which, {Kind::kFramePlus, in_bytes(in.signed_number())});
      case kRestoreExtended:
        return row_.restore(which, initial_);
      case kRegister:
        return row_.set(which, {Kind::kInRegister, static_cast<int64_t>(in.unsigned_number())});
      case kUndefined:
        return row_.set(which, {Kind::kUndefined});
      case kSameValue:
        return row_.set(which, {});
      case kExpression:
        return row_.set(which, {Kind::kAtExpression, 0, in.take(in.unsigned_number())});
      case kValExpression:
        return row_.set(which, {Kind::kExpression, 0, in.take(in.unsigned_number())});
      case kRememberState:
        sound_ = depth_ < kMostRemembered;
        if (sound_) remembered_[depth_++] = row_;
        break;
      case kRestoreState:
        sound_ = depth_ > 0;
        if (sound_) row_ = remembered_[--depth_];
        break;
      case kDefCfa:
        row_.set_frame_register(which);
        [[fallthrough]];
      case kDefCfaOffset:
        return row_.set_frame_offset(static_cast<int64_t>(in.unsigned_number()));
      case kDefCfaSf:
        row_.set_frame_register(which);
        [[fallthrough]];
      case kDefCfaOffsetSf:
        return row_.set_frame_offset(in_bytes(in.signed_number()));
      case kDefCfaRegister:
        return row_.set_frame_register(which);
      case kDefCfaExpression:
        return row_.set_frame_expression(in.take(in.unsigned_number()));
      case kGnuArgsSize:
        in.unsigned_number();
        break;
      default:
        sound_ = false;
    }
  }

  const FrameEntry& entry_;
  uint64_t location_;
  Row& row_;
  Row initial_;
  Row remembered_[kMostRemembered];
  size_t depth_ = 0;
  bool sound_ = true;
};

}  // namespace shmtrace::shm
