// Reads the half of a compilation unit that -gsplit-dwarf leaves in a .dwo or .dwp file.
#include "trace/symbols/split_unit.h"

#include <dwarf.h>

#include <stdexcept>

#include "trace/symbols/dwarf_bytes.h"
#include "trace/symbols/paths.h"

namespace shmtrace::trace {
namespace {

constexpr size_t kAddressSize = 8;

// The id that both halves of a unit share.
uint64_t unit_id_of(Dwarf_CU* unit) {
  uint64_t id = 0;
  dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return id;
}

std::string dwo_name_of(Dwarf_Die& skeleton) {
  return text_attribute(skeleton, DW_AT_dwo_name) + text_attribute(skeleton, DW_AT_GNU_dwo_name);
}

// An attribute that is an offset into another section, or 0. dwarf_formudata() would insist on seeing that
// section. The read stays within the image, since a section table follows all sections.
uint64_t offset_attribute(Dwarf_Die& die, unsigned name, size_t offset_size) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&die, name, &attribute) == nullptr) return 0;
  return DwarfBytes(std::string_view(reinterpret_cast<const char*>(attribute.valp), offset_size))
      .fixed(offset_size);
}

std::string_view section_from(std::string_view section, uint64_t offset) {
  return section.substr(std::min<uint64_t>(offset, section.size()));
}

}  // namespace

std::string text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr(&die, name, &attribute));
  return text != nullptr ? text : "";
}

std::unique_ptr<SplitUnit> SplitUnit::join(std::unique_ptr<DwarfImage> image, Dwarf_Die skeleton,
                                           const DwarfImage& linked) {
  if (image == nullptr) return nullptr;
  auto unit = std::make_unique<SplitUnit>();
  Dwarf_CU* found = nullptr;
  do {
    if (dwarf_get_units(image->dwarf(), found, &found, &unit->version_, nullptr, &unit->root_, nullptr) != 0)
      return nullptr;
  } while (unit_id_of(found) != unit_id_of(skeleton.cu));

  dwarf_cu_info(found, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &unit->offset_size_);
  dwarf_lowpc(&skeleton, &unit->base_address_);
  const auto in_linked = [&](const char* section, unsigned base) {
    return section_from(linked.section(section), offset_attribute(skeleton, base, unit->offset_size_));
  };
  const bool is_dwarf5 = unit->version_ >= 5;
  unit->addresses_ = in_linked(".debug_addr", is_dwarf5 ? DW_AT_addr_base : DW_AT_GNU_addr_base);
  unit->range_lists_ =
      is_dwarf5 ? image->section(".debug_rnglists.dwo") : in_linked(".debug_ranges", DW_AT_GNU_ranges_base);
  unit->image_ = std::move(image);
  return unit;
}

uint64_t SplitUnit::address_at(uint64_t index) const {
  return DwarfBytes(addresses_, index * kAddressSize).fixed(kAddressSize);
}

// Nothing if the attribute is not an index of an address.
std::optional<uint64_t> SplitUnit::address_in(Dwarf_Attribute& attribute) const {
  const unsigned form = dwarf_whatform(&attribute);
  const bool is_index = form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
                        (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
  Dwarf_Word index = 0;
  if (!is_index || dwarf_formudata(&attribute, &index) != 0) return std::nullopt;
  return address_at(index);
}

std::vector<AddressRange> SplitUnit::ranges_of(Dwarf_Die& die) const {
  Dwarf_Attribute low;
  Dwarf_Attribute high;
  Dwarf_Word number = 0;
  if (dwarf_attr(&die, DW_AT_low_pc, &low) != nullptr && dwarf_attr(&die, DW_AT_high_pc, &high) != nullptr) {
    const uint64_t begin = address_in(low).value_or(0);
    dwarf_formudata(&high, &number);
    return {{begin, address_in(high).value_or(begin + number)}};
  }
  Dwarf_Attribute list;
  if (dwarf_attr(&die, DW_AT_ranges, &list) == nullptr) return {};
  if (dwarf_whatform(&list) != DW_FORM_rnglistx) {
    const uint64_t offset = offset_attribute(die, DW_AT_ranges, offset_size_);
    return version_ >= 5 ? read_dwarf5_ranges(offset) : read_dwarf4_ranges(offset);
  }
  // An index into the table of offsets that follows the section's header. The offsets count from the table.
  const uint64_t table = offset_size_ == 4 ? 12 : 20;
  dwarf_formudata(&list, &number);
  return read_dwarf5_ranges(table +
                            DwarfBytes(range_lists_, table + number * offset_size_).fixed(offset_size_));
}

// DWARF 4, section 2.17.3.
std::vector<AddressRange> SplitUnit::read_dwarf4_ranges(uint64_t offset) const {
  std::vector<AddressRange> ranges;
  DwarfBytes list(range_lists_, offset);
  for (uint64_t base = base_address_;;) {
    const uint64_t begin = list.fixed(kAddressSize);
    const uint64_t end = list.fixed(kAddressSize);
    if (begin == 0 && end == 0) return ranges;
    if (begin == UINT64_MAX) {
      base = end;
    } else {
      ranges.emplace_back(base + begin, base + end);
    }
  }
}

// DWARF 5, section 2.17.3. A split unit has no relocations, so it uses no entry that holds an address.
std::vector<AddressRange> SplitUnit::read_dwarf5_ranges(uint64_t offset) const {
  std::vector<AddressRange> ranges;
  DwarfBytes list(range_lists_, offset);
  for (uint64_t base = base_address_;;) {
    const uint64_t kind = list.fixed(1);
    const uint64_t first = list.leb128();
    if (kind == DW_RLE_base_addressx) {
      base = address_at(first);
    } else if (kind == DW_RLE_startx_endx) {
      ranges.emplace_back(address_at(first), address_at(list.leb128()));
    } else if (kind == DW_RLE_startx_length) {
      ranges.emplace_back(address_at(first), address_at(first) + list.leb128());
    } else if (kind == DW_RLE_offset_pair) {
      ranges.emplace_back(base + first, base + list.leb128());
    } else {
      return ranges;
    }
  }
}

bool SplitUnitFinder::is_skeleton(Dwarf_Die& unit) { return !dwo_name_of(unit).empty(); }

// The first call looks for the package.
std::unique_ptr<SplitUnit> SplitUnitFinder::find_in_package(Dwarf_Die& skeleton) {
  const uint64_t id = unit_id_of(skeleton.cu);
  if (package_ != nullptr) return SplitUnit::join(package_->extract(id), skeleton, linked_);
  if (std::exchange(has_sought_package_, true)) return nullptr;
  for (const std::string& place : files_.places_for_package(linked_path_)) try {
      const auto file = ElfFile::open(place);
      if (file == nullptr) continue;
      // The package stays even if it lacks this unit, which may be from a library that was built elsewhere.
      package_ = std::make_unique<DwarfPackage>(*file);
      if (auto unit = SplitUnit::join(package_->extract(id), skeleton, linked_)) return unit;
      unusable_ = place + " does not have it, and may be from another build";
    } catch (const std::runtime_error& error) {
      unusable_ = "cannot read " + place + ": " + error.what();
    }
  return nullptr;
}

std::unique_ptr<SplitUnit> SplitUnitFinder::find(Dwarf_Die& skeleton) {
  const std::string name = dwo_name_of(skeleton);
  const std::string directory = text_attribute(skeleton, DW_AT_comp_dir);
  try {
    if (auto unit = find_in_package(skeleton)) return unit;
  } catch (const std::runtime_error& error) {
    unusable_ = std::string("its copy in the .dwp file is damaged: ") + error.what();
  }
  for (const std::string& place : files_.places_for(name, directory, linked_path_)) try {
      const auto file = ElfFile::open(place);
      if (file == nullptr) continue;
      auto image = std::make_unique<DwarfImage>(
          DwarfImage::parts_of(*file, {".debug_info.dwo", ".debug_abbrev.dwo", ".debug_str.dwo",
                                       ".debug_str_offsets.dwo", ".debug_rnglists.dwo"}));
      if (auto unit = SplitUnit::join(std::move(image), skeleton, linked_)) return unit;
      unusable_ = normal_path(place) + " is from another build";
    } catch (const std::runtime_error& error) {
      unusable_ = "cannot read " + normal_path(place) + ": " + error.what();
    }
  files_.report(
      "inlined calls in " + files_.path() + " are not shown, for want of " + normal_path(name, directory) +
      "; " +
      (unusable_.empty() ? "SHMTRACE_DEBUG_PATH can name a folder with the .dwo or .dwp files" : unusable_));
  return nullptr;
}

}  // namespace shmtrace::trace
