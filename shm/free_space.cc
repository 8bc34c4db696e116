// Measures the file system, and spends from the measurement.
#include "shm/free_space.h"

#include <sys/statfs.h>

#include <algorithm>

#include "shm/system.h"

namespace shmtrace::shm {

void FreeSpace::measure(int fd) {
  constexpr uint64_t kLargestReserve = uint64_t{256} << 20;
  struct statfs space {};
  if (sys(SYS_fstatfs, fd, &space) != 0) return;
  bytes_.store(static_cast<int64_t>(space.f_bavail * space.f_frsize), std::memory_order_relaxed);
  growth_left_.store(static_cast<int64_t>(space.f_blocks * space.f_frsize / 8), std::memory_order_relaxed);
  reserve_.store(
      static_cast<int64_t>(std::min<uint64_t>(space.f_blocks * space.f_frsize / 4, kLargestReserve)),
      std::memory_order_relaxed);
}

bool FreeSpace::take(uint64_t size, Need need) {
  const int64_t reserve = reserve_.load(std::memory_order_relaxed);
  if (reserve == 0) return true;
  const auto taken = static_cast<int64_t>(size);
  if (bytes_.load(std::memory_order_relaxed) < taken + (need == Need::kEssential ? reserve / 2 : reserve))
    return false;
  if (need == Need::kGrowth) {
    if (growth_left_.load(std::memory_order_relaxed) < taken) return false;
    growth_left_.fetch_sub(taken, std::memory_order_relaxed);
  }
  bytes_.fetch_sub(taken, std::memory_order_relaxed);
  return true;
}

}  // namespace shmtrace::shm
