// How a process and `record` take turns over the plans that patch its code. shm/patch_plan.h has the plans.
//
//   kIdle ---process---> kAsked ---tool---> kAnswered ---process---> kApplied ---tool---> kIdle
//
// The process asks when it starts and whenever it has loaded modules, before their constructors run. The tool
// reads the modules from the catalogue, and writes a plan for each new one into the segment's data. The
// process applies them, and writes the outcomes into them. A tool that attaches answers without being asked.
// All accesses are sequentially consistent.
#pragma once

#include <atomic>
#include <cstdint>

namespace shmtrace::shm {

struct PatchMailbox {
  enum State : uint32_t { kIdle = 0, kAsked = 1, kAnswered = 2, kApplied = 3 };

  std::atomic<uint32_t> state;        ///< Futex. Whoever moves it on has written the words below first.
  std::atomic<uint16_t> ring;         ///< Process: that of the session whose tool it asks.
  std::atomic<uint16_t> has_threads;  ///< Process: it has ever started a thread.
  std::atomic<uint32_t> plans;        ///< Tool: the offset of the first ModulePlan.
  std::atomic<uint32_t> plans_size;   ///< Tool: the bytes in all of them; 0 if there is nothing to patch.
  /// Process: calls that were not recorded, because their exits could not be caught safely.
  std::atomic<uint64_t> calls_missed;
};
static_assert(sizeof(PatchMailbox) == 24);

}  // namespace shmtrace::shm
