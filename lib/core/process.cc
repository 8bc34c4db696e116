// Defines the state for the whole process.
#include "lib/core/process.h"

namespace shmtrace::lib {

constinit Process process{};

bool has_ring() {
  const shm::RingHeader* rings = process.segment.header().rings;
  return std::any_of(rings, rings + shm::kMaxRings,
                     [](const shm::RingHeader& ring) { return ring.session.load() != 0; });
}

}  // namespace shmtrace::lib
