// Answers the preloads' questions about the sessions.
#include "lib/core/preload_support.h"

#include <algorithm>
#include <bit>

#include "lib/core/process.h"
#include "lib/core/site.h"

constinit std::atomic<uint64_t> shmtrace_preload_unloads{0};

extern "C" SHMTRACE_I_API uint32_t shmtrace_preload_stack_depth(const shmtrace_site* site) {
  using namespace shmtrace;
  uint32_t depth = 1;
  for (unsigned rings = lib::route_of(*site).rings(); rings != 0; rings &= rings - 1) {
    const uint32_t wanted =
        lib::process.segment.header().functions[std::countr_zero(rings)].settings.stack_depth;
    depth = std::max(depth, wanted != 0 ? wanted : shm::kDefaultStackDepth);
  }
  return std::min(depth, shm::kMaxStackDepth);
}

extern "C" SHMTRACE_I_API uint32_t shmtrace_preload_sample_bytes(const shmtrace_site* site) {
  using namespace shmtrace;
  const shm::Control& control = *lib::process.control;
  for (;;) {
    const uint64_t generation = control.generation.load();
    const shm::RuleSet rules = control.rule_set(generation, lib::control_view());
    uint32_t least = 0;
    for (unsigned rings = lib::route_of(*site).rings(); rings != 0; rings &= rings - 1) {
      const shm::Session* session =
          rules.find(lib::process.segment.header().rings[std::countr_zero(rings)].session.load());
      const uint32_t wanted = session != nullptr ? session->sample_bytes : 0;
      if (wanted != 0 && (least == 0 || wanted < least)) least = wanted;
    }
    // As in apply_rules(): a tool may have rewritten the table under us.
    shm::full_fence();
    if (generation == control.generation.load()) return least;
  }
}
