// Checks the flags of the preloads' markers in one process.
#include "collector/drain/preload_check.h"

#include <algorithm>

namespace shmtrace::collector {

void PreloadCheck::find_markers() {
  for (; const shm::Marker* marker = decoder_.catalogue().marker(markers_seen_); ++markers_seen_) {
    if (marker->name.starts_with(shm::names::kMallocGroup) ||
        marker->name.starts_with(shm::names::kLockGroup))
      unfiltered_.push_back({marker->name, marker->entry});
    if (free_marker_ == nullptr && marker->name == shm::names::kFree &&
        marker->shape.kind == shm::MarkerKind::kEvent)
      free_marker_ = marker->entry;
  }
}

bool PreloadCheck::allocations_are_on() const {
  return std::ranges::any_of(decoder_.types().known(), [&](const RecordType& type) {
    return type.stack_ids != nullptr && trace::is_of_heap(*type.type) &&
           has_ring(shm::Route{type.entry->route.load()}.rings());
  });
}

bool PreloadCheck::frees_newly_missed(uint64_t first_allocation_ns) {
  if (first_allocation_ns == 0 || frees_missed_) return false;
  find_markers();
  // An event's time comes from the counter and `enabled_ns` from the kernel, so allow for a small difference.
  constexpr uint64_t kSlackNs = 10'000;
  const shm::Route route{free_marker_ != nullptr ? free_marker_->route.load() : 0};
  const bool is_on = has_ring(route.rings());
  const bool was_on = free_marker_ != nullptr && has_ring(free_marker_->ever_enabled.load());
  // When a recording of a running process stops, allocations and frees are switched off together, so no free
  // is missed.
  const bool has_stopped = !is_on && was_on && !allocations_are_on() && file_.alive();
  frees_missed_ = (!is_on && !has_stopped) || has_ring(route.selective()) ||
                  free_marker_->enabled_ns.load() > first_allocation_ns + kSlackNs;
  return frees_missed_;
}

std::vector<std::string> PreloadCheck::newly_filtered() {
  find_markers();
  std::vector<std::string> names;
  std::erase_if(unfiltered_, [&](const Marker& marker) {
    if (!has_ring(shm::Route{marker.entry->route.load()}.selective())) return false;
    if (std::ranges::find(names, marker.name) == names.end()) names.push_back(marker.name);
    return true;
  });
  return names;
}

}  // namespace shmtrace::collector
