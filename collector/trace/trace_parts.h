// Finds the directories and files of a trace for its reader.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/trace/lane_reader.h"

namespace shmtrace::collector {

struct LaneFile {
  LaneId id;
  uint64_t size = 0;  ///< What is to be read of it.
  LaneExtent measured{};
};

/// A directory with a `metadata`. Only those that span the current time are open, so there may be thousands.
struct Part {
  std::string directory;
  uint32_t recording = 0;
  std::vector<LaneFile> files{};
  uint64_t begin = 0;  ///< On its own clock.
  bool growing = false;
  bool is_read = false;
  /// If the next chunk is missing: when the one after the hole begins.
  std::optional<uint64_t> hole_until{};
};

std::vector<uint64_t> find_chunks(const std::string& directory);
std::optional<uint64_t> metadata_size(const std::string& directory);
bool is_being_written(const std::string& directory);
std::optional<uint64_t> chunk_number(std::string_view directory);
std::string missing_message(const std::string& path);
/// The checkpoint lists the lanes of the last chunk only.
void warn_of_missing_lanes(const std::string& directory, std::vector<std::string>& warnings);
std::string explain_no_trace(const std::string& directory);
/// Of a growing part it takes only whole packets.
void look_at_lanes(Part& part);
std::optional<uint64_t> begin_of_part(const Part& part);

}  // namespace shmtrace::collector
