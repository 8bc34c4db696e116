// The interface through which replay() describes a trace: processes, threads, tracks and slices. A slice is a
// span or a call. All formats are visitors, so they agree on who is who and on how slices nest.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/ctf/metadata.h"
#include "trace/model/call_tree.h"
#include "trace/model/process.h"
#include "trace/model/sample.h"

namespace shmtrace::trace {

/// The beginning or the end of a slice.
struct Edge {
  uint64_t time = 0;
  const Event* event = nullptr;  ///< Null if no event marks it.
  std::string_view remark{};     ///< If the slice did not truly begin or end here, one of the reasons below.
  /// At a slice's last end, its figures, and its beginning's fields if Visitor::needs_fields(). Else null.
  const CallTree::Slice* whole = nullptr;
};
inline constexpr std::string_view kUnseen = "unseen";    ///< The trace lacks the true edge.
inline constexpr std::string_view kClipped = "clipped";  ///< The true edge lies outside --from and --to.
inline constexpr std::string_view kSplit = "split";      ///< A slice around this one ended first.

/// A scheduling state, a gap or a sample, on a track of its own beside a thread's slices.
struct Interval {
  uint32_t track = 0;
  std::string_view name;
  uint64_t begin = 0;
  uint64_t end = 0;
  const Gap* gap = nullptr;
  const Sample* sample = nullptr;
};

/// Calls come in time order, except for interval(), which comes when the interval's end is known.
class Visitor {
 public:
  using Edge = trace::Edge;
  using Event = trace::Event;
  using EventClass = trace::EventClass;
  using Interval = trace::Interval;
  using Process = trace::Process;
  using Sample = trace::Sample;
  using Slice = OpenSlice;
  using Thread = trace::Thread;

  virtual ~Visitor() = default;

  /// Whether Edge::whole should have the fields of a span's beginning, which costs a copy of each.
  virtual bool needs_fields() const { return false; }

  // Called for each selected event, including notes, stalls and context switches. Losses go to gap().
  // `ended` is the slice that the event ends, or null.
  virtual void record(Thread&, const Event&, const TraceInfo&, const CallTree::Slice* /*ended*/) {}
  virtual void gap(Thread&, const Gap&, const TraceInfo&) {}
  /// Each selected sample of the profiler, just before record(). The thread has been introduced.
  virtual void sample(Thread&, const Event&, const Sample&) {}
  /// Every `shmtrace:*` event, also those outside the selection.
  virtual void note(Thread&, const Event&) {}

  // Slices nest strictly. During both calls, the thread's `depth` is the slice's index.
  virtual void begin(Thread&, Slice&, const Edge&) {}
  virtual void end(Thread&, Slice&, const Edge&) {}
  // A span that other spans keep splitting does not begin on its thread again. It goes on, on a track of its
  // own, and stays among the thread's `slices` until end_aside().
  virtual void begin_aside(Thread&, Slice&, uint32_t /*track*/, const Edge&) {}
  virtual void end_aside(Thread&, Slice&, uint32_t /*track*/, const Edge&) {}
  /// The last call for a slice, however it was split. The edge has `whole`, whose `depth` is the slice's
  /// index.
  virtual void complete(Thread&, Slice&, const Edge&) {}

  // For timelines. Each process, thread and track is introduced before it is used; a thread and its tracks
  // again when its name changes. Tracks count from 1, and those of a whole process come with its thread 0.
  virtual void introduce(const Process&) {}
  virtual void introduce(const Thread&) {}
  virtual void introduce_track(const Thread&, uint32_t /*track*/, const std::string& /*name*/) {}
  virtual void introduce_counter(const Process&, uint32_t /*track*/, const std::string& /*name*/) {}
  /// `is_lone_end`: it ends a slice whose beginning the trace lacks. A flow is an instant too.
  virtual void instant(Thread&, const Event&, bool /*is_lone_end*/) {}
  virtual void counter(Thread&, uint32_t /*track*/, const Event&) {}
  /// An async span has a track of its own for as long as it lasts. The thread is the one at that end.
  virtual void begin_async(Thread&, uint32_t /*track*/, const EventClass&, const Edge&) {}
  virtual void end_async(Thread&, uint32_t /*track*/, const EventClass&, const Edge&) {}
  virtual void interval(const Thread&, const Interval&) {}

  /// There are no more records. The calls that follow end what is still open.
  virtual void run_out() {}
  /// The last call that mentions a process. Its name is now final.
  virtual void forget(const Process&) {}
};

}  // namespace shmtrace::trace
