// Finds the rule for an address in a module of this process.
#include "lib/unwind/frame_rules.h"

namespace shmtrace::lib {

FrameRule find_frame_rule(const void* index, uint64_t address) {
  const shm::FrameTables tables;
  const uint64_t place = index != nullptr ? tables.find(reinterpret_cast<uint64_t>(index), address) : 0;
  shm::FrameEntry entry;
  if (place == 0 || !tables.read(place, entry) || entry.is_signal_frame ||
      address - entry.start >= entry.size)
    return {};
  return shm::frame_rule_at(entry, address);
}

}  // namespace shmtrace::lib
