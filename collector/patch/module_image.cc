// Reads a module's segments, sections, relocations and unwind tables with elfutils.
#include "collector/patch/module_image.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>
#include <cstdlib>

#include "shm/bytes.h"

namespace shmtrace::collector {
namespace {

void add_imports(Elf* elf, Elf_Scn* relocations, const GElf_Shdr& header,
                 std::map<uint64_t, std::string_view>& imports) {
  Elf_Scn* table = elf_getscn(elf, header.sh_link);
  GElf_Shdr table_header;
  if (gelf_getshdr(table, &table_header) == nullptr) return;
  Elf_Data* symbols = elf_getdata(table, nullptr);
  Elf_Data* data = elf_getdata(relocations, nullptr);
  GElf_Rela relocation;
  for (int index = 0; gelf_getrela(data, index, &relocation) != nullptr; ++index) {
    const uint32_t type = GELF_R_TYPE(relocation.r_info);
    GElf_Sym symbol;
    if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
        gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)), &symbol) == nullptr) {
      continue;
    }
    if (const char* name = elf_strptr(elf, table_header.sh_link, symbol.st_name))
      imports[relocation.r_offset] = name;
  }
}

ReturnPlace place_in(Dwarf_Frame* frame) {
  constexpr Dwarf_Word kRbp = 6;
  constexpr Dwarf_Word kRsp = 7;
  ReturnPlace place;
  bool is_signal_frame = false;
  const int column = dwarf_frame_info(frame, &place.code.begin, &place.code.end, &is_signal_frame);
  Dwarf_Op room[3];
  Dwarf_Op* rule = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, column, room, &rule, &count) != 0) return place;
  if (is_signal_frame || count == 0) {
    place.base = ReturnPlace::Base::kNoCaller;
    return place;
  }
  const bool is_below_frame =
      count == 2 && rule[0].atom == DW_OP_call_frame_cfa && static_cast<int64_t>(rule[1].number) == -8;
  if (!is_below_frame || dwarf_frame_cfa(frame, &rule, &count) != 0 || count != 1 ||
      rule->atom != DW_OP_bregx)
    return place;
  if (rule->number == kRsp) place.base = ReturnPlace::Base::kStackPointer;
  if (rule->number == kRbp) place.base = ReturnPlace::Base::kFramePointer;
  place.offset = static_cast<int64_t>(rule->number2) - 8;
  return place;
}

}  // namespace

ModuleImage::ModuleImage(const trace::ElfFile& file)
    : unwind_tables_(dwarf_getcfi_elf(file.handle()), dwarf_cfi_end) {
  GElf_Ehdr header{};
  gelf_getehdr(file.handle(), &header);
  is_position_independent_ = header.e_type == ET_DYN;
  entry_point_ = file.has_interpreter() ? header.e_entry : 0;
  read_segments(file.handle());
  read_sections(file.handle());
}

void ModuleImage::read_segments(Elf* elf) {
  GElf_Phdr part;
  for (int index = 0; gelf_getphdr(elf, index, &part) != nullptr; ++index) {
    if (part.p_type == PT_GNU_EH_FRAME) unwind_index_ = part.p_vaddr;
    if (part.p_type != PT_LOAD) continue;
    if (segments_.empty()) extent_.begin = part.p_vaddr;
    extent_.end = std::max(extent_.end, part.p_vaddr + part.p_memsz);
    segments_.push_back({{part.p_vaddr, part.p_vaddr + part.p_memsz}, part.p_flags});
  }
}

void ModuleImage::read_sections(Elf* elf) {
  // No displacement could span more, and a damaged header must not make us allocate for it.
  constexpr uint64_t kLargestCode = uint64_t{1} << 30;
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || (header.sh_flags & SHF_ALLOC) == 0) continue;
    if (header.sh_type == SHT_RELA) add_imports(elf, section, header, imports_);
    const Elf_Data* data = elf_rawdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr || !is_mapped(header.sh_addr, data->d_size, 0)) continue;
    const char* name = elf_strptr(elf, names, header.sh_name);
    const std::string_view text = name != nullptr ? name : "";
    sections_.push_back({{header.sh_addr, header.sh_addr + data->d_size},
                         {static_cast<const char*>(data->d_buf), data->d_size},
                         (header.sh_flags & SHF_EXECINSTR) != 0,
                         text.starts_with(".plt") || text == ".iplt"});
  }
  std::ranges::sort(sections_, {}, [](const Section& section) { return section.range.begin; });
  for (Section& section : sections_) {
    if (section.is_code && code_extent_.end == 0) code_extent_.begin = section.range.begin;
    section.is_code &= section.range.end - code_extent_.begin <= kLargestCode;
    if (section.is_code) code_extent_.end = std::max(code_extent_.end, section.range.end);
  }
}

const ModuleImage::Section* ModuleImage::section_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(sections_, address, {},
                                              [](const Section& section) { return section.range.begin; });
  return after != sections_.begin() && after[-1].range.contains(address) ? &after[-1] : nullptr;
}

std::string_view ModuleImage::bytes_at(uint64_t address) const {
  const Section* section = section_at(address);
  return section != nullptr ? section->bytes.substr(address - section->range.begin) : std::string_view();
}

bool ModuleImage::is_mapped(uint64_t address, uint64_t size, uint32_t flags) const {
  return std::ranges::any_of(segments_, [&](const Segment& segment) {
    return segment.range.contains(address) && size <= segment.range.end - address &&
           (flags != 0 ? segment.flags == flags : (segment.flags & PF_R) != 0);
  });
}

std::string_view ModuleImage::import_at(uint64_t slot) const {
  const auto found = imports_.find(slot);
  return found != imports_.end() ? found->second : std::string_view();
}

bool ModuleImage::imports(std::string_view name) const {
  return std::ranges::any_of(imports_, [&](const auto& import) { return import.second == name; });
}

// libdw finds the entry for an address, but cannot list them. Every linker writes the index in this one form.
std::vector<CodeRange> ModuleImage::described_ranges() const {
  constexpr std::string_view kForm = "\x01\x1b\x03\x3b";
  constexpr size_t kHeaderSize = 12;
  constexpr size_t kRowSize = 8;
  const std::string_view index = bytes_at(unwind_index_);
  std::vector<CodeRange> ranges;
  if (!index.starts_with(kForm) || index.size() < kHeaderSize) return ranges;
  const size_t count =
      std::min<size_t>(shm::get<uint32_t>(index.data() + 8), (index.size() - kHeaderSize) / kRowSize);
  for (size_t row = 0; row < count; ++row) {
    const char* words = index.data() + kHeaderSize + row * kRowSize;
    const uint64_t begin = unwind_index_ + shm::get<int32_t>(words);
    const uint64_t entry_address = unwind_index_ + shm::get<int32_t>(words + 4);
    // An entry: its length, its CIE, the code's address and the code's size, in 32 bits each.
    const std::string_view entry = bytes_at(entry_address);
    if (entry.size() < 16 || (!ranges.empty() && begin < ranges.back().end)) continue;
    const auto location = shm::get<int32_t>(entry.data() + 8);
    const auto size = shm::get<int32_t>(entry.data() + 12);
    if (size > 0 && (entry_address + 8 + location == begin || static_cast<uint32_t>(location) == begin))
      ranges.push_back({begin, begin + size});
  }
  return ranges;
}

const ReturnPlace& ModuleImage::return_place(uint64_t address) {
  if (last_place_.code.contains(address)) return last_place_;
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(unwind_tables_.get(), address, &frame) != 0) return last_place_ = {};
  last_place_ = place_in(frame);
  free(frame);
  // After DW_CFA_restore_state, libdw gives too early a start.
  last_place_.code.begin = address;
  return last_place_;
}

}  // namespace shmtrace::collector
