// Reads snapshots that have events in common as one trace, in which each event and each loss comes once.
#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/ctf/event_copy.h"
#include "trace/ctf/event_ranges.h"
#include "trace/ctf/record.h"

namespace shmtrace::trace {

/// Takes the ranges of some traces. Gives each trace the index of the first that it has events in common
/// with, directly or through others; or else its own.
std::vector<size_t> group_by_common_events(std::span<const std::vector<EventRange>> traces);

/// It counts each thread's events in each snapshot to learn their numbers, and lets through the first copy of
/// each. The snapshots' own gaps are replaced by gaps for what none of them holds.
class JoinedSnapshots {
 public:
  /// The ranges must have the origins and the times that the reader gives out.
  void add_part(size_t part, std::vector<EventRange> ranges);
  /// Call it after the last add_part().
  void find_gaps();
  bool is_used() const { return !parts_.empty(); }

  /// Give it every record. True if that is not to be given out, or not yet.
  bool holds_back(const Record& record, size_t part);
  /// A record to give out before any at `time`, or null. Sets `part` to the one that it is from.
  const Record* next_before(uint64_t time, size_t& part);

 private:
  struct Writer {
    struct Stretch {
      uint64_t end_number;
      uint64_t begin;
      uint64_t end;
    };
    std::map<uint64_t, Stretch> held;                 ///< By first number. After find_gaps(), no two touch.
    std::vector<std::pair<size_t, EventRange>> lost;  ///< With their parts.
    uint64_t next = 0;                                ///< Events with lower numbers have been given out.

    /// The number of the event that is to be given out next.
    uint64_t awaited() const;
  };
  struct Numbers {
    Writer* writer;
    uint64_t next;
    uint64_t end;
  };
  /// One thread in one snapshot.
  struct Thread {
    std::deque<Numbers> usual;
    std::multimap<uint64_t, Numbers> by_time;  ///< The events of its other writers.
  };
  /// Snapshots date one event a little differently, so the first of a later snapshot may come before its
  /// predecessor in an earlier one.
  struct Early {
    Writer* writer;
    uint64_t number;
    size_t part;
    EventCopy event;
  };
  struct RecentNote {
    const EventClass* type;
    Origin origin;
    uint64_t time;
    uint64_t values_hash;
    size_t part;
  };

  void find_gaps_of(Writer& writer);
  bool is_repeated_note(const Event& note, size_t part);
  bool is_repeated_from_kernel(Origin origin, uint64_t time, size_t part);

  std::map<size_t, std::map<Origin, Thread>> parts_;
  std::map<std::tuple<uint64_t, uint32_t, std::string>, Writer>
      writers_;                                           ///< By ring, writer and, with kNoWriter, cause.
  std::multimap<uint64_t, std::pair<size_t, Gap>> gaps_;  ///< By their beginnings.
  std::list<Early> early_;
  std::deque<RecentNote> recent_notes_;
  uint64_t kernel_time_ = 0;
  std::map<Origin, size_t>
      kernel_parts_;  ///< For each thread, the first part with a record at `kernel_time_`.
  uint64_t now_ = 0;
  EventCopy given_event_;
  Record given_;
};

}  // namespace shmtrace::trace
