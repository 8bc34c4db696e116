// Writes what rings hold now as a trace, and leaves them as they are.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collector/drain/trace_sink.h"
#include "shm/view/shared_directory.h"

namespace shmtrace::collector {

struct RingSource {
  std::shared_ptr<shm::SegmentFile> file;
  unsigned ring = 0;
  bool is_subject = false;  ///< The snapshot is about this process, so it is never left out.
};

struct SnapshotSummary {
  Tally tally;
  uint64_t bytes = 0;
  size_t processes = 0;
  uint64_t subject_events = 0;
};

/// Damage is reported, and whatever is sound is written. Throws if the trace cannot be written.
SnapshotSummary write_snapshot(std::vector<RingSource> sources, const std::string& directory,
                               const std::string& session, Window window, const shm::Warn& warn);

/// A warning for a segment that turned out to be cut short or damaged; empty if it is sound.
std::string describe_damage(const shm::SegmentFile& file, bool damaged);

}  // namespace shmtrace::collector
