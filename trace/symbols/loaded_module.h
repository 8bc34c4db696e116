// Reaches a module through a running process, after its file has been replaced or deleted.
#pragma once

#include <cstdint>
#include <string>

#include "shm/catalogue.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::trace {

struct LoadedModule {
  int32_t pid = 0;  ///< As /proc numbers it; 0 if no process is known to have the module.
  uint64_t base = 0;
  shm::ModuleFile file{};

  /// A path under /proc/PID/map_files that opens the mapped file, for root only. Empty if nothing is mapped.
  std::string mapped_file() const;

  /// Reads a deleted module's dynamic symbols from the process's memory, which needs only the right to
  /// debug the process. Static functions are not among them. Visits nothing if another module is there now.
  void for_each_dynamic_symbol(const SymbolVisitor& visit) const;
};

}  // namespace shmtrace::trace
