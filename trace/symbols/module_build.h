// What tells one build of an executable or shared object from all others.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shm/catalogue.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::trace {

struct ModuleBuild {
  std::string id;          ///< The build id in hexadecimal; empty if the linker wrote none.
  uint64_t file_size = 0;  ///< These two stand in for a missing build id.
  int64_t mtime_ns = 0;
  DebugLink link{};  ///< Known once the module's own file has been read.

  static ModuleBuild of(const shm::ModuleFile& file);

  /// The form that a trace holds: "ID:SIZE:MTIME:CHECKSUM:LINK". parse() takes any text.
  std::string text() const;
  static ModuleBuild parse(std::string_view text);

  /// True if `file` is the module itself or, where there is a build id, any file made from it.
  bool matches(const ElfFile& file) const;
  /// True if `file` holds this build's debug information: it has the build id, or the link's checksum.
  bool matches_debug_file(const ElfFile& file) const;
};

/// The raw bytes.
std::string_view build_id_of(const shm::ModuleFile& file);
/// Two digits for each byte.
std::string hex_of(std::string_view bytes);
/// Like "0x1f".
std::string hex_number(uint64_t number);

}  // namespace shmtrace::trace
