// The markers of --probe and --usdt: reads their values from a stopped frame, and records them.
#pragma once

#include "lib/patch/thunks.h"
#include "shm/patch_plan.h"
#include "shmtrace/detail/abi.h"

namespace shmtrace::lib {

/// Never freed, since a stub may refer to it.
struct Probe {
  shmtrace_site site;
  shmtrace_site returned;  ///< A function's end,
  shmtrace_site unwound;   ///< and its end by an exception or a jump.
  uint64_t module_base;
  shm::ProbePlan plan;
  char end_labels[16];

  /// Fills in a zeroed Probe, and lists its markers.
  void set_up(const shm::ProbePlan& from, uint64_t base);
};

inline bool is_on(const shmtrace_site& site) {
  return __atomic_load_n(reinterpret_cast<const uint8_t*>(&site) + site.flag, __ATOMIC_RELAXED) != 0;
}

/// Records an event of `site`, whose fields' values are found by `operands`.
void record_probe(const Probe& probe, const shmtrace_site& site, const shm::Operand* operands,
                  const Registers& registers);

}  // namespace shmtrace::lib
