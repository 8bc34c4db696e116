// How a reader skips the start of a trace: it visits a few events there, and then reads on.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace shmtrace::trace {

/// Where an event lies in a trace's files, with all that is needed to decode it alone. A seek index stores
/// these.
struct Place {
  uint32_t part = 0;  ///< The chunk, counted from 0.
  uint32_t lane_kind = 0;
  uint64_t lane_index = 0;
  uint64_t packet = 0;  ///< Offsets in the lane's file.
  uint64_t offset = 0;
  uint64_t time = 0;
  auto operator<=>(const Place&) const = default;

  bool is_in_lane_of(const Place& other) const {
    return part == other.part && lane_kind == other.lane_kind && lane_index == other.lane_index;
  }
};
static_assert(sizeof(Place) == 40);

struct Stop {
  Place place;
  bool is_given = false;  ///< If not, the event only marks where its lane goes on.
};

/// Sorted by place. A lane gives the events at its stops, and then all that follows the last of them. A lane
/// with no stops is read whole.
using Shortcut = std::vector<Stop>;

}  // namespace shmtrace::trace
