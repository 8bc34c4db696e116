// Chooses the allocations that `record --sample-bytes` records, and records them and their releases.
//
// Each thread lets a random number of bytes pass, drawn from an exponential distribution whose mean is the
// session's interval, and samples the block in which that gap ends. A block of S bytes is thus sampled with
// the chance 1 - exp(-S / interval), whatever came before it. trace/model/heap_amount.h undoes that.
#pragma once

#include "lib/malloc/sampled_blocks.h"
#include "lib/preload/stack_marker.h"

#define SHMTRACE_MAY_SAMPLE() SHMTRACE_MAY_BE_ON("malloc:sample")
/// Whether an allocation may have to be recorded, under the marker `name` or as a sample.
#define SHMTRACE_MAY_RECORD(name) (SHMTRACE_MAY_BE_ON(name) || SHMTRACE_MAY_SAMPLE())
/// The same for a release. A sampled block leaves the set even after its session has ended.
#define SHMTRACE_MAY_RECORD_FREE(ptr) (SHMTRACE_MAY_BE_ON("malloc:free") || sampled_blocks.may_hold(ptr))

namespace shmtrace::lib {

struct SamplingThread {
  uint64_t gap;         ///< The bytes that are still to pass.
  uint64_t random;      ///< The state of its random numbers.
  uint32_t interval;    ///< The mean that `gap` was drawn with. 0 if no session samples; `gap` is then 0 too.
  uint32_t calls_left;  ///< Until the interval is read again.
};
extern constinit thread_local SamplingThread sampling
    [[gnu::tls_model("initial-exec"), gnu::visibility("hidden")]];
extern constinit SampledBlocks sampled_blocks [[gnu::visibility("hidden")]];

/// The slow path of count_allocation().
void end_gap(const void* ptr, size_t size, const Caller& from);

/// Call it after an allocation, if SHMTRACE_MAY_SAMPLE(). An empty block counts as one byte.
[[gnu::always_inline]] inline void count_allocation(const void* ptr, size_t size, const Caller& from) {
  if (ptr == nullptr) return;
  const size_t bytes = std::max<size_t>(size, 1);
  if (bytes <= sampling.gap && --sampling.calls_left != 0) [[likely]] {
    sampling.gap -= bytes;
  } else {
    end_gap(ptr, size, from);
  }
}

/// Call it before a block is released. Returns whether the block was sampled.
bool release_sample(const void* ptr);
/// Takes back the thread's last release_sample(), after a realloc has failed.
void keep_sample(const void* ptr);

}  // namespace shmtrace::lib
