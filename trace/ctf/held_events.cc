// Holds events until they can be written in order of time.
#include "trace/ctf/held_events.h"

#include <algorithm>

#include "trace/ctf/format.h"
#include "trace/ctf/payload.h"

namespace shmtrace::trace {
namespace {

/// A packet ends with the event that makes it this large.
constexpr size_t kPacketBytes = size_t{256} * 1024;

}  // namespace

void HeldEvents::write_to(TraceStore& store) {
  const auto earlier = [](const Entry& a, const Entry& b) { return a.time < b.time; };
  if (!std::is_sorted(entries_.begin(), entries_.end(), earlier)) {
    std::stable_sort(entries_.begin(), entries_.end(), earlier);
  }
  for (std::span<const Entry> rest = entries_; !rest.empty();) rest = rest.subspan(write_packet(store, rest));
  entries_.clear();
  payloads_.clear();
}

// Each event goes to the first lane that can take it. Each lane then ends earlier than the one before it,
// which needs the fewest lanes, and puts a later event of equal time in the same lane or a later one.
size_t HeldEvents::write_packet(TraceStore& store, std::span<const Entry> sorted) {
  const std::span<const Lane> lanes = store.lanes(LaneKind::kMerged);
  const uint64_t begin = sorted.front().time;
  size_t lane = 0;
  while (lane < lanes.size() && lanes[lane].end > begin) ++lane;

  packet_.reserve(kPacketBytes + kExtendedHeaderBytes + sizeof(Origin) + kMaxPayloadBytes, 0);
  char* out = packet_.data() + sizeof(PacketHeader);
  uint64_t time = begin;
  size_t count = 0;
  for (const Entry& entry : sorted) {
    if (size_t(out - packet_.data()) >= kPacketBytes || (lane > 0 && entry.time >= lanes[lane - 1].end))
      break;
    out = put(put_event_header(out, entry.id, entry.time, time), entry.origin);
    out = std::copy_n(payloads_.data() + entry.offset, entry.size, out);
    time = entry.time;
    ++count;
  }
  const auto size = size_t(out - packet_.data());
  put(packet_.data(), packet_header(LaneKind::kMerged, lane, begin, time, size));
  store.append({LaneKind::kMerged, lane}, {.bytes = {packet_.data(), size}, .end = time, .events = count});
  return count;
}

}  // namespace shmtrace::trace
