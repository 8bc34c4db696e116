// Takes single units out of a .dwp file, which packs together all the .dwo files of a program.
#include "trace/symbols/dwarf_package.h"

#include <stdexcept>

#include "trace/symbols/dwarf_bytes.h"

namespace shmtrace::trace {
namespace {

// The kinds of section in a package's index (DWARF 5, section 7.3.5.3). Version 2 of the index, for DWARF 4,
// has the same numbers but no range lists.
constexpr uint64_t kInfoColumn = 1;
constexpr uint64_t kAbbrevColumn = 3;
constexpr uint64_t kStringOffsetsColumn = 6;
constexpr uint64_t kRangeListsColumn = 8;

constexpr char kInfoSection[] = ".debug_info.dwo";
constexpr char kAbbrevSection[] = ".debug_abbrev.dwo";
constexpr char kStringOffsetsSection[] = ".debug_str_offsets.dwo";
constexpr char kRangeListsSection[] = ".debug_rnglists.dwo";
constexpr char kStringsSection[] = ".debug_str.dwo";
constexpr char kIndexSection[] = ".debug_cu_index";

}  // namespace

// The index is | header | a hash table of unit ids | the row of each | the kind of each column | a table of
// offsets | a table of sizes |. Both tables have a row for each unit and a column for each kind of section.
DwarfPackage::DwarfPackage(const ElfFile& file)
    : sections_(DwarfImage::parts_of(file, {kInfoSection, kAbbrevSection, kStringOffsetsSection,
                                            kRangeListsSection, kStringsSection, kIndexSection})) {
  DwarfBytes index(sections_.section(kIndexSection));
  const uint64_t version = index.fixed(4);
  const uint64_t columns = index.fixed(4);
  const uint64_t rows = index.fixed(4);
  const uint64_t slots = index.fixed(4);
  if (rows == 0) throw std::runtime_error("it lists no units; for DWARF 5, make it with llvm-dwp");
  DwarfBytes ids(index.take(slots * 8));
  DwarfBytes row_numbers(index.take(slots * 4));
  const std::string_view kinds = index.take(columns * 4);
  const std::string_view offsets = index.take(rows * columns * 4);
  const std::string_view sizes = index.take(rows * columns * 4);
  constexpr uint64_t kMaxColumns = 16;
  if ((version != 2 && version != 5) || columns > kMaxColumns || sizes.size() != rows * columns * 4)
    throw std::runtime_error("its index is damaged, or of an unknown version");

  std::map<uint64_t, std::string_view> whole = {
      {kInfoColumn, sections_.section(kInfoSection)},
      {kAbbrevColumn, sections_.section(kAbbrevSection)},
      {kStringOffsetsColumn, sections_.section(kStringOffsetsSection)},
      {kRangeListsColumn, sections_.section(kRangeListsSection)}};
  while (!ids.at_end()) {
    const uint64_t id = ids.fixed(8);
    const uint64_t row = row_numbers.fixed(4);  // From 1; 0 marks an empty slot.
    for (uint64_t column = 0; row != 0 && column < columns; ++column) {
      const uint64_t kind = DwarfBytes(kinds, column * 4).fixed(4);
      const uint64_t cell = ((row - 1) * columns + column) * 4;
      units_[id][kind] =
          DwarfBytes(whole[kind], DwarfBytes(offsets, cell).fixed(4)).take(DwarfBytes(sizes, cell).fixed(4));
    }
  }
}

std::unique_ptr<DwarfImage> DwarfPackage::extract(uint64_t unit_id) const {
  const auto found = units_.find(unit_id);
  if (found == units_.end()) return nullptr;
  Contributions unit = found->second;

  // All units share one section of strings. Copy only this unit's, and rewrite its table of their offsets.
  DwarfBytes unit_header(unit[kInfoColumn]);
  const size_t offset_size = unit_header.fixed(4) == UINT32_MAX ? 8 : 4;
  unit_header.take(offset_size == 8 ? 8 : 0);
  const size_t table_header_size = unit_header.fixed(2) >= 5 ? 2 * offset_size : 0;
  DwarfBytes old_offsets(unit[kStringOffsetsColumn]);
  std::string offsets(old_offsets.take(table_header_size));
  std::string strings;
  const std::string_view all_strings = sections_.section(kStringsSection);
  while (!old_offsets.at_end()) {
    const uint64_t offset = strings.size();
    offsets.append(reinterpret_cast<const char*>(&offset), offset_size);
    strings.append(DwarfBytes(all_strings, old_offsets.fixed(offset_size)).text()).push_back('\0');
  }

  return std::make_unique<DwarfImage>(std::vector{
      DwarfImage::part_of(kInfoSection, unit[kInfoColumn]),
      DwarfImage::part_of(kAbbrevSection, unit[kAbbrevColumn]),
      DwarfImage::part_of(kRangeListsSection, unit[kRangeListsColumn]),
      DwarfImage::part_of(kStringOffsetsSection, offsets), DwarfImage::part_of(kStringsSection, strings)});
}

}  // namespace shmtrace::trace
