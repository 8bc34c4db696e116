// The call stacks under which a site's live blocks were allocated.
#pragma once

#include <cstdint>
#include <vector>

#include "trace/ctf/event.h"

namespace shmtrace::ctl {

struct LiveStack {
  trace::Stack frames;  ///< From the site outwards.
  uint64_t blocks = 0;
  uint64_t bytes = 0;
};

/// Sums those that pass through the same functions and lines, and keeps the ten largest, largest first.
void keep_largest(std::vector<LiveStack>& stacks);

}  // namespace shmtrace::ctl
