// Names the addresses of one executable or shared object, from the very build that a process had loaded.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "shm/view/catalogue.h"
#include "trace/ctf/event.h"
#include "trace/symbols/module_files.h"
#include "trace/symbols/source_lines.h"
#include "trace/symbols/symbol_table.h"

namespace shmtrace::trace {

/// All addresses are those in the module's file. Symbols are read at once, and the rest when first needed.
class ModuleSymbols {
 public:
  /// One object for each build, however many processes have it. `pid`, if not 0, is a running process that
  /// has loaded `module`. `neighbours` are all the modules of that process.
  static std::shared_ptr<ModuleSymbols> of(const shm::Module& module, int32_t pid,
                                           std::span<const shm::Module> neighbours = {});
  explicit ModuleSymbols(ModuleFiles files);
  ModuleSymbols(const ModuleSymbols&) = delete;
  ModuleSymbols& operator=(const ModuleSymbols&) = delete;

  const std::string& path() const { return files_.path(); }
  std::span<const Symbol> symbols() const { return functions_.all(); }
  /// True if no more than the exported functions are known.
  bool is_stripped() const { return is_stripped_; }
  bool has_symbol_at(uint64_t address) const { return functions_.find(address) != nullptr; }

  /// Null if there is none.
  const Symbol* symbol_at(uint64_t address) const { return functions_.find(address); }
  /// Whether frames_at() can give lines and inlined calls.
  bool has_lines();

  /// Where a function's code is: in this module, unless the symbol is an import.
  struct Definition {
    ModuleSymbols* module;
    uint64_t address;
  };
  Definition definition_of(const Symbol& symbol);

  /// With no symbol at `address`, the name is like "app+0x1139", and FunctionInfo::build is set.
  FunctionInfo function_at(uint64_t address);
  /// The calls that were inlined at `address`, innermost first, and then the function that holds the code.
  /// FunctionInfo::build is set if a debug file could tell more.
  const std::vector<FunctionInfo>& frames_at(uint64_t address);
  /// The file that declares the function whose code starts at `address`; empty if that is not known.
  const std::string& source_at(uint64_t address);
  /// The variable at `address`, like "cache" or "cache+0x28"; empty if it has no symbol.
  std::string object_at(uint64_t address);

  /// Why names or lines are missing, if that has not been said yet. A module has one warning at most.
  std::string take_warning();
  /// The same, but only about a debug file that cannot be used, or that SHMTRACE_DEBUG_PATH lacks.
  std::string take_debug_file_problem();

 private:
  SymbolTable read_symbols(uint8_t type);
  std::unique_ptr<SourceLines> read_lines();
  void bind_imports();
  FunctionInfo describe(uint64_t address) const;

  ModuleFiles files_;
  bool has_module_file_ = false;
  bool is_stripped_ = true;
  SymbolTable functions_;
  std::optional<SymbolTable> objects_;
  std::optional<std::unique_ptr<SourceLines>> lines_;  // Holds null if there is no debug information.
  std::optional<std::map<uint64_t, std::string>> sources_;
  std::map<uint64_t, std::vector<FunctionInfo>> frames_;

  std::vector<shm::Module> libraries_;  // Those that bind_imports() has yet to search, in the loader's order.
  std::map<std::string, std::pair<std::shared_ptr<ModuleSymbols>, uint64_t>> imports_;

  bool lacks_names_ = false;  // The user should hear that an address had no symbol.
  bool has_warned_ = false;
};

}  // namespace shmtrace::trace
