// The bytes of a stream file. tsdl.cc declares the same layout to other CTF readers.
//
//   thread lane   PacketHeader Origin (header payload)...
//   merged lane   PacketHeader (header Origin payload)...
//   lost lane     PacketHeader LossContext cause NUL
//
// An event header, lowest bits first, is compact or extended:
//
//   id:12    time:20            the low bits of the time; less than the previous ones means one wrap
//   4095:12  id:20    time:64
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "shm/bytes.h"
#include "trace/ctf/event.h"

namespace shmtrace::trace {

static_assert(std::endian::native == std::endian::little, "structures are written as they lie in memory");

inline constexpr uint32_t kTraceFormatVersion = 1;
inline constexpr uint32_t kPacketMagic = 0xC1FC1FC1;

/// Also the CTF stream class id. Readers show events of equal time in this order, then by lane.
enum class LaneKind : uint32_t { kThread = 0, kMerged = 1, kLost = 2 };
inline constexpr size_t kLaneKinds = 3;

struct PacketHeader {
  uint32_t magic = kPacketMagic;
  LaneKind kind{};
  uint64_t lane = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t content_bits = 0;
  uint64_t packet_bits = 0;  ///< The same: packets have no padding.
};
static_assert(sizeof(PacketHeader) == 48 && sizeof(Origin) == 12);
inline constexpr size_t kThreadPacketHeaderBytes = sizeof(PacketHeader) + sizeof(Origin);

inline PacketHeader packet_header(LaneKind kind, uint64_t lane, uint64_t begin, uint64_t end, size_t bytes) {
  return {kPacketMagic, kind, lane, begin, end, bytes * 8, bytes * 8};
}

/// The context of a lost lane's packet: the count of all losses in the lane so far, an Origin, the cause.
inline constexpr size_t kLossContextBytes = sizeof(uint64_t) + sizeof(Origin);
inline constexpr size_t kMaxCauseBytes = 255;

inline constexpr unsigned kCompactIdBits = 12;
inline constexpr uint32_t kExtendedId = (1U << kCompactIdBits) - 1;
inline constexpr uint64_t kCompactTimeRange = uint64_t{1} << 20;
inline constexpr uint32_t kMaxClasses = 1U << 20;
inline constexpr size_t kCompactHeaderBytes = 4;
inline constexpr size_t kExtendedHeaderBytes = 12;

using shm::get;
using shm::put;

inline bool fits_compact_header(uint32_t id, uint64_t time, uint64_t previous) {
  return time - previous < kCompactTimeRange && id < kExtendedId;
}

inline char* put_compact_header(char* out, uint32_t id, uint64_t time) {
  return put(out, id | uint32_t(time << kCompactIdBits));
}

inline char* put_event_header(char* out, uint32_t id, uint64_t time, uint64_t previous) {
  if (fits_compact_header(id, time, previous)) return put_compact_header(out, id, time);
  return put(put(out, kExtendedId | (id << kCompactIdBits)), time);
}

/// Reads the header at `in` and advances `time` from the previous event's. Null if it passes `end`.
inline const char* get_event_header(const char* in, const char* end, uint32_t& id, uint64_t& time) {
  if (size_t(end - in) < kCompactHeaderBytes) return nullptr;
  const auto word = get<uint32_t>(in);
  id = word & kExtendedId;
  if (id != kExtendedId) {
    time += ((word >> kCompactIdBits) - time) & (kCompactTimeRange - 1);
    return in + kCompactHeaderBytes;
  }
  if (size_t(end - in) < kExtendedHeaderBytes) return nullptr;
  id = word >> kCompactIdBits;
  time = get<uint64_t>(in + kCompactHeaderBytes);
  return in + kExtendedHeaderBytes;
}

}  // namespace shmtrace::trace
