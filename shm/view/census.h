// Counts what a ring holds and has lost, from its headers alone.
#pragma once

#include "shm/view/segment_file.h"

namespace shmtrace::shm {

struct Census {
  uint64_t held = 0;                ///< Events in the ring.
  uint64_t unread = 0;              ///< Of those, the ones that no collector has written.
  uint64_t lost[kLossCauses] = {};  ///< Losses that no collector has written.
  double fill = 0;                  ///< The share of the ring's budget that is in use, from 0 to 1.

  bool damaged = false;
};

uint64_t total_lost(const uint64_t (&by_cause)[kLossCauses]);

Census take_census(const SegmentFile& file, unsigned ring);

}  // namespace shmtrace::shm
