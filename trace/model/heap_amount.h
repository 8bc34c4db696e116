// An amount of heap memory, counted exactly or estimated from the samples of `record --sample-bytes`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// Whether it is the allocation of a sampled block, or tells of its release.
inline bool is_of_heap_sample(const EventClass& type) {
  return type.role >= Role::kSample && type.role <= Role::kSampleKept;
}

/// A difference of two amounts may be negative, so its `bytes` are to be read as signed.
struct HeapAmount {
  uint64_t bytes = 0;
  double fractional_blocks = 0;  ///< Rounding each sample's share would bias the sum.
  int64_t samples = 0;           ///< How many samples it rests on; 0 if it is exact.

  /// What one recorded block stands for. `interval` is the mean number of bytes between samples, or 0 if all
  /// blocks were recorded. A sample counts as one over the chance that such a block has of being sampled.
  static HeapAmount of_block(uint64_t size, uint64_t interval) {
    if (interval == 0) return {size, 1, 0};
    // The sampler takes an empty block for one byte.
    const double blocks = -1 / std::expm1(-double(std::max<uint64_t>(size, 1)) / double(interval));
    return {size + uint64_t(std::llround(double(size) * (blocks - 1))), blocks, 1};
  }

  int64_t blocks() const { return std::llround(fractional_blocks); }

  HeapAmount& operator+=(const HeapAmount& more) {
    bytes += more.bytes;
    fractional_blocks += more.fractional_blocks;
    samples += more.samples;
    return *this;
  }
  HeapAmount operator-() const { return {0 - bytes, -fractional_blocks, -samples}; }
  friend HeapAmount operator-(HeapAmount from, const HeapAmount& less) { return from += -less; }
};

}  // namespace shmtrace::trace
