// Detects when a report on a process's allocations or locks would mislead, because a marker is off or
// filtered. That leaves no gap in the trace, so the collector writes a note instead.
#pragma once

#include <string>
#include <vector>

#include "collector/drain/ring_decoder.h"

namespace shmtrace::collector {

class PreloadCheck {
 public:
  PreloadCheck(const shm::SegmentFile& file, unsigned ring, RingDecoder& decoder)
      : file_(file), ring_(ring), decoder_(decoder) {}

  /// Returns true once, when it finds that frees may have gone unrecorded since `first_allocation_ns`. Their
  /// blocks would look like leaks.
  bool frees_newly_missed(uint64_t first_allocation_ns);
  /// Returns the preloads' markers that --filter or --sample is now seen to apply to. Each is returned once.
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
