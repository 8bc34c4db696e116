// The functions of one executable or shared object, from the very build that a process had loaded.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "shm/view/catalogue.h"
#include "trace/ctf/event.h"
#include "trace/symbols/elf_file.h"
#include "trace/symbols/source_lines.h"

namespace shmtrace::trace {

class ModuleSymbols {
 public:
  /// Reads the module's file and its separate debug file, once however many processes have it. A file that is
  /// not that build is never used. `pid`, if not 0, is a running process through which a deleted file or a
  /// container's may be reached.
  static std::shared_ptr<ModuleSymbols> of(const shm::Module& module, int32_t pid);
  ModuleSymbols(const shm::Module& module, int32_t pid);

  const std::string& path() const { return path_; }
  /// By address, one for each.
  std::span<const Symbol> symbols() const { return symbols_; }
  /// Demangled. With no symbol there, like "app+0x1139".
  std::string name_at(uint64_t address) const;
  /// Empty if there is no debug information. The first call reads all of it.
  const std::string& source_at(uint64_t address);

  /// With files and lines if there is debug information. The first call reads all of it.
  const std::vector<FunctionInfo>& frames_at(uint64_t address);
  /// The variable there, like "cache" or "cache+0x28"; empty if it has no symbol.
  std::string object_at(uint64_t address);

  /// Why names are missing, if they are. It is said once.
  std::string take_problem() { return std::exchange(problem_, {}); }

 private:
  std::unique_ptr<ElfFile> open_if_same(const std::string& path) const;
  std::string name_or_address(uint64_t address) const;

  std::string path_;
  shm::ModuleFile file_;
  std::vector<std::string> found_;  // Paths, so that no descriptor is held.
  std::vector<Symbol> symbols_;
  std::optional<std::map<uint64_t, std::string>> sources_;
  std::optional<std::vector<Symbol>> objects_;
  std::optional<std::unique_ptr<SourceLines>> lines_;
  std::map<uint64_t, std::vector<FunctionInfo>> frames_;
  mutable std::string problem_;
  mutable bool has_complained_ = false;
};

std::string demangle(const std::string& name);
std::string_view build_id_of(const shm::ModuleFile& file);
/// Like "0x1f".
std::string hex_number(uint64_t number);
std::string hex_of(std::string_view bytes);

}  // namespace shmtrace::trace
