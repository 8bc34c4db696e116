#include "collector/drain/arrivals.h"

#include <utility>

namespace shmtrace::collector {

void Arrivals::look(uint64_t session, const Take& take, bool thorough) {
  const uint32_t count = directory_.control().live.arrivals.load();
  if (std::exchange(count_, count) == count && !thorough) return;
  const std::vector<shm::SegmentName> names = directory_.segment_names();
  // A listing that failed looks the same, and must not lead to a segment being handed over again.
  if (names.empty()) return;
  std::set<uint64_t> settled;
  for (const shm::SegmentName name : names) {
    if (settled_.contains(name.id) || offer(name, session, take)) settled.insert(name.id);
  }
  settled_ = std::move(settled);
}

// Returns false for a process that may yet get a ring.
bool Arrivals::offer(shm::SegmentName name, uint64_t session, const Take& take) const {
  try {
    const uint64_t now = shm::monotonic_ns();
    auto file = shm::SegmentFile::open(directory_.fd(), name.text().c_str(), writable_);
    if (file == nullptr) return true;
    const unsigned ring = file->segment().ring_of(session);
    if (ring == shm::kMaxRings || file->header().rings[ring].bound_ns.load() == 0)
      return !file->alive_when_opened();
    take(std::move(file), ring, now);
  } catch (const shm::BadSegment& error) {
    warn_(error.what());
  }
  return true;
}

}  // namespace shmtrace::collector
