// All of a sampled stack but its innermost place.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "collector/sources/perf/kernel_event.h"
#include "collector/sources/profile/code_module.h"

namespace shmtrace::collector {

struct SampledCallers {
  std::vector<const CodePlace*> places;              ///< From the inside outwards.
  std::vector<std::shared_ptr<CodeModule>> modules;  ///< They own these places, and the innermost one.
  bool is_in_kernel = false;
  bool is_cut = false;

  // Only the thread that writes the trace uses these: the numbers of whole stacks in one chunk, sorted by
  // their innermost frames.
  uint64_t chunk = 0;
  std::vector<std::pair<const std::vector<uint32_t>*, uint32_t>> numbers{};
};

}  // namespace shmtrace::collector
