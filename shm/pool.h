// How a writer gets a sub-buffer out of the pool, and gives it back. See ring.h for the states.
#pragma once

#include "shm/segment.h"

namespace shmtrace::shm {

struct ClaimRequest {
  uint64_t session;
  RingSettings settings;
  uint64_t bytes;  ///< The least that will do.
  bool busy;       ///< The writer would like a large one.
  bool first;      ///< Its first in this session, which it gets even from a full ring.
};

struct Claim {
  LossCause failure = LossCause::kNone;
  uint32_t index = 0;
  SubBufferWord word;       ///< In state kClaimed.
  bool borrowed = false;    ///< Too many large ones are held: deliver it after one event.
  uint64_t full_bytes = 0;  ///< What was waiting for the collector.
};

/// Never waits. In `overwrite` it frees the oldest full sub-buffers to stay within the budget.
Claim claim_sub_buffer(const Segment& segment, const ClaimRequest& request);

/// Takes `size` bytes, a multiple of 4096, from the end of the data for good. Returns their offset, or 0.
/// They are not backed.
uint64_t take_data(const Segment& segment, uint64_t size);

/// Frees a full sub-buffer, unless its word has changed.
bool free_sub_buffer(const Segment& segment, uint32_t index, SubBufferWord word);

}  // namespace shmtrace::shm
