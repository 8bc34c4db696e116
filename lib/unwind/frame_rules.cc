// Finds the entry for an address in .eh_frame, and runs its instructions.
#include "lib/unwind/frame_rules.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "shm/bytes.h"

namespace shmtrace::lib {
namespace {

#ifdef __x86_64__
constexpr uint64_t kFramePointer = 6;
constexpr uint64_t kStackPointer = 7;
#else
constexpr uint64_t kFramePointer = 29;
constexpr uint64_t kStackPointer = 31;
#endif
constexpr uint8_t kFramePointerPlus = 0x70 + kFramePointer;  // DW_OP_bregN
constexpr uint8_t kDereference = 0x06;                       // DW_OP_deref

// DWARF's DW_CFA codes, except advance_loc, offset and restore, which share their byte with an operand.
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

// Reads DWARF's numbers from memory, one after the other.
class Reader {
 public:
  explicit Reader(const char* at) : at_(at) {}

  const char* position() const { return at_; }
  void skip(uint64_t size) { at_ += size; }

  template <class T>
  T fixed() {
    at_ += sizeof(T);
    return shm::get<T>(at_ - sizeof(T));
  }

  uint64_t unsigned_number() { return leb128(false); }
  int64_t signed_number() { return static_cast<int64_t>(leb128(true)); }

  // Reads a pointer in one of the DW_EH_PE encodings.
  uint64_t pointer(uint8_t encoding) {
    const uint64_t base = (encoding & 0x70) == 0x10 ? reinterpret_cast<uint64_t>(at_) : 0;
    switch (encoding & 0x0f) {
      case 0x01:
        return base + unsigned_number();
      case 0x02:
        return base + fixed<uint16_t>();
      case 0x03:
        return base + fixed<uint32_t>();
      case 0x09:
        return base + signed_number();
      case 0x0a:
        return base + fixed<int16_t>();
      case 0x0b:
        return base + fixed<int32_t>();
      default:
        return base + fixed<uint64_t>();
    }
  }

 private:
  uint64_t leb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      return is_signed && (byte & 0x40) != 0 && shift + 7 < 64 ? value | ~uint64_t{0} << (shift + 7) : value;
    }
    return value;
  }

  const char* at_;
};

// A CIE (common information entry): the settings and first instructions that several functions share.
struct Common {
  uint64_t code_unit = 0;
  int64_t data_unit = 0;
  uint64_t return_register = 0;
  uint8_t encoding = 0;
  bool has_extras = false;
  bool is_signal_frame = false;
  const char* program = nullptr;
  const char* end = nullptr;

  explicit Common(const char* entry) : end(entry + 4 + shm::get<uint32_t>(entry)) {
    Reader in(entry + 8);
    const auto version = in.fixed<uint8_t>();
    const char* letters = in.position();
    while (in.fixed<char>() != '\0') {
    }
    code_unit = in.unsigned_number();
    data_unit = in.signed_number();
    return_register = version == 1 ? in.fixed<uint8_t>() : in.unsigned_number();
    has_extras = *letters == 'z';
    const uint64_t size = has_extras ? in.unsigned_number() : 0;
    program = in.position() + size;
    for (; has_extras && *letters != '\0'; ++letters) {
      if (*letters == 'L') in.skip(1);
      if (*letters == 'P') in.pointer(in.fixed<uint8_t>());
      if (*letters == 'R') encoding = in.fixed<uint8_t>();
      is_signal_frame |= *letters == 'S';
    }
  }
};

// Runs DWARF's call frame instructions up to `target`. It follows only what unwinding needs: the frame's
// address, the return address and the frame pointer.
class Machine {
 public:
  Machine(const Common& common, uint64_t location, uint64_t target)
      : common_(common), location_(location), target_(target) {}

  FrameRule run(const char* program, const char* end) {
    follow(common_.program, common_.end);
    initial_ = rule_;
    follow(program, end);
    return sound_ && rule_.return_offset != 0 ? rule_ : FrameRule{};
  }

 private:
  void follow(const char* program, const char* end) {
    for (Reader in(program); sound_ && location_ <= target_ && in.position() < end;) {
      const auto operation = in.fixed<uint8_t>();
      const uint64_t operand = operation & 0x3f;
      switch (operation >> 6) {
        case 1:
          location_ += operand * common_.code_unit;
          break;
        case 2:
          save(operand, static_cast<int64_t>(in.unsigned_number()));
          break;
        case 3:
          restore(operand, initial_);
          break;
        default:
          step(operation, in);
      }
    }
  }

  void step(uint8_t operation, Reader& in) {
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
        location_ = in.pointer(common_.encoding);
        break;
      case kAdvanceLoc1:
        location_ += in.fixed<uint8_t>() * common_.code_unit;
        break;
      case kAdvanceLoc2:
        location_ += in.fixed<uint16_t>() * common_.code_unit;
        break;
      case kAdvanceLoc4:
        location_ += in.fixed<uint32_t>() * common_.code_unit;
        break;
      case kOffsetExtended:
        save(which, static_cast<int64_t>(in.unsigned_number()));
        break;
      case kOffsetExtendedSf:
        save(which, in.signed_number());
        break;
      case kRestoreExtended:
        restore(which, initial_);
        break;
      case kRegister:
      case kValOffset:
      case kValOffsetSf:
        in.unsigned_number();
        [[fallthrough]];
      case kUndefined:
      case kSameValue:
        restore(which, {});
        break;
      case kRememberState:
        sound_ = depth_ < std::size(remembered_);
        if (sound_) remembered_[depth_++] = rule_;
        break;
      case kRestoreState:
        sound_ = depth_ > 0;
        if (sound_) rule_ = remembered_[--depth_];
        break;
      case kDefCfa:
        set_base(which);
        [[fallthrough]];
      case kDefCfaOffset:
        rule_.offset = static_cast<int64_t>(in.unsigned_number());
        break;
      case kDefCfaSf:
        set_base(which);
        [[fallthrough]];
      case kDefCfaOffsetSf:
        rule_.offset = in.signed_number() * common_.data_unit;
        break;
      case kDefCfaRegister:
        set_base(which);
        break;
      case kDefCfaExpression:
        rule_.base = is_frame_pointer_plus(in, true, rule_.offset) ? FrameRule::Base::kAtFramePointer
                                                                   : FrameRule::Base::kNone;
        break;
      case kExpression:
      case kValExpression:
        restore(which, {});
        if (int64_t offset = 0;
            is_frame_pointer_plus(in, false, offset) && which == kFramePointer && operation == kExpression) {
          rule_.frame_pointer = FrameRule::Saved::kAtFramePointer;
          rule_.frame_pointer_offset = offset;
        }
        break;
      case kGnuArgsSize:
        in.unsigned_number();
        break;
      default:
        sound_ = false;
    }
  }

  // Reads an expression. True if it is "frame pointer + offset", the only kind that compilers make for
  // frames.
  static bool is_frame_pointer_plus(Reader& in, bool dereferenced, int64_t& offset) {
    const uint64_t size = in.unsigned_number();
    Reader expression = in;
    in.skip(size);
    if (size < 2 || expression.fixed<uint8_t>() != kFramePointerPlus) return false;
    offset = expression.signed_number();
    return (!dereferenced || expression.fixed<uint8_t>() == kDereference) &&
           expression.position() == in.position();
  }

  void set_base(uint64_t which) {
    using enum FrameRule::Base;
    rule_.base = which == lib::kStackPointer   ? kStackPointer
                 : which == lib::kFramePointer ? kFramePointer
                                               : kNone;
  }

  void save(uint64_t which, int64_t units) {
    const int64_t offset = units * common_.data_unit;
    restore(which, {.return_offset = offset,
                    .frame_pointer = FrameRule::Saved::kInFrame,
                    .frame_pointer_offset = offset});
  }

  void restore(uint64_t which, const FrameRule& from) {
    if (which == common_.return_register) rule_.return_offset = from.return_offset;
    if (which != kFramePointer) return;
    rule_.frame_pointer = from.frame_pointer;
    rule_.frame_pointer_offset = from.frame_pointer_offset;
  }

  const Common& common_;
  uint64_t location_;
  uint64_t target_;
  FrameRule rule_;
  FrameRule initial_;
  FrameRule remembered_[4];
  size_t depth_ = 0;
  bool sound_ = true;
};

// Returns the last FDE (the description of one function) that begins at or before the address, or null.
const char* find_entry(const char* index, uint64_t address) {
  struct Row {
    int32_t location;
    int32_t entry;
  };
  // Every linker makes a sorted table of 32-bit offsets from the index.
  constexpr char kRowEncoding = 0x3b;
  if (index[0] != 1 || index[3] != kRowEncoding) return nullptr;
  Reader in(index + 4);
  in.pointer(static_cast<uint8_t>(index[1]));
  const uint64_t count = in.pointer(static_cast<uint8_t>(index[2]));
  const auto* rows = reinterpret_cast<const Row*>(in.position());
  const auto wanted = static_cast<int64_t>(address - reinterpret_cast<uint64_t>(index));
  const Row* after =
      std::partition_point(rows, rows + count, [&](const Row& row) { return row.location <= wanted; });
  return after != rows ? index + after[-1].entry : nullptr;
}

}  // namespace

FrameRule find_frame_rule(const void* index, uint64_t address) {
  const char* entry = index != nullptr ? find_entry(static_cast<const char*>(index), address) : nullptr;
  if (entry == nullptr) return {};
  Reader in(entry);
  const auto size = in.fixed<uint32_t>();
  if (size == UINT32_MAX) return {};
  const Common common(entry + 4 - in.fixed<uint32_t>());
  const uint64_t start = in.pointer(common.encoding);
  if (common.is_signal_frame || address - start >= in.pointer(common.encoding & 0x0f)) return {};
  if (common.has_extras) in.skip(in.unsigned_number());
  FrameRule rule = Machine(common, start, address).run(in.position(), entry + 4 + size);
  rule.function = start;
  return rule;
}

}  // namespace shmtrace::lib
