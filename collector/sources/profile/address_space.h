// The code that one process has mapped, by address.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "collector/sources/profile/module_finder.h"

namespace shmtrace::collector {

class AddressSpace {
 public:
  /// `relative` is as for ModuleFinder.
  AddressSpace(ModuleFinder& finder, int32_t relative) : finder_(&finder), relative_(relative) {}

  /// A copy for a child of `parent`.
  AddressSpace forked(int32_t parent) const;
  void clear();
  /// It replaces whatever it overlaps. The kernel does not report unmapping.
  void add(CodeMapping mapping);
  /// Adds what /proc lists.
  void reload(int32_t tid);

  /// Differs between all spaces, and changes whenever an address gets another meaning.
  uint64_t version() const { return version_; }
  bool is_code(uint64_t address) { return area_at(address) != nullptr; }
  /// Null unless the address is in a module. `tid` is a thread of the process.
  const CodePlace* place_at(uint64_t address, int32_t tid);
  /// Reads from the running process a word that, once it is not zero, never changes.
  std::optional<uint64_t> constant_at(uint64_t address, int32_t tid);

 private:
  struct Area {
    CodeMapping mapping;
    bool was_looked_up = false;  ///< The rest is set at the first sample in it.
    std::shared_ptr<CodeModule> module{};
    uint64_t base = 0;  ///< What the loader added to the module's addresses.
  };

  static uint64_t next_version();
  Area* area_at(uint64_t address);

  ModuleFinder* finder_;
  int32_t relative_;
  uint64_t version_ = next_version();
  std::map<uint64_t, Area> areas_;  // By their ends.
  std::unordered_map<uint64_t, uint64_t> constants_;
};

}  // namespace shmtrace::collector
