#include "trace/symbols/elf_file.h"

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>

namespace shmtrace::trace {
namespace {

int add_source(Dwarf_Die* function, void* sources) {
  const char* file = dwarf_decl_file(function);
  if (file == nullptr) {
    // clang 14 numbers its main file 0, which libdw takes for "none".
    Dwarf_Die unit;
    file = dwarf_diecu(function, &unit, nullptr, nullptr) != nullptr ? dwarf_diename(&unit) : nullptr;
  }
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; file != nullptr && (at = dwarf_ranges(function, at, &base, &begin, &end)) > 0;) {
    static_cast<std::map<uint64_t, std::string>*>(sources)->emplace(begin, file);
  }
  return DWARF_CB_OK;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  shm::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || !shm::stat_of(file.get(), status) || !S_ISREG(status.st_mode)) return nullptr;
  elf_version(EV_CURRENT);
  // Not mapped: a linker may be rewriting the file.
  Elf* elf = elf_begin(file.get(), ELF_C_READ, nullptr);
  auto result = std::make_unique<ElfFile>(std::move(file), elf);
  return elf_kind(elf) == ELF_K_ELF ? std::move(result) : nullptr;
}

ElfFile::~ElfFile() { elf_end(elf_); }

void ElfFile::close() {
  elf_cntl(elf_, ELF_C_FDDONE);
  file_ = shm::Fd();
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  return size > 0 ? std::string(static_cast<const char*>(bytes), size) : "";
}

std::string ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_, &checksum);
  return name != nullptr ? name : "";
}

bool ElfFile::has_interpreter() const {
  GElf_Phdr part;
  for (int index = 0; gelf_getphdr(elf_, index, &part) != nullptr; ++index) {
    if (part.p_type == PT_INTERP) return true;
  }
  return false;
}

template <class Visit>
void ElfFile::for_each_symbol(SymbolKind kind, Visit visit) const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
      continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name != nullptr && *name != '\0' &&
          GELF_ST_TYPE(symbol.st_info) == (kind == SymbolKind::kFunction ? STT_FUNC : STT_OBJECT))
        visit(symbol, std::string_view(name));
    }
  }
}

bool ElfFile::has_function(std::string_view wanted, bool defined) const {
  bool found = false;
  for_each_symbol(SymbolKind::kFunction, [&](const GElf_Sym& symbol, std::string_view name) {
    found |= (symbol.st_shndx != SHN_UNDEF) == defined && name == wanted;
  });
  return found;
}

// A fixed executable gives a library's function an address of its own, in an undefined symbol, and the hooks
// report that.
void ElfFile::add_symbols(SymbolKind kind, std::vector<Symbol>& symbols) const {
  for_each_symbol(kind, [&](const GElf_Sym& symbol, std::string_view name) {
    if (symbol.st_value == 0) return;
    name = name.substr(0, name.find('@'));
    const bool is_alias = name.find('.') != std::string_view::npos;
    const int rank = (is_alias ? 0 : 2) + (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 0 : 1);
    symbols.push_back({symbol.st_value, std::max<uint64_t>(symbol.st_size, 1), std::string(name), rank});
  });
}

void ElfFile::add_sources(std::map<uint64_t, std::string>& sources) const {
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin_elf(elf_, DWARF_C_READ, nullptr),
                                                           dwarf_end);
  Dwarf_Die unit;
  for (Dwarf_CU* at = nullptr;
       dwarf != nullptr && dwarf_get_units(dwarf.get(), at, &at, nullptr, nullptr, &unit, nullptr) == 0;) {
    dwarf_getfuncs(&unit, add_source, &sources, 0);
  }
}

}  // namespace shmtrace::trace
