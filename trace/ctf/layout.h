// The names in a trace directory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/ctf/format.h"

namespace shmtrace::trace {

inline constexpr const char* kMetadataName = "metadata";
/// The subfolder for all that is not CTF: babeltrace2 takes any file beside `metadata` for a stream.
inline constexpr const char* kExtrasName = "shmtrace";

struct LaneId {
  LaneKind kind{};
  uint64_t index = 0;
  auto operator<=>(const LaneId&) const = default;
};

std::string lane_name(LaneId lane);
std::optional<LaneId> parse_lane_name(std::string_view name);

/// Chunks count from 1.
std::string chunk_name(uint64_t number);
std::optional<uint64_t> parse_chunk_name(std::string_view name);

/// A trigger's traces, which count from 1 too.
inline constexpr std::string_view kSnapshotPrefix = "snapshot-";
std::string snapshot_name(uint64_t number);

inline std::string join_path(const std::string& directory, std::string_view name) {
  return directory + (directory.ends_with('/') ? "" : "/") + std::string(name);
}

}  // namespace shmtrace::trace
