// Writes what rings hold now as a trace, and leaves them as they are.
#pragma once

#include <functional>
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
  uint64_t bytes = 0;  ///< The size of the trace's directory.
  size_t processes = 0;
  uint64_t subject_events = 0;
};

/// Reports damaged segments to `warn`, and writes what is valid in them. `add_more` may write events that are
/// not from rings. Throws if the trace cannot be written.
SnapshotSummary write_snapshot(std::vector<RingSource> sources, const std::string& directory,
                               const std::string& session, Window window, const shm::Warn& warn,
                               const std::function<Tally(trace::TraceWriter&)>& add_more = nullptr);

/// Returns a warning if the segment is truncated or `damaged`, and otherwise nothing.
std::string describe_damage(const shm::SegmentFile& file, bool damaged);

}  // namespace shmtrace::collector
