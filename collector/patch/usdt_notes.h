// Reads the USDT probes that a module describes in its .note.stapsdt section.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shm/field.h"
#include "shm/patch_plan.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::collector {

struct UsdtArgument {
  std::string text;       ///< As the note has it, like "-4@8(%rbp)".
  shm::FieldType type{};  ///< An integer type, kF32 or kF64.
  /// Its place is kNowhere if the text is not understood, or names a symbol that the module lacks.
  shm::Operand operand{};
};

/// One place in the code. A probe may have several. Addresses are those in the module's file.
struct UsdtSite {
  std::string provider;
  std::string name;
  uint64_t address = 0;
  uint64_t semaphore = 0;  ///< 0 if it has none.
  std::vector<UsdtArgument> arguments;
};

/// In the order of the notes; damaged ones are left out. `debug_file` may be null. It serves the arguments
/// that name a symbol.
std::vector<UsdtSite> read_usdt_sites(const trace::ElfFile& module, const trace::ElfFile* debug_file);

}  // namespace shmtrace::collector
