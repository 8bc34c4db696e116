// The functions or the variables of one module, by address.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/symbols/elf_file.h"

namespace shmtrace::trace {

/// All addresses are those in the module's file.
struct Symbol {
  uint64_t address = 0;
  uint64_t size = 0;
  std::string name;  ///< As the file has it: mangled, and with any suffix.
  /// Where its code is. This differs from `address` only for the stub that jumps to an ifunc's chosen
  /// version.
  uint64_t code_address = 0;
  uint8_t rank = 0;  ///< Of several names for one address, the one with the highest rank is kept.
  /// A library's function. An executable that is not position-independent gives it an address of its own,
  /// that of a stub, and the compiler's hooks report this address.
  bool is_import = false;
  /// One of the versions that `target_clones` makes for different processors, such as "dot.avx2".
  bool is_version = false;

  /// See trace::source_name().
  std::string source_name() const;
};

class SymbolTable {
 public:
  /// `type` is STT_FUNC or STT_OBJECT.
  explicit SymbolTable(uint8_t type) : type_(type) {}

  /// Ignores a symbol of another type.
  void add(const ElfSymbol& symbol);
  /// Call this after the last add(). `code` is the module's own file, or null if it was not found.
  void finish(const ElfFile* code);

  /// In order of address, with one for each address.
  std::span<const Symbol> all() const { return symbols_; }
  /// The symbol that covers `address`, or null.
  const Symbol* find(uint64_t address) const;

 private:
  void mark_versions();
  void add_ifunc_stubs(const ElfFile& code);

  /// A function whose code is chosen at load time by calling its resolver.
  struct Ifunc {
    std::string name;
    uint64_t resolver;
    uint64_t code_address;  ///< Of one of its versions, or else of the resolver.
  };

  uint8_t type_;
  std::vector<Symbol> symbols_;
  std::vector<Ifunc> ifuncs_;
};

}  // namespace shmtrace::trace
