// Holds the DWARF sections that we need in memory, as an ELF image that libdw can open.
//
// libdw never sees the real file. So every version of it reads the same compressions and split units, no
// descriptor stays open, and the large sections that describe variables are never loaded.
#pragma once

#include <elfutils/libdw.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "trace/symbols/elf_file.h"

namespace shmtrace::trace {

class DwarfImage {
 public:
  struct Part {
    std::string name;
    uint64_t size;
    std::function<void(char*)> fill;  ///< Writes the `size` bytes.
  };
  /// A part with a copy of `bytes`, which must last until the image is made.
  static Part part_of(std::string name, std::string_view bytes);
  /// Those of the named sections that `file` has. Several with one name are joined.
  static std::vector<Part> parts_of(const ElfFile& file, std::initializer_list<const char*> names);

  /// Throws std::runtime_error if a part cannot be read.
  explicit DwarfImage(const std::vector<Part>& parts);
  ~DwarfImage();
  DwarfImage(const DwarfImage&) = delete;
  DwarfImage& operator=(const DwarfImage&) = delete;

  /// Empty if there is no such section.
  std::string_view section(const std::string& name) const;
  /// Throws std::runtime_error if libdw refuses the sections.
  Dwarf* dwarf();

 private:
  std::string bytes_;
  std::map<std::string, std::string_view> sections_;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace shmtrace::trace
