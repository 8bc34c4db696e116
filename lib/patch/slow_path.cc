// Saves and restores the vector registers.
#if defined(__x86_64__)

#include "lib/patch/slow_path.h"

#include <cpuid.h>

#include <algorithm>
#include <cerrno>

namespace shmtrace::lib {
namespace {

// XSAVE's bits for SSE, AVX and the three parts of AVX-512. Nothing that a hook calls uses the x87 registers.
constexpr uint32_t kVectorParts = 0xe6;
constexpr uint32_t kLegacyArea = 512;
constexpr uint32_t kHeaderWords = 8;
// Signal handlers also nest, so one level is not enough.
constexpr uint32_t kDeepestSlowPath = 4;

constinit uint32_t saved_parts = 0;  // 0 if there is only FXSAVE.
constinit uint32_t area_size = kLegacyArea;

struct Nesting {
  uint64_t frame;  // Of the innermost run_slowly().
  uint32_t depth;
};
constinit thread_local Nesting nesting [[gnu::tls_model("initial-exec")]] = {};

}  // namespace

void prepare_slow_path() {
  uint32_t size = 0;
  uint32_t offset = 0;
  uint32_t features = 0;
  uint32_t unused = 0;
  __cpuid(1, size, offset, features, unused);
  if (saved_parts != 0 || (features & bit_OSXSAVE) == 0) return;
  uint32_t parts = 0;
  asm("xgetbv" : "=a"(parts), "=d"(unused) : "c"(0));
  parts &= kVectorParts;
  area_size = kLegacyArea + kHeaderWords * sizeof(uint64_t);
  for (uint32_t part = 2; parts >> part != 0; ++part) {
    if ((parts >> part & 1) == 0) continue;
    __cpuid_count(0xd, part, size, offset, features, unused);
    area_size = std::max(area_size, offset + size);
  }
  saved_parts = parts;
}

void run_slowly(void (*work)(void*), void* context) {
  // If the innermost run's frame is not just above this one, a signal handler has jumped out of it.
  constexpr uint64_t kNear = 64 << 10;
  const auto frame = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  const Nesting outer = nesting.frame > frame && nesting.frame - frame < kNear ? nesting : Nesting{};
  if (outer.depth == kDeepestSlowPath) return;
  nesting = {frame, outer.depth + 1};

  auto* area = static_cast<volatile uint64_t*>(__builtin_alloca_with_align(area_size, 64 * 8));
  if (saved_parts != 0) {
    for (uint32_t word = 0; word < kHeaderWords; ++word) area[kLegacyArea / sizeof *area + word] = 0;
    asm volatile("xsave64 (%0)" : : "r"(area), "a"(saved_parts), "d"(0) : "memory");
  } else {
    asm volatile("fxsave64 (%0)" : : "r"(area) : "memory");
  }
  const int saved_errno = errno;
  work(context);
  errno = saved_errno;
  if (saved_parts != 0) {
    asm volatile("xrstor64 (%0)" : : "r"(area), "a"(saved_parts), "d"(0) : "memory");
  } else {
    asm volatile("fxrstor64 (%0)" : : "r"(area) : "memory");
  }
  nesting = outer;
}

}  // namespace shmtrace::lib

#endif
