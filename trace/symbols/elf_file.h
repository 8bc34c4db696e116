// Reads one ELF file: what identifies its build, its symbols, and its sections, decompressed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shm/system.h"

struct Elf;

namespace shmtrace::trace {

/// An entry of a symbol table. `name` lasts only as long as the call that receives it.
struct ElfSymbol {
  std::string_view name;  ///< Mangled, and without a version such as "@GLIBC_2.2.5".
  uint64_t address = 0;
  uint64_t size = 0;
  uint8_t type = 0;  ///< STT_FUNC, STT_OBJECT and so on.
  bool is_local = false;
  bool is_defined = false;
};
using SymbolVisitor = std::function<void(const ElfSymbol&)>;

/// The contents of .gnu_debuglink: the name of the separate debug file, and the CRC-32 of that whole file.
struct DebugLink {
  std::string name;  ///< Empty if there is no link.
  uint32_t checksum = 0;
};

/// Where a section's bytes are in its file.
struct ElfSection {
  uint64_t offset = 0;  ///< After the compression header, if it has one.
  uint64_t stored_size = 0;
  uint64_t size = 0;         ///< Once decompressed.
  uint32_t compression = 0;  ///< An ELFCOMPRESS_ value, or 0.
  uint64_t address = 0;
};

class ElfFile {
 public:
  /// Null unless `path` is a regular file in ELF format.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  ~ElfFile();
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  const std::string& path() const { return path_; }
  /// For those that use elfutils themselves.
  Elf* handle() const { return elf_; }
  uint64_t size() const { return size_; }
  int64_t mtime_ns() const { return mtime_ns_; }
  /// True if the file ends before its section table does, as after an interrupted copy.
  bool is_truncated() const;
  bool is_32_bit() const;
  /// The processor that it is built for, as an EM_ value.
  uint16_t machine() const;
  bool has_interpreter() const;

  /// The raw bytes; empty if the file has no build id.
  std::string build_id() const;
  DebugLink debug_link() const;
  /// The CRC-32 of the whole file, to compare with a DebugLink's.
  uint32_t checksum() const;

  /// Visits the full symbol table, if the file is not stripped, and the dynamic one.
  void for_each_symbol(const SymbolVisitor& visit) const;
  void for_each_dynamic_symbol(const SymbolVisitor& visit) const;
  bool defines(std::string_view function) const;
  bool imports(std::string_view function) const;
  /// Visits each GOT slot that the loader fills by calling an ifunc's resolver.
  void for_each_ifunc_slot(const std::function<void(uint64_t slot, uint64_t resolver)>& visit) const;
  /// The MiniDebugInfo, a compressed ELF file with the symbols that were stripped. Null if there is none.
  /// Only its symbols can be read. Throws std::runtime_error if it is damaged.
  std::unique_ptr<ElfFile> mini_debug_info() const;

  bool has_section(std::string_view name) const;
  /// Usually one or none. The old compressed form ".zdebug_info" is found as ".debug_info". This and the two
  /// below throw std::runtime_error if a section is damaged, or compressed in an unknown way.
  std::vector<ElfSection> sections_named(std::string_view name) const;
  /// Writes `section.size` bytes to `out`.
  void read(const ElfSection& section, char* out) const;
  /// Empty if there is no such section.
  std::string contents_of(std::string_view name) const;

 private:
  ElfFile() = default;

  template <class Visit>
  void for_each_section(Visit visit) const;
  void visit_symbols(uint32_t table_type, const SymbolVisitor& visit) const;
  void read_stored(uint64_t offset, uint64_t size, char* out) const;

  std::string path_;
  shm::Fd file_;
  std::string memory_;  // Holds the bytes of a MiniDebugInfo, which has no `file_`.
  uint64_t size_ = 0;
  int64_t mtime_ns_ = 0;
  Elf* elf_ = nullptr;
};

}  // namespace shmtrace::trace
