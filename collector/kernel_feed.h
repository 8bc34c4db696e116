// The interface of events that come from the kernel and not from a ring.
#pragma once

#include "collector/drain/trace_sink.h"

namespace shmtrace::collector {

class KernelFeed {
 public:
  virtual ~KernelFeed() = default;

  /// The longest that the collector may sleep between two calls of drain(), in nanoseconds.
  virtual uint64_t interval_ns() const = 0;
  /// Writes the events that have arrived, and returns their counts. `last` is set for the recording's final
  /// rounds.
  virtual Tally drain(trace::TraceWriter& writer, bool last) = 0;

  /// For snapshots, in place of drain(): adds what has arrived to a history of bounded size.
  virtual void keep() {}
  /// Writes the part of that history that lies in the window, up to now.
  virtual Tally write_kept(trace::TraceWriter& /*writer*/, Window /*window*/) { return {}; }
};

}  // namespace shmtrace::collector
