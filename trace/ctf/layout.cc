// Makes and parses the names in a trace directory.
#include "trace/ctf/layout.h"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <charconv>

namespace shmtrace::trace {
namespace {

constexpr std::array<std::string_view, kLaneKinds> kLanePrefixes = {"thread-", "merged-", "lost-"};
constexpr size_t kLaneDigits = 2;
constexpr std::string_view kChunkPrefix = "chunk-";
constexpr size_t kChunkDigits = 6;
constexpr size_t kSnapshotDigits = 6;

std::string numbered(std::string_view prefix, uint64_t number, size_t width) {
  return fmt::format("{}{:0{}}", prefix, number, width);
}

std::optional<uint64_t> parse_numbered(std::string_view name, std::string_view prefix, size_t width) {
  if (!name.starts_with(prefix)) return std::nullopt;
  uint64_t number = 0;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  return numbered(prefix, number, width) == name ? std::optional(number) : std::nullopt;
}

}  // namespace

std::string lane_name(LaneId lane) {
  return numbered(kLanePrefixes[size_t(lane.kind)], lane.index, kLaneDigits);
}

std::optional<LaneId> parse_lane_name(std::string_view name) {
  for (size_t kind = 0; kind < kLaneKinds; ++kind) {
    if (const auto index = parse_numbered(name, kLanePrefixes[kind], kLaneDigits)) {
      return LaneId{LaneKind(kind), *index};
    }
  }
  return std::nullopt;
}

std::string chunk_name(uint64_t number) { return numbered(kChunkPrefix, number, kChunkDigits); }

std::optional<uint64_t> parse_chunk_name(std::string_view name) {
  return parse_numbered(name, kChunkPrefix, kChunkDigits);
}

std::string snapshot_name(uint64_t number) { return numbered(kSnapshotPrefix, number, kSnapshotDigits); }

}  // namespace shmtrace::trace
