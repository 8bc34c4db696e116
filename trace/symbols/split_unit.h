// Reads the half of a compilation unit that -gsplit-dwarf leaves in a .dwo or .dwp file.
//
// The linked file keeps a "skeleton" of the unit, with its line table and a table of addresses. The split
// unit describes the functions, and gives their addresses as indexes into that table. libdw can join the two
// only for files that it finds and opens by itself, so we open the split unit alone and look up its
// addresses.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "trace/symbols/dwarf_image.h"
#include "trace/symbols/dwarf_package.h"
#include "trace/symbols/module_files.h"

namespace shmtrace::trace {

/// From the first address up to, but not including, the second.
using AddressRange = std::pair<uint64_t, uint64_t>;

class SplitUnit {
 public:
  /// Null unless `image` holds the other half of `skeleton`, which is a unit of `linked`.
  static std::unique_ptr<SplitUnit> join(std::unique_ptr<DwarfImage> image, Dwarf_Die skeleton,
                                         const DwarfImage& linked);

  Dwarf_Die root() const { return root_; }
  /// The code of a function, a block or an inlined call in this unit.
  std::vector<AddressRange> ranges_of(Dwarf_Die& die) const;

 private:
  uint64_t address_at(uint64_t index) const;
  std::optional<uint64_t> address_in(Dwarf_Attribute& attribute) const;
  std::vector<AddressRange> read_dwarf4_ranges(uint64_t offset) const;
  std::vector<AddressRange> read_dwarf5_ranges(uint64_t offset) const;

  std::unique_ptr<DwarfImage> image_;
  Dwarf_Die root_{};
  Dwarf_Half version_ = 0;
  uint8_t offset_size_ = 0;
  Dwarf_Addr base_address_ = 0;   // What the offsets in a range list count from, until the list sets another.
  std::string_view addresses_;    // The unit's part of the linked file's .debug_addr.
  std::string_view range_lists_;  // In the linked file for DWARF 4, and in `image_` for DWARF 5.
};

/// Finds the split units of one module.
class SplitUnitFinder {
 public:
  /// `linked` holds the skeletons, and was read from `linked_path`.
  SplitUnitFinder(const DwarfImage& linked, std::string linked_path, ModuleFiles& files)
      : linked_(linked), linked_path_(std::move(linked_path)), files_(files) {}

  static bool is_skeleton(Dwarf_Die& unit);
  /// Null, with a report to the ModuleFiles, if it is missing or cannot be read.
  std::unique_ptr<SplitUnit> find(Dwarf_Die& skeleton);

 private:
  std::unique_ptr<SplitUnit> find_in_package(Dwarf_Die& skeleton);

  const DwarfImage& linked_;
  std::string linked_path_;
  ModuleFiles& files_;
  bool has_sought_package_ = false;
  std::unique_ptr<DwarfPackage> package_;
  std::string unusable_;  // Why the last file that was found is of no use.
};

/// The value of a string attribute of `die` itself; empty if it has none.
std::string text_attribute(Dwarf_Die& die, unsigned name);

}  // namespace shmtrace::trace
