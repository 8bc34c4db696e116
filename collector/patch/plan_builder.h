// Makes the plan for a module from the places that are to be traced: chooses each jump, and writes the pads.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collector/patch/module_code.h"
#include "shm/patch_plan.h"

namespace shmtrace::collector {

/// One thing to trace at one address.
struct Tap {
  shm::PadEntry entry;
  uint64_t address;  ///< Of a function, or of a USDT site.
  uint64_t semaphore = 0;
  std::shared_ptr<shm::ProbePlan> probe{};  ///< Of a kProbe or a kUsdt.
  Refusal refusal = Refusal::kNone;
  uint32_t site = 0;  ///< If it is not refused, the index of its PatchSite.

  /// It records nothing, and the user has not asked for it.
  bool is_helper() const { return entry == shm::PadEntry::kCatch || entry == shm::PadEntry::kLoader; }
};

/// Returns a shm::ModulePlan and all that follows it, or nothing if every tap is refused. It sets each tap's
/// `site` or `refusal`, and skips those that are refused already. `may_be_wide`: no thread can be in the
/// module.
std::string build_plan(const ModuleCode& code, std::span<Tap> taps, bool may_be_wide);

}  // namespace shmtrace::collector
