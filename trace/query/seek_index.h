// The index by which --from skips the start of a trace. It is disposable: readers build it, and answer the
// same without it.
//
// For points some way apart, it lists the places of the few earlier events that a Selector still needs there:
// the notes, the beginnings of what is open, and what is InForce. A reader visits those, so it reaches the
// point in the same state as one that has read everything. Gaps are in lanes of their own, which are always
// read whole.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "trace/ctf/trace_reader.h"

namespace shmtrace::trace {

class SeekIndex {
 public:
  static constexpr uint64_t kEventsPerPoint = 1 << 17;

  /// Reads the whole trace from a new reader. `on_progress` gets the share that is done.
  static SeekIndex build(TraceReader& reader, uint64_t events_per_point,
                         const std::function<void(double)>& on_progress);
  /// Nothing if the trace has no index, or one that is damaged or was made for another `fingerprint`.
  static std::optional<SeekIndex> load(const std::string& directory, uint64_t fingerprint);
  /// Replaces the trace's index atomically. Throws std::runtime_error.
  void save(const std::string& directory, uint64_t fingerprint) const;

  /// The way to the last point before `time`; empty if there is none.
  Shortcut shortcut_to(uint64_t time) const;

 private:
  struct Point {
    uint64_t time = 0;   ///< Of the last event before it.
    uint64_t notes = 0;  ///< How many of `notes_` come before it.
    std::vector<Place> needed{};
    std::vector<Place> last_in_lanes{};
  };

  std::vector<Place> notes_;
  std::vector<Point> points_;
};

/// Uses the trace's index. If it has none, is large and is this user's own, builds one first. Empty if the
/// trace must be read from its start.
Shortcut find_shortcut(const std::string& directory, const TraceReader& reader, uint64_t time,
                       const std::function<void(double)>& on_progress);

}  // namespace shmtrace::trace
