// One event of a prebuilt provider: the structures that its probe reads, and the marker that it becomes.
#pragma once

#include <lttng/tracepoint-types.h>
#include <lttng/ust-events.h>

#include <cstdint>
#include <span>

#include "lib/include/shmtrace/detail/abi.h"
#include "shm/field.h"

namespace shmtrace::stand_in {

/// What to do with one value that a probe hands over.
struct Step {
  /// That of the length before an array, which the runtime records for itself.
  static constexpr shm::FieldType kIgnored{};

  shm::FieldType type;
  bool is_swapped;  ///< A scalar in network order.
  uint16_t place;   ///< Its offset in Draft::values.
  /// For a field that only filters see: its offset in the values that the probe prepares for those, and
  /// whether a length comes first there.
  uint16_t source;
  bool has_length;
};

/// The runtime's entry point that takes the event; see shmtrace_lttng_emit().
enum class Entry : uint8_t { kTwoWords, kFourWords, kListed, kDescribed };

struct Event {
  lttng_ust_event_recorder recorder;  ///< First, since a probe passes its address back.
  lttng_ust_event_common common;
  lttng_ust_channel_buffer buffer;
  lttng_ust_channel_common channel;
  lttng_ust_channel_buffer_ops operations;
  /// What a tracepoint calls if this is its only provider. A null `func` ends it.
  lttng_ust_tracepoint_probe probes[3];

  Entry entry;
  const Step* steps;
  std::span<const Step> unwritten;
  size_t most_bytes;  ///< That its strings and arrays can take in a Draft.
  const lttng_ust_event_desc* description;

  shmtrace_lttng_event marker;
  shmtrace_lttng_class marker_class;
  uint8_t level;

  bool is_packed() const { return entry <= Entry::kFourWords; }
};

/// Of one string or array. With a few bytes past its limit, the runtime can cut between characters.
inline constexpr size_t kMostCopied = shm::kMaxFieldBytes + 8;

/// The memory that describe_event() needs, a multiple of 8.
size_t size_of_event(const lttng_ust_event_desc& description);

/// Makes an Event at the start of that much zeroed memory. Null, after a warning, if it cannot be recorded.
Event* describe_event(const lttng_ust_event_desc& description, char* memory);

/// Fills in what the probe reads, once the runtime has listed the event's marker.
void connect_probe(Event& event);

}  // namespace shmtrace::stand_in
