// The index by which --from skips the start of a trace. It is disposable: readers answer the same without it,
// and build it if the collector has left none.
//
// For points some way apart, it lists the places of the few earlier events that a Selector still needs there:
// the notes, the beginnings of what is open, and what is InForce. A reader visits those, so it reaches the
// point in the same state as one that has read everything. Gaps are in lanes of their own, which are always
// read whole.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/ctf/trace_reader.h"
#include "trace/seek/needed_places.h"

namespace shmtrace::trace {

class SeekIndex {
 public:
  static constexpr uint64_t kEventsPerPoint = 1 << 17;
  /// A smaller trace is read in less time than an index would save.
  static constexpr uint64_t kLeastIndexedBytes = uint64_t{4} << 20;

  class Builder;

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

/// Takes a trace's records in the order in which a reader gives them. Events that change nothing in
/// NeededPlaces may be left out.
class SeekIndex::Builder {
 public:
  explicit Builder(uint64_t events_per_point) : events_per_point_(events_per_point) {}

  void add(const Event& event, const Place& place);
  void add(const Gap& gap) { needed_.add(gap); }
  /// Says that a lane has been read up to the event at `place`, which took so many more `events`.
  void pass(const Place& place, uint64_t events);
  /// Adds a point here if one is due, and returns whether it did.
  bool offer_point();

  const SeekIndex& index() const { return index_; }
  const NeededPlaces& needed() const { return needed_; }
  /// The number of places that a point would now have a reader visit.
  size_t stops() const { return index_.notes_.size() + needed_.bound() + last_in_lanes_.size(); }

 private:
  void thin_out();

  uint64_t events_per_point_;
  SeekIndex index_;
  NeededPlaces needed_;
  std::map<Place, Place> last_in_lanes_;  ///< By a place that names only the lane.
  Place* last_ = nullptr;
  uint64_t time_ = 0;
  uint64_t events_ = 0;  ///< Since the last point.
  size_t places_in_points_ = 0;
};

/// For a reader of these directories. Uses each trace's index, after building it if the trace has none, is
/// large and is this user's own. Empty if all must be read from their starts.
Shortcut find_shortcut(const std::vector<std::string>& directories, const TraceReader& reader, uint64_t time,
                       const std::function<void(double)>& on_progress);

}  // namespace shmtrace::trace
