// What a trace's writer knew at its last commit: all that another needs in order to go on.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/ctf/format.h"
#include "trace/ctf/metadata.h"
#include "trace/ctf/trace_options.h"

namespace shmtrace::trace {

struct Lane {
  uint64_t size = 0;       ///< Of its file.
  uint64_t end = 0;        ///< The time at which its last packet ends.
  uint64_t discarded = 0;  ///< In a lost lane: the events counted so far.

  /// The `end` of a lane whose file was cut or deleted under the writer. No packet can follow that time.
  static constexpr uint64_t kAbandoned = UINT64_MAX;
};

struct Checkpoint {
  uint64_t sequence = 0;
  uint64_t identity = 0;
  std::array<uint64_t, 2> seed{};  ///< Random; the chunks' ids and UUIDs come from it.
  uint64_t chunk = 0;              ///< 0: the trace is not rotated.
  uint64_t chunk_first_write = 0;  ///< CLOCK_MONOTONIC.
  TraceTotals totals;
  TraceInfo info;
  std::array<std::vector<Lane>, kLaneKinds> lanes;  ///< Of the current chunk.
  std::string progress;
};

/// Checkpoints go to two files in turn, so that a torn write leaves the one before it whole.
inline constexpr size_t kCheckpointFiles = 2;
std::string checkpoint_path(const std::string& directory, size_t file);

/// Replaces `out` with the bytes for the start of a checkpoint file.
void encode_checkpoint(const Checkpoint& checkpoint, std::string& out);

/// The latest whole checkpoint of the trace in `directory`.
std::optional<Checkpoint> read_checkpoint(const std::string& directory);

}  // namespace shmtrace::trace
