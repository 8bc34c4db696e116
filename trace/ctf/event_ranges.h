// The event numbers that a snapshot holds, by which a reader knows the same event in another snapshot.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// Consecutive events of one writer, all from one thread. The trace has either them, or a gap for them.
struct EventRange {
  /// The writer of losses that were never numbered. Each cause counts them from 0.
  static constexpr uint32_t kNoWriter = UINT32_MAX;

  Origin origin;
  uint64_t ring = 0;  ///< Names one session's ring in one image. It is the same in each snapshot.
  uint32_t writer = 0;
  uint64_t first = 0;
  uint64_t count = 0;
  uint64_t begin = 0;  ///< Times.
  uint64_t end = 0;
  std::string cause{};  ///< Of the gap; empty if the trace has the events.
  /// A thread may have several writers, as for a signal handler. The ranges of all but one of them have each
  /// event's time here.
  std::vector<uint64_t> times{};
};

/// Each writer's ranges must be in order. Throws std::runtime_error.
void write_event_ranges(const std::string& directory, const std::vector<EventRange>& ranges);
/// Empty if the trace has no list, or a damaged one.
std::vector<EventRange> read_event_ranges(const std::string& directory);

}  // namespace shmtrace::trace
