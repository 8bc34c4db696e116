// What a reader gives out: events and gaps.
#pragma once

#include <string>
#include <utility>
#include <variant>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// A gap comes at the time of its beginning. Where chunks are missing between two that are read, each process
/// has one with a count of 0.
using Record = std::variant<Event, Gap>;

inline uint64_t time_of(const Record& record) {
  const auto* event = std::get_if<Event>(&record);
  return event != nullptr ? event->time : std::get<Gap>(record).begin;
}

/// Two directories with the same chunk of one recording.
using TwinChunks = std::pair<std::string, std::string>;

}  // namespace shmtrace::trace
