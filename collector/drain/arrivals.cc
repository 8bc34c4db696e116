// Lists the directory for new segments, and opens those that have the session's ring.
#include "collector/drain/arrivals.h"

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace shmtrace::collector {

void Arrivals::look(uint64_t session, const Take& take, bool thorough) {
  const uint32_t count = directory_.control().live.arrivals.load();
  if (std::exchange(count_, count) == count && !thorough) return;
  std::map<uint64_t, shm::SegmentName> settled;
  for (const shm::SegmentName name : directory_.segment_names()) {
    if (settled_.erase(name.id) != 0 || offer(name, session, take)) settled.emplace(name.id, name);
  }
  // Keep the names that the listing missed but that still exist. A listing can fail half-way, and no segment
  // may be handed over twice.
  for (const auto& [id, name] : settled_) {
    if (faccessat(directory_.fd(), name.text().c_str(), F_OK, 0) == 0 || errno != ENOENT)
      settled.emplace(id, name);
  }
  settled_ = std::move(settled);
}

void Arrivals::ignore_existing() {
  for (const shm::SegmentName name : directory_.segment_names()) settled_.emplace(name.id, name);
}

std::vector<shm::Unreached> Arrivals::unreached() const {
  std::vector<shm::Unreached> processes;
  processes.reserve(unreached_.size());
  for (const auto& [id, process] : unreached_) processes.push_back(process);
  return processes;
}

// Returns false if the segment needs another look: its process may yet get a ring, or it could not be read.
bool Arrivals::offer(shm::SegmentName name, uint64_t session, const Take& take) {
  try {
    const uint64_t now = shm::monotonic_ns();
    auto file = shm::SegmentFile::open(directory_.fd(), name.text().c_str(), writable_);
    if (file == nullptr) return true;
    unreached_.erase(name.id);
    const unsigned ring = file->segment().ring_of(session);
    if (ring == shm::kMaxRings || file->header().rings[ring].bound_ns.load() == 0)
      return !file->alive_when_opened();
    take(std::move(file), ring, now);
  } catch (const shm::UnreadableSegment& error) {
    if (unreached_.try_emplace(name.id, shm::Unreached{name.pid, error.what()}).second) warn_(error.what());
    return false;
  } catch (const shm::BadSegment& error) {
    warn_(error.what());
    if (shm::may_be_running(directory_.fd(), name)) unreached_[name.id] = {name.pid, error.what()};
  }
  return true;
}

}  // namespace shmtrace::collector
