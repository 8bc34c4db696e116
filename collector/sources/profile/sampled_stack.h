// A call stack that has been unwound but not yet named. Equal samples share one.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "collector/sources/profile/code_module.h"

namespace shmtrace::collector {

struct SampledStack {
  std::vector<const CodePlace*> places;              ///< Innermost first.
  std::vector<std::shared_ptr<CodeModule>> modules;  ///< They own the places.
  bool is_in_kernel = false;
  bool is_cut = false;

  // Only the thread that writes the trace uses these: the stack's number there, and the chunk that has it.
  uint64_t chunk = 0;
  uint32_t number = 0;
};

}  // namespace shmtrace::collector
