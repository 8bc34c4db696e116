// Events that get no packet of their own thread's. They wait here to be sorted into the merged lanes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/ctf/byte_buffer.h"
#include "trace/ctf/event.h"
#include "trace/ctf/trace_store.h"

namespace shmtrace::trace {

class HeldEvents {
 public:
  void add(Origin origin, uint32_t id, uint64_t time, std::string_view payload) {
    entries_.push_back({time, payloads_.size(), uint32_t(payload.size()), id, origin});
    payloads_.append(payload);
  }

  bool empty() const { return entries_.empty(); }
  size_t memory() const { return entries_.size() * sizeof(Entry) + payloads_.size(); }

  /// Writes and forgets all events. Adds at most one lane.
  void write_to(TraceStore& store);

 private:
  struct Entry {
    uint64_t time;
    size_t offset;
    uint32_t size;
    uint32_t id;
    Origin origin;
  };

  /// Writes one packet from the start of `sorted`, and returns how many events it took.
  size_t write_packet(TraceStore& store, std::span<const Entry> sorted);

  std::vector<Entry> entries_;
  std::string payloads_;
  ByteBuffer packet_;
};

}  // namespace shmtrace::trace
