// Asks the kernel to write a stream file out, and to drop its old pages.
#include "trace/ctf/write_behind.h"

#include <algorithm>

#include "shm/clock.h"

namespace shmtrace::trace {
namespace {

constexpr uint64_t kStep = uint64_t{4} << 20;
// A smaller file stays cached for its reader, and so does this much of a larger one's end.
constexpr uint64_t kKept = 8 * kStep;
// A disk that is behind makes even the request wait. The page cache is then left to take the load.
constexpr uint64_t kTooSlowNs = 10 * shm::kMillisecond;
constexpr uint64_t kPauseFactor = 50;

}  // namespace

void WriteBehind::file_grew(const File& file, uint64_t old_size, uint64_t new_size) {
  const uint64_t begin = old_size / kStep * kStep;
  const uint64_t end = new_size / kStep * kStep;
  if (begin == end || begin < kKept) return;
  const uint64_t start_ns = shm::monotonic_ns();
  if (start_ns < paused_until_ns_) return;
  file.start_write_back(begin, end - begin);
  // Twice for each step, since pages that are still on their way to the disk stay.
  const uint64_t stale = std::max(begin - kKept, kStep) - kStep;
  file.drop_from_cache(stale, end - kKept - stale);
  if (const uint64_t took = shm::monotonic_ns() - start_ns; took > kTooSlowNs)
    paused_until_ns_ = start_ns + kPauseFactor * took;
}

}  // namespace shmtrace::trace
