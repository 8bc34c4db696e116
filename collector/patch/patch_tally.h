// Counts what was patched and what was left alone, over all processes, and words the summary.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "collector/drain/notes.h"
#include "collector/patch/planner.h"

namespace shmtrace::collector {

class PatchTally {
 public:
  /// `sites` is the plan's, as a process has handed it back. If it is empty, `why_none` says why.
  void add(const PlannedModule& module, std::span<const shm::PatchSite> sites,
           Refusal why_none = Refusal::kNoMemory);
  void add_missed(uint64_t calls) { missed_ += calls; }

  /// Like "patched 1,210 of 1,215 functions, and 2 USDT sites". Empty if nothing matched.
  std::string summary() const;
  bool has_patched_any() const { return has_patched_any_; }
  std::vector<std::string> warnings() const;
  /// In the order in which they were found. Of a module that is refused as a whole, only probes are listed.
  const std::vector<Unpatched>& unpatched() const { return unpatched_; }
  /// Whether a one-byte jump had nowhere to land.
  bool lacks_landing() const { return lacks_landing_; }

 private:
  using Key = std::tuple<shm::PadEntry, uint64_t, std::string>;  // The last two are the address and the name.

  struct Result {
    bool is_done = false;              // In some process.
    Refusal refusal = Refusal::kNone;  // In some process.
  };

  std::map<std::string, std::map<Key, Result>> by_module_;
  std::vector<Unpatched> unpatched_;
  uint64_t missed_ = 0;
  bool has_patched_any_ = false;
  bool lacks_landing_ = false;
};

}  // namespace shmtrace::collector
