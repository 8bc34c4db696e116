// The call stacks under which a site's live blocks were allocated.
#pragma once

#include <cstdint>
#include <vector>

#include "trace/ctf/event.h"
#include "trace/model/heap_amount.h"

namespace shmtrace::ctl {

struct LiveStack {
  trace::Stack frames;  ///< From the site outwards.
  trace::HeapAmount amount;
};

/// Sums those that pass through the same functions and lines, and keeps the ten largest, largest first. An
/// amount may be a change: those that have shrunk are dropped.
void keep_largest(std::vector<LiveStack>& stacks);

}  // namespace shmtrace::ctl
