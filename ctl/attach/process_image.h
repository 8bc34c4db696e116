// Reads another process's memory, its modules and their exported symbols.
//
// Symbols come from memory and not from files, since a long-running server's libc has often been replaced on
// the disk.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::ctl {

/// False unless all of it can be read.
bool read_memory(int32_t pid, uint64_t address, void* out, size_t size);

template <class Value>
std::optional<Value> read_value(int32_t pid, uint64_t address) {
  Value value{};
  return read_memory(pid, address, &value, sizeof value) ? std::optional(value) : std::nullopt;
}

struct AddressRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool holds(uint64_t address) const { return address >= begin && address < end; }
};

struct ImageModule {
  std::string path;    ///< Without the " (deleted)" that /proc may add.
  AddressRange range;  ///< From its ELF header to the end of its last mapping.
  AddressRange code;   ///< Its first executable mapping.

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
};

/// The process as it was when this was made.
class ProcessImage {
 public:
  explicit ProcessImage(int32_t pid);

  int32_t pid() const { return pid_; }
  const std::vector<ImageModule>& modules() const { return modules_; }
  /// The first whose file name starts so, or null.
  const ImageModule* module_named(std::string_view start) const;
  const ImageModule* module_at(uint64_t address) const;
  /// Null if the kernel will not say where the program begins.
  const ImageModule* executable() const { return module_at(entry_point_); }
  AddressRange main_stack() const { return main_stack_; }

  /// Where the module defines the default version of a dynamic symbol. For a thread-local variable, only the
  /// distance between two results has a meaning.
  std::optional<AddressRange> find(const ImageModule& module, std::string_view symbol) const;

 private:
  int32_t pid_;
  std::vector<ImageModule> modules_;
  AddressRange main_stack_;
  uint64_t entry_point_ = 0;
};

}  // namespace shmtrace::ctl
