// Reads from a module's .eh_frame how to get from a function's frame to its caller's.
#pragma once

#include <cstdint>

#include "shm/unwind/frame_rule.h"

namespace shmtrace::lib {

using shm::FrameRule;

/// The rule for the instruction at `address`. `index` is the module's .eh_frame_hdr, or null.
FrameRule find_frame_rule(const void* index, uint64_t address);

}  // namespace shmtrace::lib
