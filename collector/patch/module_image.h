// What patching needs from a module's file: its code and data, its imports, and its unwind tables.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trace/symbols/elf_file.h"

struct Dwarf_CFI_s;

namespace shmtrace::collector {

struct CodeRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool contains(uint64_t address) const { return address - begin < end - begin; }
};

/// Where a function's return address is, at some of its instructions.
struct ReturnPlace {
  enum class Base : uint8_t { kUnknown, kNoCaller, kStackPointer, kFramePointer };

  CodeRange code;
  Base base = Base::kUnknown;
  int64_t offset = 0;

  /// True if the stack is as a call has just left it.
  bool is_on_top() const { return base == Base::kStackPointer && offset == 0; }
};

/// All addresses are those in the file.
class ModuleImage {
 public:
  struct Section {
    CodeRange range;
    std::string_view bytes;
    bool is_code;
    bool is_plt;
  };

  /// `file` must be for x86-64, and outlive this.
  explicit ModuleImage(const trace::ElfFile& file);

  /// Those that are loaded from the file, in rising order.
  const std::vector<Section>& sections() const { return sections_; }
  const Section* section_at(uint64_t address) const;
  /// From `address` to the end of its section.
  std::string_view bytes_at(uint64_t address) const;

  CodeRange extent() const { return extent_; }
  /// From the first section of code to the last.
  CodeRange code_extent() const { return code_extent_; }
  bool is_position_independent() const { return is_position_independent_; }
  uint64_t entry_point() const { return entry_point_; }
  /// Whether those bytes are mapped with exactly these PF_ flags or, if they are 0, readable.
  bool is_mapped(uint64_t address, uint64_t size, uint32_t flags) const;

  /// The symbol that the loader binds the GOT slot to, or an empty name.
  std::string_view import_at(uint64_t slot) const;
  bool imports(std::string_view name) const;

  /// The code that each entry of .eh_frame describes, in rising order.
  std::vector<CodeRange> described_ranges() const;
  /// It is quickest for rising addresses.
  const ReturnPlace& return_place(uint64_t address);

 private:
  struct Segment {
    CodeRange range;
    uint32_t flags;
  };

  void read_segments(Elf* elf);
  void read_sections(Elf* elf);

  std::vector<Section> sections_;
  std::vector<Segment> segments_;
  std::map<uint64_t, std::string_view> imports_;
  CodeRange extent_;
  CodeRange code_extent_;
  bool is_position_independent_ = false;
  uint64_t entry_point_ = 0;
  uint64_t unwind_index_ = 0;
  std::unique_ptr<Dwarf_CFI_s, int (*)(Dwarf_CFI_s*)> unwind_tables_;
  ReturnPlace last_place_;
};

}  // namespace shmtrace::collector
