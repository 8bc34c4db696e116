// Parses /proc/PID/maps, and looks symbols up in the hash tables that the loader itself uses.
#include "ctl/attach/process_image.h"

#include <elf.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "ctl/attach/proc_files.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

// The process may unmap a module while we read it, so every count from there is bounded.
constexpr uint64_t kMostTableEntries = 4096;

template <class Item>
std::vector<Item> read_table(int32_t pid, uint64_t address, uint64_t count) {
  std::vector<Item> items(std::min(count, kMostTableEntries));
  if (!read_memory(pid, address, items.data(), items.size() * sizeof(Item))) items.clear();
  return items;
}

class DynamicSymbols {
 public:
  DynamicSymbols(int32_t pid, const ImageModule& module) : pid_(pid), range_(module.range) {
    const auto header = read_value<Elf64_Ehdr>(pid, range_.begin);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64)
      return;
    for (const Elf64_Phdr& part :
         read_table<Elf64_Phdr>(pid, range_.begin + header->e_phoff, header->e_phnum)) {
      if (part.p_type == PT_LOAD && part.p_offset == 0) base_ = range_.begin - part.p_vaddr;
      if (part.p_type != PT_DYNAMIC) continue;
      for (const auto& entry :
           read_table<Elf64_Dyn>(pid, base_ + part.p_vaddr, part.p_memsz / sizeof(Elf64_Dyn)))
        tags_.emplace(entry.d_tag, entry.d_un.d_val);
    }
  }

  std::optional<AddressRange> find(std::string_view name) const {
    for (const uint32_t index : tags_.contains(DT_GNU_HASH) ? gnu_chain(name) : sysv_chain(name)) {
      const auto symbol = read_value<Elf64_Sym>(pid_, table(DT_SYMTAB) + uint64_t{index} * sizeof(Elf64_Sym));
      if (!symbol || symbol->st_shndx == SHN_UNDEF || is_old_version(index)) continue;
      std::string text(name.size() + 1, ' ');
      if (read_memory(pid_, table(DT_STRTAB) + symbol->st_name, text.data(), text.size()) &&
          text.starts_with(name) && text.back() == '\0')
        return AddressRange{base_ + symbol->st_value, base_ + symbol->st_value + symbol->st_size};
    }
    return std::nullopt;
  }

 private:
  // The loader relocates only some of these addresses, and only if the dynamic section is writable.
  uint64_t table(int64_t tag) const {
    const auto found = tags_.find(tag);
    return found == tags_.end() ? 0 : range_.holds(found->second) ? found->second : base_ + found->second;
  }
  uint32_t word(uint64_t address, uint64_t index) const {
    return address != 0 ? read_value<uint32_t>(pid_, address + 4 * index).value_or(0) : 0;
  }
  bool is_old_version(uint64_t index) const {
    constexpr uint16_t kHidden = 0x8000;
    return table(DT_VERSYM) != 0 &&
           (read_value<uint16_t>(pid_, table(DT_VERSYM) + 2 * index).value_or(0) & kHidden) != 0;
  }

  // These two return the indices of the symbols that may have the name.

  std::vector<uint32_t> gnu_chain(std::string_view name) const {
    uint32_t hash = 5381;
    for (const char c : name) hash = hash * 33 + static_cast<uint8_t>(c);
    const uint64_t header = table(DT_GNU_HASH);
    const uint32_t bucket_count = word(header, 0);
    const uint32_t first_symbol = word(header, 1);
    const uint64_t buckets = header + 16 + uint64_t{8} * word(header, 2);
    std::vector<uint32_t> indices;
    const uint32_t start = bucket_count != 0 ? word(buckets, hash % bucket_count) : 0;
    for (uint32_t index = start; start != 0 && index - start < kMostTableEntries; ++index) {
      const uint32_t entry = word(buckets, uint64_t{bucket_count} + index - first_symbol);
      if ((entry | 1) == (hash | 1)) indices.push_back(index);
      if ((entry & 1) != 0) break;
    }
    return indices;
  }

  std::vector<uint32_t> sysv_chain(std::string_view name) const {
    uint32_t hash = 0;
    for (const char c : name) {
      hash = (hash << 4) + static_cast<uint8_t>(c);
      hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fff'ffff;
    }
    const uint64_t header = table(DT_HASH);
    const uint64_t bucket_count = word(header, 0);
    std::vector<uint32_t> indices;
    for (uint32_t index = bucket_count != 0 ? word(header, 2 + hash % bucket_count) : 0;
         index != 0 && indices.size() < kMostTableEntries; index = word(header, 2 + bucket_count + index))
      indices.push_back(index);
    return indices;
  }

  int32_t pid_;
  AddressRange range_;
  uint64_t base_ = 0;
  std::map<int64_t, uint64_t> tags_;
};

uint64_t entry_point_of(int32_t pid) {
  const std::string vector = proc_text(pid, "auxv");
  Elf64_auxv_t entry{};
  for (size_t at = 0; at + sizeof entry <= vector.size(); at += sizeof entry) {
    memcpy(&entry, &vector[at], sizeof entry);
    if (entry.a_type == AT_ENTRY) return entry.a_un.a_val;
  }
  return 0;
}

}  // namespace

bool read_memory(int32_t pid, uint64_t address, void* out, size_t size) {
  const iovec ours{out, size};
  const iovec theirs{reinterpret_cast<void*>(address), size};
  return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == static_cast<ssize_t>(size);
}

ProcessImage::ProcessImage(int32_t pid) : pid_(pid), entry_point_(entry_point_of(pid)) {
  const std::string maps = proc_text(pid, "maps");
  for (std::string_view rest = maps; !rest.empty();) {
    std::string_view line = shm::take_until(rest, '\n');
    AddressRange range;
    range.begin = shm::leading_number(shm::take_until(line, '-'), 16);
    range.end = shm::leading_number(shm::take_until(line, ' '), 16);
    const bool is_code = shm::take_until(line, ' ').find('x') != std::string_view::npos;
    const bool starts_file = shm::leading_number(shm::take_until(line, ' '), 16) == 0;
    std::string_view path = line.substr(std::min(line.find_first_of("/["), line.size()));
    constexpr std::string_view kDeleted = " (deleted)";
    if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
    if (path == "[stack]") main_stack_ = range;
    if (!path.starts_with('/') && path != "[vdso]") continue;
    // lld maps a small module's first page once for each segment.
    const bool continues = !modules_.empty() && modules_.back().path == path &&
                           (!starts_file || modules_.back().range.end == range.begin);
    if (!continues && !starts_file) continue;
    if (!continues) modules_.push_back({std::string(path), range, {}});
    ImageModule& module = modules_.back();
    module.range.end = range.end;
    if (is_code && module.code.size() == 0) module.code = range;
    // Pages that were made writable for a patch stay a mapping of their own.
    if (is_code && module.code.end == range.begin) module.code.end = range.end;
  }
  std::erase_if(modules_, [](const ImageModule& module) { return module.code.size() == 0; });
}

const ImageModule* ProcessImage::module_named(std::string_view start) const {
  const auto found = std::ranges::find_if(
      modules_, [&](const ImageModule& module) { return module.name().starts_with(start); });
  return found != modules_.end() ? &*found : nullptr;
}

const ImageModule* ProcessImage::module_at(uint64_t address) const {
  const auto found =
      std::ranges::find_if(modules_, [&](const ImageModule& module) { return module.range.holds(address); });
  return found != modules_.end() ? &*found : nullptr;
}

std::optional<AddressRange> ProcessImage::find(const ImageModule& module, std::string_view symbol) const {
  return DynamicSymbols(pid_, module).find(symbol);
}

}  // namespace shmtrace::ctl
