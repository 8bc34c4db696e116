// Finds the module that an address was in, in one process at one time.
#pragma once

#include "shm/view/segment_file.h"
#include "trace/ctf/event.h"
#include "trace/symbols/module_symbols.h"

namespace shmtrace::trace {

class ProcessSymbols {
 public:
  ProcessSymbols(const shm::SegmentFile& file, shm::Catalogue& catalogue)
      : file_(file), catalogue_(catalogue) {}

  struct Place {
    std::shared_ptr<ModuleSymbols> module;  ///< Null if the address is in none.
    uint64_t address = 0;                   ///< In the module's file.
    bool settled = false;   ///< No other file has been at that address, so the time does not matter.
    bool in_doubt = false;  ///< There is no `module` for that time, though there is for another.
  };
  Place place_of(uint64_t address, uint64_t time);
  /// The function that starts at `place`.
  static FunctionInfo describe(const Place& place);
  /// As frames of a call stack: the calls inlined there, innermost first, and then the function.
  static std::vector<FunctionInfo> frames_at(const Place& place);
  /// The module whose ModuleFileEntry is at the offset `file` in the segment, or null.
  std::shared_ptr<ModuleSymbols> module_with(uint32_t file);

  /// Takes in the loads and unloads since the last call. True if there were any.
  bool refresh();
  /// Does the first refresh(). It is put off until an event has an address in it, which most never do.
  void start() {
    if (!std::exchange(started_, true)) refresh();
  }
  bool started() const { return started_; }
  /// Says why names or lines are missing, once for each module.
  std::vector<std::string> take_warnings();

 private:
  std::shared_ptr<ModuleSymbols> symbols_of(const shm::Module& module);

  const shm::SegmentFile& file_;
  shm::Catalogue& catalogue_;
  bool started_ = false;
  uint64_t changes_ = 0;
  bool has_gaps_ = false;  ///< The segment has forgotten some loads, or had no room for them.
  uint64_t first_forgotten_ = 0;
  std::vector<shm::Module> modules_;
  std::map<uint32_t, std::shared_ptr<ModuleSymbols>> by_file_;
};

}  // namespace shmtrace::trace
