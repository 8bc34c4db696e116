// Finds the source line of an address, and the calls that were inlined there, in a file's debug information.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trace/symbols/elf_file.h"

namespace shmtrace::trace {

struct SourceFrame {
  std::string name;  ///< Of an inlined function, perhaps mangled. Empty for the one that holds the code.
  std::string file;
  uint32_t line = 0;
};

class SourceLines {
 public:
  /// Null if the file has no debug information. The result holds all of that in memory, and no descriptor.
  static std::unique_ptr<SourceLines> read(std::unique_ptr<ElfFile> file);

  struct Index;
  explicit SourceLines(std::unique_ptr<Index> index);
  ~SourceLines();
  SourceLines(const SourceLines&) = delete;
  SourceLines& operator=(const SourceLines&) = delete;

  /// Innermost first; empty if nothing is known of the address.
  std::vector<SourceFrame> frames_at(uint64_t address);

 private:
  std::unique_ptr<Index> index_;
};

}  // namespace shmtrace::trace
