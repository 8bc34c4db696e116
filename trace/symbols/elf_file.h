// Reads function symbols and source files from one ELF file, through elfutils.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "shm/system.h"

struct Elf;

namespace shmtrace::trace {

struct Symbol {
  uint64_t address = 0;  ///< In the file.
  uint64_t size = 0;
  std::string name;  ///< Mangled.
  int rank = 0;      ///< Of the names for one address, the highest is shown.
};

enum class SymbolKind : uint8_t { kFunction, kObject };

class ElfFile {
 public:
  /// Null unless it is a regular file in ELF format.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  ElfFile(shm::Fd file, Elf* elf) : file_(std::move(file)), elf_(elf) {}
  ~ElfFile();
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  int fd() const { return file_.get(); }
  Elf* elf() const { return elf_; }
  /// Gives up the descriptor. What has been read stays readable.
  void close();
  /// The raw bytes; empty if it has none.
  std::string build_id() const;
  /// The name of its separate debug file; empty if it gives none.
  std::string debug_link() const;
  bool has_interpreter() const;
  bool defines(std::string_view symbol) const { return has_function(symbol, true); }
  bool imports(std::string_view symbol) const { return has_function(symbol, false); }

  void add_symbols(SymbolKind kind, std::vector<Symbol>& symbols) const;
  /// By a function's address, the file that it is declared in.
  void add_sources(std::map<uint64_t, std::string>& sources) const;

 private:
  bool has_function(std::string_view wanted, bool defined) const;
  template <class Visit>
  void for_each_symbol(SymbolKind kind, Visit visit) const;

  shm::Fd file_;
  Elf* elf_;
};

}  // namespace shmtrace::trace
