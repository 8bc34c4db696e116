// Holds the DWARF sections that we need in memory, as an ELF image that libdw can open.
#include "trace/symbols/dwarf_image.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace shmtrace::trace {

DwarfImage::Part DwarfImage::part_of(std::string name, std::string_view bytes) {
  return {std::move(name), bytes.size(), [bytes](char* out) { std::ranges::copy(bytes, out); }};
}

std::vector<DwarfImage::Part> DwarfImage::parts_of(const ElfFile& file,
                                                   std::initializer_list<const char*> names) {
  std::vector<Part> parts;
  for (const char* name : names) {
    const std::vector<ElfSection> sections = file.sections_named(name);
    uint64_t size = 0;
    for (const ElfSection& section : sections) size += section.size;
    const auto fill = [&file, sections](char* out) {
      for (const ElfSection& section : sections) file.read(section, std::exchange(out, out + section.size));
    };
    if (size != 0) parts.push_back({name, size, fill});
  }
  return parts;
}

// The image is | ELF header | each part | the sections' names | the section table |.
DwarfImage::DwarfImage(const std::vector<Part>& parts) {
  std::vector<Elf64_Shdr> table(1);
  std::string names(1, '\0');
  uint64_t end = sizeof(Elf64_Ehdr);
  const auto add_section = [&](uint32_t type, uint32_t name, uint64_t size) {
    Elf64_Shdr& section = table.emplace_back();
    section.sh_type = type;
    section.sh_name = name;
    section.sh_offset = end;
    section.sh_size = size;
    end = shm::round_up(end + size, alignof(Elf64_Shdr));
  };
  for (const Part& part : parts) {
    add_section(SHT_PROGBITS, static_cast<uint32_t>(names.size()), part.size);
    names.append(part.name).push_back('\0');
  }
  add_section(SHT_STRTAB, 0, names.size());

  Elf64_Ehdr header{};
  memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_VERSION] = header.e_version = EV_CURRENT;
  header.e_ehsize = sizeof header;
  header.e_shoff = end;
  header.e_shentsize = sizeof table[0];
  header.e_shnum = static_cast<uint16_t>(table.size());
  header.e_shstrndx = header.e_shnum - 1;

  bytes_.resize(end + table.size() * sizeof table[0]);
  memcpy(bytes_.data(), &header, sizeof header);
  for (size_t index = 0; index < parts.size(); ++index) {
    char* start = &bytes_[table[index + 1].sh_offset];
    parts[index].fill(start);
    sections_[parts[index].name] = {start, parts[index].size};
  }
  names.copy(&bytes_[table.back().sh_offset], names.size());
  memcpy(&bytes_[end], table.data(), table.size() * sizeof table[0]);
}

DwarfImage::~DwarfImage() {
  dwarf_end(dwarf_);
  elf_end(elf_);
}

std::string_view DwarfImage::section(const std::string& name) const {
  const auto found = sections_.find(name);
  return found != sections_.end() ? found->second : std::string_view();
}

Dwarf* DwarfImage::dwarf() {
  if (elf_ == nullptr) {
    elf_ = elf_memory(bytes_.data(), bytes_.size());
    dwarf_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
  }
  if (dwarf_ == nullptr) throw std::runtime_error(dwarf_errmsg(-1));
  return dwarf_;
}

}  // namespace shmtrace::trace
