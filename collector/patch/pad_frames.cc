// Encodes one CIE, an FDE for each pad, and their index.
#include "collector/patch/pad_frames.h"

#include <dwarf.h>

#include "shm/bytes.h"
#include "shm/patch_plan.h"

namespace shmtrace::collector {
namespace {

constexpr uint8_t kRspColumn = 7;
constexpr uint8_t kRipColumn = 16;
// libgcc tells frames apart by their addresses, so a pad's lies this far above the stack pointer, where no
// other's can. The stack pointer has a rule of its own.
constexpr uint8_t kPadFrameSize = 4;
constexpr uint8_t kRelativeWord = DW_EH_PE_pcrel | DW_EH_PE_sdata4;

void append_octets(std::string& out, std::initializer_list<uint32_t> bytes) {
  for (const uint32_t byte : bytes) out += static_cast<char>(byte);
}

void append_word(std::string& out, uint64_t word, size_t size = sizeof(uint32_t)) {
  out.append(reinterpret_cast<const char*>(&word), size);
}

// Pads the record that began at `start`, and fills in its length.
void finish_record(std::string& out, size_t start) {
  out.resize(shm::round_up(out.size(), 4), DW_CFA_nop);
  shm::put(out.data() + start, static_cast<uint32_t>(out.size() - start - sizeof(uint32_t)));
}

}  // namespace

void PadFrames::append_rows(size_t pad, std::string& code, std::vector<uint32_t>& fixups) const {
  Row last{pads_[pad].offset, 0, 0};
  const size_t end = pad + 1 < pads_.size() ? pads_[pad + 1].first_row : rows_.size();
  for (size_t at = pads_[pad].first_row; at < end; last = rows_[at++]) {
    const Row& row = rows_[at];
    if (row.pushed == last.pushed && row.address == last.address) continue;
    append_octets(code, {DW_CFA_advance_loc1, row.offset - last.offset});
    const uint32_t size = row.pushed + kPadFrameSize;
    if (row.pushed != last.pushed) append_octets(code, {DW_CFA_def_cfa_offset, size % 128 + 128, size / 128});
    if (row.address == last.address) continue;
    append_octets(code, {DW_CFA_val_expression, kRipColumn, 1 + sizeof(uint64_t), DW_OP_const8u});
    fixups.push_back(static_cast<uint32_t>(code.size()) | shm::kAbsoluteFixup);
    // An unwinder looks up the byte before a return address.
    append_word(code, row.address + 1, sizeof(uint64_t));
  }
}

uint32_t PadFrames::append_to(std::string& code, std::vector<uint32_t>& fixups) const {
  code.resize(shm::round_up(code.size(), 8), '\xcc');
  const size_t common = code.size();
  append_word(code, 0, 8);
  append_octets(code, {1, 'z', 'R', 0, 1, 1, kRipColumn, 1, kRelativeWord});
  append_octets(code, {DW_CFA_def_cfa, kRspColumn, kPadFrameSize});
  append_octets(code, {DW_CFA_val_expression, kRspColumn, 2, DW_OP_lit0 + kPadFrameSize, DW_OP_minus});
  finish_record(code, common);

  std::vector<size_t> entries;
  for (size_t pad = 0; pad < pads_.size(); ++pad) {
    entries.push_back(code.size());
    append_word(code, 0);
    append_word(code, code.size() - common);
    append_word(code, pads_[pad].offset - code.size());
    append_word(code, (pad + 1 < pads_.size() ? pads_[pad + 1].offset : common) - pads_[pad].offset);
    append_octets(code, {0});
    append_rows(pad, code, fixups);
    finish_record(code, entries.back());
  }
  append_word(code, 0);

  const size_t index = code.size();
  append_octets(code, {1, kRelativeWord, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4});
  append_word(code, common - code.size());
  append_word(code, pads_.size());
  for (size_t pad = 0; pad < pads_.size(); ++pad) {
    append_word(code, pads_[pad].offset - index);
    append_word(code, entries[pad] - index);
  }
  return static_cast<uint32_t>(index);
}

}  // namespace shmtrace::collector
