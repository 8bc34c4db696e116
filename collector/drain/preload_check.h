// Sees from a process's markers when a report on its allocations or locks would mislead. A marker that is off
// or filtered leaves no gap in the trace to warn of it.
#pragma once

#include <string>
#include <vector>

#include "collector/drain/ring_decoder.h"

namespace shmtrace::collector {

class PreloadCheck {
 public:
  PreloadCheck(const shm::SegmentFile& file, unsigned ring, RingDecoder& decoder)
      : file_(file), ring_(ring), decoder_(decoder) {}

  /// True once: when a block allocated since then may have been freed unseen, and would pass for a leak.
  bool frees_newly_missed(uint64_t first_allocation_ns);
  /// Names each of the preloads' markers once, when a filter or a sample is seen to pick among its events.
  std::vector<std::string> newly_filtered();

 private:
  struct Marker {
    std::string name;
    const shm::MarkerEntry* entry;
  };

  void find_markers();
  bool has_ring(uint64_t rings) const { return (rings >> ring_ & 1) != 0; }
  bool allocations_are_on() const;

  const shm::SegmentFile& file_;
  unsigned ring_;
  RingDecoder& decoder_;
  uint32_t markers_seen_ = 0;
  std::vector<Marker> unfiltered_;
  const shm::MarkerEntry* free_marker_ = nullptr;
  bool frees_missed_ = false;
};

}  // namespace shmtrace::collector
