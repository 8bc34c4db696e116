// Reaches a module through a running process, after its file has been replaced or deleted.
#include "trace/symbols/loaded_module.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>

#include <fmt/core.h>
#include "shm/text.h"
#include "trace/symbols/module_build.h"

namespace shmtrace::trace {
namespace {

// A module's first page holds its ELF header, its program headers and its build id.
constexpr size_t kModuleHeadBytes = 4096;
constexpr uint64_t kMaxDynamicTableBytes = uint64_t{256} << 20;

struct FileMapping {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool is_deleted = false;
};

// The lowest mapping of a file in the module's range of addresses; all zero if there is none.
FileMapping first_mapping_of(const LoadedModule& module) {
  if (module.pid == 0) return {};
  std::ifstream maps(fmt::format("/proc/{}/maps", module.pid));
  for (std::string line; std::getline(maps, line);) {
    std::string_view rest = line;
    const uint64_t begin = shm::leading_number(shm::take_until(rest, '-'), 16);
    if (begin - module.base < module.file.memory_size && rest.find('/') != std::string_view::npos)
      return {begin, shm::leading_number(rest, 16), rest.ends_with(" (deleted)")};
  }
  return {};
}

// Empty unless all of it can be read.
std::string read_process_memory(const shm::Fd& memory, uint64_t address, uint64_t size) {
  if (size > kMaxDynamicTableBytes) return {};
  std::string bytes(size, '\0');
  const ssize_t count = pread(memory.get(), bytes.data(), size, static_cast<off_t>(address));
  bytes.resize(count == static_cast<ssize_t>(size) ? size : 0);
  return bytes;
}

template <class T>
std::vector<T> records_in(std::string_view bytes) {
  std::vector<T> records(bytes.size() / sizeof(T));
  std::copy_n(bytes.data(), records.size() * sizeof(T), reinterpret_cast<char*>(records.data()));
  return records;
}

// The entries of the dynamic section by tag; none if the memory at `start` holds another module.
std::map<int64_t, uint64_t> read_dynamic_section(const shm::Fd& memory, const LoadedModule& module,
                                                 uint64_t start) {
  const std::string head = read_process_memory(memory, start, kModuleHeadBytes);
  if (!head.starts_with(ELFMAG) || head.find(build_id_of(module.file)) == std::string::npos) return {};
  const Elf64_Ehdr header = records_in<Elf64_Ehdr>(head)[0];
  uint64_t memory_size = 0;
  std::map<int64_t, uint64_t> entries;
  for (const Elf64_Phdr& part : records_in<Elf64_Phdr>(
           read_process_memory(memory, start + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)))) {
    if (part.p_type == PT_LOAD) memory_size = std::max(memory_size, part.p_vaddr + part.p_memsz);
    if (part.p_type != PT_DYNAMIC) continue;
    for (const Elf64_Dyn& entry :
         records_in<Elf64_Dyn>(read_process_memory(memory, module.base + part.p_vaddr, part.p_memsz)))
      entries.emplace(entry.d_tag, entry.d_un.d_val);
  }
  if (memory_size != module.file.memory_size) entries.clear();
  return entries;
}

}  // namespace

std::string LoadedModule::mapped_file() const {
  const FileMapping mapping = first_mapping_of(*this);
  if (mapping.end == 0) return {};
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.begin, mapping.end);
}

void LoadedModule::for_each_dynamic_symbol(const SymbolVisitor& visit) const {
  const FileMapping mapping = first_mapping_of(*this);
  if (!mapping.is_deleted) return;
  const shm::Fd memory = shm::open_at(AT_FDCWD, fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY);
  std::map<int64_t, uint64_t> entries = read_dynamic_section(memory, *this, mapping.begin);
  if (!entries.contains(DT_SYMTAB)) return;
  // The loader adds the base to some of these entries and not to others.
  const auto address_of = [&](int64_t tag) { return entries[tag] + (entries[tag] < base ? base : 0); };

  // No entry gives the size of the symbol table, but every linker puts another of these tables right after
  // it.
  const uint64_t begin = address_of(DT_SYMTAB);
  uint64_t end = UINT64_MAX;
  for (const int64_t tag : {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERNEED, DT_VERDEF, DT_RELA}) {
    if (address_of(tag) > begin) end = std::min(end, address_of(tag));
  }
  const std::string names = read_process_memory(memory, address_of(DT_STRTAB), entries[DT_STRSZ]);
  for (const Elf64_Sym& symbol : records_in<Elf64_Sym>(read_process_memory(memory, begin, end - begin))) {
    if (symbol.st_name == 0 || symbol.st_name >= names.size()) continue;
    visit({names.c_str() + symbol.st_name, symbol.st_value, symbol.st_size,
           static_cast<uint8_t>(ELF64_ST_TYPE(symbol.st_info)), false, symbol.st_shndx != SHN_UNDEF});
  }
}

}  // namespace shmtrace::trace
