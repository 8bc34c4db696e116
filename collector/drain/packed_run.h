// Moves ordinary events from a sub-buffer into a trace without decoding them. Nearly all of a collector's
// time is spent here.
#pragma once

#include <span>

#include "collector/drain/record_types.h"
#include "collector/drain/timeline.h"
#include "shm/functions.h"
#include "trace/ctf/trace_writer.h"

namespace shmtrace::collector {

struct PackedRun {
  const char* at;
  const char* end;  ///< Up to kPayloadSlack bytes past it may be read.
  Line line;
  uint64_t base;  ///< The ticks that the records' ticks are relative to.
  shm::CallWindowRecord window;
  int64_t time;      ///< The timestamp of the last event.
  int32_t cpu = -1;  ///< Of all the events; negative if it is not recorded.
  uint64_t events = 0;

  /// Packs events whose types are bypassed, and stops at the first record that needs full decoding. If
  /// `writer` is null, it only counts them.
  void take(std::span<const RecordType> types, trace::TraceWriter* writer);
};

}  // namespace shmtrace::collector
