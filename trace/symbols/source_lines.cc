#include "trace/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <map>
#include <set>

namespace shmtrace::trace {
namespace {

// libdw's own lookups need .debug_aranges, which clang leaves out, and walk a whole unit for each address.
class Ranges {
 public:
  void add(Dwarf_Die& die) {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;) {
      // The linker moves what it discards to 0.
      if (begin != 0 && begin < end) ranges_.try_emplace(begin, end, die);
    }
  }

  Dwarf_Die* find(uint64_t address) {
    auto after = ranges_.upper_bound(address);
    return after != ranges_.begin() && address < (--after)->second.first ? &after->second.second : nullptr;
  }

 private:
  std::map<uint64_t, std::pair<uint64_t, Dwarf_Die>> ranges_;
};

int add_function(Dwarf_Die* function, void* ranges) {
  static_cast<Ranges*>(ranges)->add(*function);
  return DWARF_CB_OK;
}

Dwarf_Word number_in(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &number);
  return number;
}

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  if (name == nullptr) name = dwarf_diename(&function);
  return name != nullptr ? name : "(inlined)";
}

// Outermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die scope, uint64_t address) {
  std::vector<Dwarf_Die> calls;
  for (int more = dwarf_child(&scope, &scope); more == 0;) {
    const int tag = dwarf_tag(&scope);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        dwarf_haspc(&scope, address) > 0) {
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(scope);
      more = dwarf_child(&scope, &scope);
    } else {
      more = dwarf_siblingof(&scope, &scope);
    }
  }
  return calls;
}

}  // namespace

struct SourceLines::Index {
  std::unique_ptr<ElfFile> file;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf{nullptr, dwarf_end};
  Ranges units;
  Ranges functions;
  std::set<Dwarf_Off> units_indexed;
};

std::unique_ptr<SourceLines> SourceLines::read(std::unique_ptr<ElfFile> file) {
  auto index = std::make_unique<Index>();
  index->dwarf.reset(dwarf_begin_elf(file->elf(), DWARF_C_READ, nullptr));
  if (index->dwarf == nullptr) return nullptr;
  Dwarf_Die unit;
  for (Dwarf_CU* at = nullptr;
       dwarf_get_units(index->dwarf.get(), at, &at, nullptr, nullptr, &unit, nullptr) == 0;)
    index->units.add(unit);
  file->close();
  index->file = std::move(file);
  return std::make_unique<SourceLines>(std::move(index));
}

SourceLines::SourceLines(std::unique_ptr<Index> index) : index_(std::move(index)) {}
SourceLines::~SourceLines() = default;

std::vector<SourceFrame> SourceLines::frames_at(uint64_t address) {
  Dwarf_Die* unit = index_->units.find(address);
  Dwarf_Line* row = unit != nullptr ? dwarf_getsrc_die(unit, address) : nullptr;
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
  std::vector<SourceFrame> frames{
      {"", text_or_empty(dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line)}};

  if (index_->units_indexed.insert(dwarf_dieoffset(unit)).second)
    dwarf_getfuncs(unit, add_function, &index_->functions, 0);
  const Dwarf_Die* function = index_->functions.find(address);
  Dwarf_Files* files = nullptr;
  if (function == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0) return frames;
  std::vector<Dwarf_Die> calls = inlined_calls(*function, address);
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    frames.back().name = name_of(*call);
    const Dwarf_Word file = number_in(*call, DW_AT_call_file);
    frames.push_back({"", text_or_empty(dwarf_filesrc(files, file, nullptr, nullptr)),
                      static_cast<uint32_t>(number_in(*call, DW_AT_call_line))});
  }
  return frames;
}

}  // namespace shmtrace::trace
