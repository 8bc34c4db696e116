// The frames of a thread's open spans, in its slot.
#pragma once

#include "lib/core/site.h"
#include "lib/core/writers.h"

namespace shmtrace::lib {

// The parts of shm::Frame::key.
inline constexpr uint32_t kRingBits = 0xff;
inline constexpr uint32_t kIsScope = 0x100;
inline constexpr uint32_t kNameBits = ~(kRingBits | kIsScope);

inline uint32_t depth_of(const Writer& writer) { return writer.slot->depth.load(std::memory_order_relaxed); }

// `depth` is below kMaxFrames.
[[gnu::always_inline]] inline void push_span(Writer& writer, uint32_t depth, const shmtrace_site& site,
                                             unsigned rings, uint64_t ticks) {
  shm::ThreadSlot& slot = *writer.slot;
  const uint32_t scope = site.kind == SHMTRACE_I_KIND_SCOPE ? kIsScope : 0;
  slot.frames[depth] = {site.record, (site.name_hash & kNameBits) | scope | rings, ticks};
  // Pairs with `inspect`'s load of the depth, after which it reads the frames.
  slot.depth.store(depth + 1, std::memory_order_release);
}

}  // namespace shmtrace::lib
