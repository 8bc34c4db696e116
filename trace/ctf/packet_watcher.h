// Lets another part of the collector see each packet that a trace's writer appends.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/ctf/class_table.h"
#include "trace/ctf/layout.h"

namespace shmtrace::trace {

struct WrittenPacket {
  uint64_t chunk = 0;  ///< 0 if the trace is not rotated.
  LaneId lane;
  uint64_t offset = 0;     ///< In the lane's file.
  std::string_view bytes;  ///< One packet or, in a lost lane, the two of one gap.
  uint64_t events = 0;
  bool may_have_notes = true;  ///< If false, it has only events that is_counted() accepts.
};

class PacketWatcher {
 public:
  /// The classes last as long as the writer.
  virtual void watch(const WrittenPacket& packet, const ClassTable& classes) = 0;

 protected:
  ~PacketWatcher() = default;
};

}  // namespace shmtrace::trace
