// Takes single units out of a .dwp file, which packs together all the .dwo files of a program.
#pragma once

#include <map>
#include <memory>

#include "trace/symbols/dwarf_image.h"

namespace shmtrace::trace {

class DwarfPackage {
 public:
  /// Reads the whole package. Throws std::runtime_error if it is damaged.
  explicit DwarfPackage(const ElfFile& file);

  /// The sections that the unit's own .dwo file had. Null if the package has no unit with this id.
  std::unique_ptr<DwarfImage> extract(uint64_t unit_id) const;

 private:
  /// By the kind of section, a DW_SECT_ value: the part of it that belongs to one unit.
  using Contributions = std::map<uint64_t, std::string_view>;

  DwarfImage sections_;
  std::map<uint64_t, Contributions> units_;
};

}  // namespace shmtrace::trace
