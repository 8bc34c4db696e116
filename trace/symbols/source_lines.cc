// Finds the source line of an address, and the calls that were inlined there, in a file's debug information.
#include "trace/symbols/source_lines.h"

#include <dwarf.h>

#include <algorithm>
#include <deque>
#include <map>
#include <stdexcept>

#include "trace/symbols/dwarf_bytes.h"
#include "trace/symbols/dwarf_image.h"
#include "trace/symbols/dwarf_names.h"
#include "trace/symbols/paths.h"
#include "trace/symbols/split_unit.h"

namespace shmtrace::trace {
namespace {

// libdw's own lookups need .debug_aranges, which clang leaves out, and walk a whole unit for each address.
template <class Value>
class ByAddress {
 public:
  void add(const std::vector<AddressRange>& ranges, const Value& value) {
    for (const auto& [begin, end] : ranges) {
      // The linker moves the code that it discards to address 0.
      if (begin != 0 && begin < end) ranges_.try_emplace(begin, end, value);
    }
  }

  Value* find(uint64_t address) {
    auto after = ranges_.upper_bound(address);
    return after != ranges_.begin() && address < (--after)->second.first ? &after->second.second : nullptr;
  }

 private:
  std::map<uint64_t, std::pair<uint64_t, Value>> ranges_;
};

struct CompilationUnit {
  Dwarf_Die
      linked{};  ///< In the module's debug information. It has the line table, even if the unit is split.
  bool is_indexed = false;  ///< The members below are set when the unit is first needed.
  bool lacks_split_unit = false;
  std::unique_ptr<SplitUnit> split{};
  ByAddress<Dwarf_Die> functions{};

  std::vector<AddressRange> ranges_of(Dwarf_Die& die) const {
    if (split != nullptr) return split->ranges_of(die);
    std::vector<AddressRange> ranges;
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;)
      ranges.emplace_back(begin, end);
    return ranges;
  }

  /// The calls that were inlined at `address`, outermost first.
  std::vector<Dwarf_Die> inlined_calls(uint64_t address) {
    const Dwarf_Die* function = functions.find(address);
    if (function == nullptr) return {};
    const auto covers = [&](const AddressRange& range) {
      return range.first <= address && address < range.second;
    };
    std::vector<Dwarf_Die> calls;
    Dwarf_Die scope = *function;
    for (int status = dwarf_child(&scope, &scope); status == 0;) {
      const int tag = dwarf_tag(&scope);
      const bool is_inside = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
                             std::ranges::any_of(ranges_of(scope), covers);
      if (is_inside && tag == DW_TAG_inlined_subroutine) calls.push_back(scope);
      status = is_inside ? dwarf_child(&scope, &scope) : dwarf_siblingof(&scope, &scope);
    }
    return calls;
  }
};

int index_function(Dwarf_Die* function, void* context) {
  auto& unit = *static_cast<CompilationUnit*>(context);
  unit.functions.add(unit.ranges_of(*function), *function);
  return DWARF_CB_OK;
}

std::vector<DwarfImage::Part> needed_sections(const ElfFile& file) {
  return DwarfImage::parts_of(file,
                              {".debug_info", ".debug_abbrev", ".debug_line", ".debug_line_str", ".debug_str",
                               ".debug_str_offsets", ".debug_addr", ".debug_ranges", ".debug_rnglists"});
}

// How a file names the supplementary file, in which dwz puts what several files have in common.
struct SupplementLink {
  std::string name;
  std::string id;  ///< Raw bytes.
};

// A supplementary file gives only its own id.
SupplementLink supplement_link_of(const ElfFile& file) {
  // GNU's form is | name | NUL | build id |.
  const std::string gnu = file.contents_of(".gnu_debugaltlink");
  if (DwarfBytes link(gnu); !gnu.empty())
    return {std::string(link.text()), std::string(link.take(gnu.size()))};
  // DWARF 5's is | version: 2 | is the supplement: 1 | name | NUL | the id's length | id |.
  const std::string standard = file.contents_of(".debug_sup");
  DwarfBytes link(standard, 3);
  if (!standard.empty()) return {std::string(link.text()), std::string(link.take(link.leb128()))};
  return {"", file.build_id()};
}

// Null if the file needs none, or it is missing.
std::unique_ptr<DwarfImage> read_supplement(const ElfFile& file, ModuleFiles& files) {
  const SupplementLink link = supplement_link_of(file);
  if (link.name.empty()) return nullptr;
  const std::string directory = directory_part(resolved_path(file.path()));
  for (const std::string& place : files.places_for(link.name, directory, file.path(), hex_of(link.id))) {
    const auto found = ElfFile::open(place);
    if (found == nullptr || supplement_link_of(*found).id != link.id) continue;
    std::vector<DwarfImage::Part> parts = needed_sections(*found);
    // A supplement may hold nothing but strings, and libdw refuses a file with no other section.
    parts.push_back(DwarfImage::part_of(".debug_frame", "unused"));
    return std::make_unique<DwarfImage>(parts);
  }
  files.report("inlined calls in " + files.path() + " have no names, for want of " +
               normal_path(link.name, directory) + "; SHMTRACE_DEBUG_PATH can name a folder with that file");
  return nullptr;
}

}  // namespace

struct SourceLines::Index {
  Index(const ElfFile& file, ModuleFiles& files)
      : supplement(read_supplement(file, files)),
        image(needed_sections(file)),
        split_units(image, file.path(), files),
        module_files(files) {}

  /// The name of the function that `call` inlined.
  std::string name_of(Dwarf_Die& call) {
    if (std::string name = names.of_function(call); !name.empty()) return name;
    module_files.report("inlined calls in " + module_files.path() +
                        " have no names in its debug information, as when gcc is given both -flto and "
                        "-gsplit-dwarf");
    return "(inlined)";
  }

  /// The unit whose code is at `address`, with its functions indexed; or null.
  CompilationUnit* unit_at(uint64_t address) {
    CompilationUnit** found = units_by_address.find(address);
    if (found == nullptr) return nullptr;
    CompilationUnit& unit = **found;
    if (std::exchange(unit.is_indexed, true)) return &unit;
    if (SplitUnitFinder::is_skeleton(unit.linked)) {
      unit.split = split_units.find(unit.linked);
      unit.lacks_split_unit = unit.split == nullptr;
    }
    Dwarf_Die root = unit.split != nullptr ? unit.split->root() : unit.linked;
    dwarf_getfuncs(&root, index_function, &unit, 0);
    return &unit;
  }

  /// For a name from the line table of `unit`, which may be null.
  const std::string& path_of(const char* name, Dwarf_Die& unit) {
    const auto [entry, is_new] = paths.try_emplace(name);
    if (is_new && name != nullptr) entry->second = normal_path(name, text_attribute(unit, DW_AT_comp_dir));
    return entry->second;
  }

  /// The file that an attribute such as DW_AT_call_file gives by number; empty if `attribute` is null.
  std::string file_in(Dwarf_Attribute* attribute, const CompilationUnit& unit) {
    Dwarf_Word number = 0;
    if (dwarf_formudata(attribute, &number) != 0) return {};
    // After LTO or dwz, the attribute may be in another unit than the code, with a line table of its own.
    Dwarf_Die owner = unit.linked;
    if (unit.split == nullptr)
      dwarf_cu_die(attribute->cu, &owner, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    Dwarf_Files* files = nullptr;
    if (dwarf_getsrcfiles(&owner, &files, nullptr) != 0) return {};
    return path_of(dwarf_filesrc(files, number, nullptr, nullptr), owner);
  }

  /// The line table's row for `address`; it has no file if there is none.
  SourceFrame line_at(uint64_t address, CompilationUnit& unit) {
    Dwarf_Line* row = dwarf_getsrc_die(&unit.linked, address);
    int line = 0;
    if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
    return {"", path_of(dwarf_linesrc(row, nullptr, nullptr), unit.linked), static_cast<uint32_t>(line)};
  }

  std::unique_ptr<DwarfImage> supplement;
  DwarfImage image;
  SplitUnitFinder split_units;
  ModuleFiles& module_files;
  DwarfNames names;
  std::deque<CompilationUnit> units;
  ByAddress<CompilationUnit*> units_by_address;
  std::map<const char*, std::string> paths;  ///< By libdw's own copy of the name.
};

SourceLines::SourceLines(const ElfFile& file, ModuleFiles& files)
    : index_(std::make_unique<Index>(file, files)) {
  Dwarf* dwarf = index_->image.dwarf();
  if (index_->supplement != nullptr) dwarf_setalt(dwarf, index_->supplement->dwarf());
  Dwarf_Die root;
  int status = 0;
  for (Dwarf_CU* at = nullptr;
       (status = dwarf_get_units(dwarf, at, &at, nullptr, nullptr, &root, nullptr)) == 0;) {
    CompilationUnit& unit = index_->units.emplace_back();
    unit.linked = root;
    index_->units_by_address.add(unit.ranges_of(root), &unit);
  }
  if (status < 0) files.report_unreadable(file.path(), dwarf_errmsg(-1));
}

SourceLines::~SourceLines() = default;

SourceLines::Frames SourceLines::frames_at(uint64_t address) {
  CompilationUnit* unit = index_->unit_at(address);
  if (unit == nullptr) return {};
  std::vector<SourceFrame> frames{index_->line_at(address, *unit)};
  if (frames[0].file.empty()) return {};
  std::vector<Dwarf_Die> calls = unit->inlined_calls(address);
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    frames.back().name = index_->name_of(*call);
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr(&*call, DW_AT_call_line, &attribute), &line);
    frames.push_back({"", index_->file_in(dwarf_attr(&*call, DW_AT_call_file, &attribute), *unit),
                      static_cast<uint32_t>(line)});
  }
  return {frames, unit->lacks_split_unit && calls.empty()};
}

std::string SourceLines::source_of(uint64_t address) {
  CompilationUnit* unit = index_->unit_at(address);
  if (unit == nullptr) return {};
  Dwarf_Attribute attribute;
  if (const Dwarf_Die* function = unit->functions.find(address)) {
    std::string declared = index_->file_in(inherited_attribute(*function, DW_AT_decl_file, attribute), *unit);
    if (!declared.empty()) return declared;
  }
  // Assembly, -gline-tables-only and a missing split unit leave only the line of the first instruction.
  const std::vector<SourceFrame> frames = frames_at(address).frames;
  return frames.empty() ? "" : frames.back().file;
}

}  // namespace shmtrace::trace
