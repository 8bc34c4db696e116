// Finds the source line of an address, and the calls that were inlined there, in a file's debug information.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trace/symbols/elf_file.h"
#include "trace/symbols/module_files.h"

namespace shmtrace::trace {

struct SourceFrame {
  std::string name;  ///< Of an inlined function, perhaps mangled. Empty for the function that holds the code.
  std::string file;  ///< In the form that normal_path() gives.
  uint32_t line = 0;
};

class SourceLines {
 public:
  /// Loads the debug information of `file` into memory. Throws std::runtime_error if it is damaged. `files`
  /// finds the other files that it refers to and is told of problems with them; it must outlive this.
  SourceLines(const ElfFile& file, ModuleFiles& files);
  ~SourceLines();
  SourceLines(const SourceLines&) = delete;
  SourceLines& operator=(const SourceLines&) = delete;

  struct Frames {
    std::vector<SourceFrame> frames;   ///< Innermost first; empty if nothing is known of the address.
    bool lacks_inlined_calls = false;  ///< They are in a split unit that was not found.
  };
  Frames frames_at(uint64_t address);

  /// The file that declares the function whose code is at `address`; empty if that is not known.
  std::string source_of(uint64_t address);

 private:
  struct Index;
  std::unique_ptr<Index> index_;
};

}  // namespace shmtrace::trace
