// Finds the frame on the real stack that an entry hook was called from, by the module's unwind tables.
#pragma once

#include <cstdint>

#include "lib/functions/hook_call.h"

namespace shmtrace::lib {

struct RealFrame {
  uint64_t end;  ///< The frame's upper end: the caller's stack pointer, which DWARF calls the CFA.
  /// True if the frame is the entering function's own. False if that function was inlined in another, and
  /// also for a clone, whose hook passes the original's address.
  bool is_own;
};

/// `end` is 0 if the code has no unwind table. Call it only from inside the hook that `call` describes. It
/// takes no lock, and after its first call for a hook site it is a cache lookup.
RealFrame real_frame_of(const Call& call);

}  // namespace shmtrace::lib
