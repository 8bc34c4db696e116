// Reads one ELF file: what identifies its build, its symbols, and its sections, decompressed.
#include "trace/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <gelf.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <cstring>
#include <stdexcept>

namespace shmtrace::trace {
namespace {

// ELFCOMPRESS_ZSTD. Debian 12's libelf knows neither the name nor the format, so we decompress sections.
constexpr uint32_t kZstdCompression = 2;
// Real debug information never shrinks this much, so a larger size in a header is damage.
constexpr uint64_t kMaxCompressionRatio = 4096;
constexpr size_t kElfReadBlock = size_t{256} << 10;

// The header of a ".zdebug" section.
struct [[gnu::packed]] GnuCompressionHeader {
  char magic[4];
  uint64_t big_endian_size;
};

bool is_gnu_compressed_form(std::string_view found, std::string_view wanted) {
  return found.starts_with(".zdebug") && found.substr(2) == wanted.substr(1);
}

std::string decompress_xz(std::string_view packed) {
  lzma_stream stream = LZMA_STREAM_INIT;
  lzma_ret status = lzma_stream_decoder(&stream, UINT64_MAX, 0);
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string plain;
  while (status == LZMA_OK) {
    plain.resize(stream.total_out + kElfReadBlock);
    stream.next_out = reinterpret_cast<uint8_t*>(plain.data()) + stream.total_out;
    stream.avail_out = kElfReadBlock;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  plain.resize(stream.total_out);
  lzma_end(&stream);
  if (status != LZMA_STREAM_END) throw std::runtime_error("its section .gnu_debugdata is damaged");
  return plain;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  shm::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || !shm::stat_of(file.get(), status) || !S_ISREG(status.st_mode)) return nullptr;
  std::unique_ptr<ElfFile> result(new ElfFile);
  result->path_ = path;
  result->size_ = status.st_size;
  result->mtime_ns_ = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
  elf_version(EV_CURRENT);
  // Read, not mapped: a linker that truncates the file meanwhile would kill us with SIGBUS.
  result->elf_ = elf_begin(file.get(), ELF_C_READ, nullptr);
  result->file_ = std::move(file);
  return elf_kind(result->elf_) == ELF_K_ELF ? std::move(result) : nullptr;
}

ElfFile::~ElfFile() { elf_end(elf_); }

bool ElfFile::is_truncated() const {
  GElf_Ehdr header;
  return gelf_getehdr(elf_, &header) == nullptr ||
         header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize > size_;
}

bool ElfFile::is_32_bit() const { return gelf_getclass(elf_) == ELFCLASS32; }

uint16_t ElfFile::machine() const {
  GElf_Ehdr header;
  return gelf_getehdr(elf_, &header) != nullptr ? header.e_machine : EM_NONE;
}

bool ElfFile::has_interpreter() const {
  GElf_Phdr part;
  for (int index = 0; gelf_getphdr(elf_, index, &part) != nullptr; ++index) {
    if (part.p_type == PT_INTERP) return true;
  }
  return false;
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  return size > 0 ? std::string(static_cast<const char*>(bytes), size) : "";
}

DebugLink ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_, &checksum);
  return name != nullptr ? DebugLink{name, checksum} : DebugLink{};
}

uint32_t ElfFile::checksum() const {
  std::vector<Bytef> block(kElfReadBlock);
  uLong sum = 0;
  ssize_t size = 0;
  for (off_t at = 0; (size = pread(file_.get(), block.data(), block.size(), at)) > 0; at += size)
    sum = crc32_z(sum, block.data(), size);
  return static_cast<uint32_t>(sum);
}

// Calls `visit(section, header, name)` for each section that has bytes in the file.
template <class Visit>
void ElfFile::for_each_section(Visit visit) const {
  size_t names = 0;
  elf_getshdrstrndx(elf_, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* name = elf_strptr(elf_, names, header.sh_name);
    visit(section, header, std::string_view(name != nullptr ? name : ""));
  }
}

void ElfFile::visit_symbols(uint32_t table_type, const SymbolVisitor& visit) const {
  for_each_section([&](Elf_Scn* section, const GElf_Shdr& header, std::string_view) {
    if (header.sh_type != table_type) return;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name == nullptr || *name == '\0') continue;
      visit({{name, strcspn(name, "@")},
             symbol.st_value,
             symbol.st_size,
             static_cast<uint8_t>(GELF_ST_TYPE(symbol.st_info)),
             GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
             symbol.st_shndx != SHN_UNDEF});
    }
  });
}

void ElfFile::for_each_symbol(const SymbolVisitor& visit) const {
  visit_symbols(SHT_SYMTAB, visit);
  visit_symbols(SHT_DYNSYM, visit);
}

void ElfFile::for_each_dynamic_symbol(const SymbolVisitor& visit) const { visit_symbols(SHT_DYNSYM, visit); }

bool ElfFile::defines(std::string_view function) const {
  bool found = false;
  for_each_symbol([&](const ElfSymbol& symbol) {
    found |= symbol.is_defined && symbol.type == STT_FUNC && symbol.name == function;
  });
  return found;
}

bool ElfFile::imports(std::string_view function) const {
  bool found = false;
  for_each_dynamic_symbol(
      [&](const ElfSymbol& symbol) { found |= !symbol.is_defined && symbol.name == function; });
  return found;
}

void ElfFile::for_each_ifunc_slot(const std::function<void(uint64_t slot, uint64_t resolver)>& visit) const {
  const uint64_t wanted = machine() == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;
  for_each_section([&](Elf_Scn* section, const GElf_Shdr& header, std::string_view) {
    if (header.sh_type != SHT_RELA || (header.sh_flags & SHF_ALLOC) == 0) return;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Rela relocation;
    for (int index = 0; gelf_getrela(data, index, &relocation) != nullptr; ++index) {
      if (GELF_R_TYPE(relocation.r_info) == wanted) visit(relocation.r_offset, relocation.r_addend);
    }
  });
}

std::unique_ptr<ElfFile> ElfFile::mini_debug_info() const {
  const std::string packed = contents_of(".gnu_debugdata");
  if (packed.empty()) return nullptr;
  std::unique_ptr<ElfFile> inner(new ElfFile);
  inner->memory_ = decompress_xz(packed);
  inner->elf_ = elf_memory(inner->memory_.data(), inner->memory_.size());
  if (elf_kind(inner->elf_) != ELF_K_ELF) throw std::runtime_error("its section .gnu_debugdata is not ELF");
  return inner;
}

bool ElfFile::has_section(std::string_view name) const {
  bool found = false;
  for_each_section([&](Elf_Scn*, const GElf_Shdr&, std::string_view each) {
    found |= each == name || is_gnu_compressed_form(each, name);
  });
  return found;
}

std::vector<ElfSection> ElfFile::sections_named(std::string_view name) const {
  std::vector<ElfSection> sections;
  for_each_section([&](Elf_Scn*, const GElf_Shdr& header, std::string_view each) {
    if (each != name && !is_gnu_compressed_form(each, name)) return;
    ElfSection section{header.sh_offset, header.sh_size, header.sh_size, 0, header.sh_addr};
    const auto take_header = [&](auto& into) {
      read_stored(section.offset, sizeof into, reinterpret_cast<char*>(&into));
      section.offset += sizeof into;
      section.stored_size -= sizeof into;
    };
    if (GnuCompressionHeader gnu{}; each != name) {
      take_header(gnu);
      section.size = be64toh(gnu.big_endian_size);
      section.compression = ELFCOMPRESS_ZLIB;
    } else if (Elf64_Chdr standard{}; (header.sh_flags & SHF_COMPRESSED) != 0) {
      take_header(standard);
      section.size = standard.ch_size;
      section.compression = standard.ch_type;
    }
    const std::string subject = "its section " + std::string(each);
    if (section.stored_size > size_ || section.size / kMaxCompressionRatio > section.stored_size)
      throw std::runtime_error(subject + " is damaged");
    if (section.compression > kZstdCompression)
      throw std::runtime_error(subject + " is compressed with neither zlib nor zstd");
    sections.push_back(section);
  });
  return sections;
}

void ElfFile::read_stored(uint64_t offset, uint64_t size, char* out) const {
  for (uint64_t done = 0; done < size;) {
    const ssize_t count = pread(file_.get(), out + done, size - done, static_cast<off_t>(offset + done));
    if (count <= 0) throw std::runtime_error("the file is truncated");
    done += count;
  }
}

void ElfFile::read(const ElfSection& section, char* out) const {
  if (section.compression == 0) return read_stored(section.offset, section.size, out);
  std::string packed(section.stored_size, '\0');
  read_stored(section.offset, packed.size(), packed.data());
  uLongf size = section.size;
  if (section.compression == kZstdCompression) {
    size = ZSTD_decompress(out, size, packed.data(), packed.size());
  } else if (uncompress(reinterpret_cast<Bytef*>(out), &size, reinterpret_cast<const Bytef*>(packed.data()),
                        packed.size()) != Z_OK) {
    size = ~section.size;
  }
  if (size != section.size) throw std::runtime_error("a compressed section is damaged");
}

std::string ElfFile::contents_of(std::string_view name) const {
  const std::vector<ElfSection> sections = sections_named(name);
  if (sections.empty()) return {};
  std::string contents(sections[0].size, '\0');
  read(sections[0], contents.data());
  return contents;
}

}  // namespace shmtrace::trace
