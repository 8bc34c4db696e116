// What the user of a TraceWriter chooses, and what it is told.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace shmtrace::trace {

struct Rotation {
  uint64_t size = 0;      ///< A chunk ends at the first commit that makes its streams this large. 0: never.
  uint64_t every_ns = 0;  ///< A chunk ends this long after its first data. 0: never.
  uint32_t keep = 0;      ///< How many chunks with data remain. 0: all.
  bool holds = false;     ///< Each finished chunk is held, as in chunk_holds.h.

  bool has_chunks() const { return size != 0 || every_ns != 0 || holds; }
};

struct TraceOptions {
  std::string directory{};
  std::string session{};
  uint64_t identity = 0;  ///< Only a writer with the same identity may resume the trace.
  Rotation rotation{};
  bool resume = false;
  std::optional<int64_t> clock_offset_ns{};  ///< CLOCK_REALTIME minus CLOCK_MONOTONIC. Default: as it is now.
  std::string host{};                        ///< Default: this one.
};

/// The directory holds a trace that TraceOptions::resume cannot go on with.
class CannotResume : public std::runtime_error {
 public:
  CannotResume(const std::string& directory, const std::string& cause)
      : std::runtime_error("cannot continue the trace in '" + directory + "': " + cause +
                           "; choose another directory") {}
};

struct TraceTotals {
  uint64_t events = 0;
  uint64_t lost = 0;
  uint64_t bytes = 0;  ///< Of streams, deleted chunks included.
};

}  // namespace shmtrace::trace
