// Draws the gaps between samples, and emits the markers `malloc:sample*`.
#include "lib/malloc/sampler.h"

#include <bit>

#include "lib/malloc/allocations.h"
#include "shm/clock.h"

// A program may bring the first release's libshmtrace, which lacks this.
#pragma weak shmtrace_preload_sample_bytes

namespace shmtrace::lib {

constinit thread_local SamplingThread sampling [[gnu::tls_model("initial-exec")]] = {};
constinit SampledBlocks sampled_blocks;

namespace {

// A session with another interval may begin at any time. Drawing a gap anew does not change the chances.
constexpr uint32_t kCallsPerDraw = 1024;
constexpr unsigned kFractionBits = 24;

uint32_t wanted_interval() {
  shmtrace_site* site;
  SHMTRACE_I_DEFINE_SITE(site, SHMTRACE_I_KIND_QUERY, 0, "malloc:sample", "malloc:sample", "", (~));
  const bool is_on = shmtrace_i_flag(site) != 0 && shmtrace_i_confirm(site) != 0;
  return is_on && shmtrace_preload_sample_bytes != nullptr ? shmtrace_preload_sample_bytes(site) : 0;
}

// SplitMix64. The time is stirred in so that threads and fork children draw different numbers.
uint64_t next_random() {
  uint64_t bits = sampling.random += 0x9e37'79b9'7f4a'7c15 + shm::monotonic_ns();
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

// -ln(bits / 2^64), with kFractionBits after the point. It uses integers, since libm may not be loaded, and
// floating point would set the program's exception flags.
uint64_t negative_logarithm(uint64_t bits) {
  const int zeros = std::countl_zero(bits | 1);
  uint64_t mantissa = (bits | 1) << zeros >> 32;  // From 1 up to 2, with 31 bits after the point.
  uint64_t fraction = 0;                          // Its binary logarithm. Each squaring yields one bit.
  for (unsigned i = 0; i < kFractionBits; ++i) {
    mantissa = mantissa * mantissa >> 31;
    const uint64_t carry = mantissa >> 32;
    mantissa >>= carry;
    fraction = fraction << 1 | carry;
  }
  constexpr uint64_t kLn2 = 0xb172'17f8;  // With 32 bits after the point.
  return ((uint64_t(zeros + 1) << kFractionBits) - fraction) * kLn2 >> 32;
}

void draw_gap() {
  sampling.interval = wanted_interval();
  sampling.calls_left = kCallsPerDraw;
  sampling.gap =
      sampling.interval != 0 ? negative_logarithm(next_random()) * sampling.interval >> kFractionBits : 0;
}

}  // namespace

void end_gap(const void* ptr, size_t size, const Caller& from) {
  const Muted muted;
  if (sampling.interval == 0) draw_gap();
  const uint32_t interval = sampling.interval;
  if (interval == 0) return;
  if (std::max<size_t>(size, 1) > sampling.gap && sampled_blocks.add(ptr)) {
    Backtrace backtrace;
    SHMTRACE_EVENT("malloc:sample", ptr, size, interval,
                   SHMTRACE_STACK_FIELD(backtrace, from, shm::kMaxStackDepth));
  }
  draw_gap();
}

bool release_sample(const void* ptr) {
  if (!sampled_blocks.remove(ptr)) return false;
  SHMTRACE_EVENT("malloc:sample_free", ptr);
  return true;
}

void keep_sample(const void* ptr) {
  if (sampled_blocks.add(ptr)) SHMTRACE_EVENT("malloc:sample_kept", ptr);
}

}  // namespace shmtrace::lib
