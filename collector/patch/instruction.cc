// Turns Zydis's description of an instruction into ours.
#include "collector/patch/instruction.h"

#include <Zydis/Decoder.h>

namespace shmtrace::collector {
namespace {

ZydisDecoder make_decoder() {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  return decoder;
}

Instruction::Kind kind_of(const ZydisDecodedInstruction& decoded) {
  using enum Instruction::Kind;
  const bool is_relative = decoded.raw.imm[0].is_relative != 0;
  const bool is_far = decoded.opcode == 0xff && decoded.raw.modrm.reg % 2 == 1;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
      return kPadding;
    case ZYDIS_MNEMONIC_ENDBR64:
      return kEndbr;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
      return kTrap;
    case ZYDIS_MNEMONIC_RET:
      return decoded.opcode == 0xc3 ? kReturn : kOdd;
    case ZYDIS_MNEMONIC_JMP:
      return is_relative ? kJump : is_far ? kOdd : kIndirectJump;
    case ZYDIS_MNEMONIC_CALL:
      return is_relative ? kCall : is_far ? kOdd : kIndirectCall;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_INT:
      return kImmovable;
    default:
      break;
  }
  if (!is_relative) return kPlain;
  const int conditional_opcodes = decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80;
  return (decoded.opcode & 0xf0) == conditional_opcodes ? kBranch : kImmovable;
}

void describe_stack_operand(const ZydisDecodedInstruction& decoded, Instruction& out) {
  constexpr uint8_t kRsp = 4;  // As r/m it means that a SIB byte follows, and as an index that there is none.
  constexpr uint8_t kRbp = 5;
  const auto& raw = decoded.raw;
  if (raw.modrm.offset == 0 || raw.modrm.mod == 3 || raw.rex.B != 0) return;
  const bool has_sib = raw.modrm.rm == kRsp;
  const uint8_t base = has_sib ? raw.sib.base : raw.modrm.rm;
  if (base != kRsp && (base != kRbp || raw.modrm.mod == 0)) return;
  out.stack_base =
      base == kRsp ? Instruction::StackBase::kStackPointer : Instruction::StackBase::kFramePointer;
  out.stack_offset = static_cast<int32_t>(raw.disp.value);
  out.is_indexed = has_sib && (raw.sib.index != kRsp || raw.rex.X != 0);
  const ZydisMnemonic name = decoded.mnemonic;
  const bool sets_rsp = raw.modrm.reg == kRsp && raw.rex.R == 0;
  out.copies_operand = name == ZYDIS_MNEMONIC_MOV || name == ZYDIS_MNEMONIC_PUSH ||
                       name == ZYDIS_MNEMONIC_CMP || name == ZYDIS_MNEMONIC_XCHG ||
                       name == ZYDIS_MNEMONIC_ADD || (out.is_lea && !sets_rsp);
}

}  // namespace

std::optional<Instruction> decode_instruction(std::string_view code, uint64_t address) {
  static const ZydisDecoder decoder = make_decoder();
  ZydisDecodedInstruction decoded;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &decoded)))
    return std::nullopt;
  const auto& raw = decoded.raw;
  Instruction out{
      .address = address, .kind = kind_of(decoded), .size = decoded.length, .modrm_at = raw.modrm.offset};
  out.is_lea = decoded.mnemonic == ZYDIS_MNEMONIC_LEA;
  if (raw.imm[0].is_relative != 0) {
    out.target = out.end() + raw.imm[0].value.s;
    out.condition = decoded.opcode & 0xf;
    return out;
  }
  out.immediate = raw.imm[0].value.u;
  if (raw.disp.size == 32 && raw.modrm.mod == 0 && raw.modrm.rm == 5) {
    out.target = out.end() + raw.disp.value;
    out.displacement_at = raw.disp.offset;
    if (decoded.address_width != 64) out.kind = Instruction::Kind::kImmovable;
  } else if (out.kind != Instruction::Kind::kPadding) {
    describe_stack_operand(decoded, out);
  }
  return out;
}

}  // namespace shmtrace::collector
