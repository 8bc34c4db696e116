// The options and the summary line that all commands which write a trace share.
#pragma once

#include "base/command_line.h"
#include "collector/drain/trace_sink.h"

namespace shmtrace::collector {

inline constexpr base::Range kRotateSizeRange{4096};
inline constexpr base::Range kRotateEveryRange{shm::kMillisecond};
inline constexpr base::Range kKeepRange{1, UINT32_MAX};

struct StreamOptions {
  std::string output{};
  bool force = false;
  uint64_t rotate_size = 0;
  uint64_t rotate_every_ns = 0;
  uint64_t keep = 0;
  std::string on_chunk{};

  /// Returns the output option.
  base::Argument define(base::Command& command, const std::string& output_help);
  void define_on_chunk(base::Command& command);
  /// Throws std::invalid_argument if the options make no sense together.
  trace::Rotation rotation() const;
  std::string absolute_output() const;
};

/// Adds -o and --force alone.
base::Argument define_output(base::Command& command, std::string& output, bool& force,
                             const std::string& help);

/// Writes a path as an argument of a suggested command, so that a shell and shmtrace read it back as it is.
std::string path_argument(const std::string& path);

/// Like "3 lost (ring_full 2, vfork 1)".
std::string describe_losses(const uint64_t (&lost)[shm::kLossCauses]);
/// Like "1,200 events, 0 lost, 14 KiB in DIR".
std::string summarise(const Tally& tally, uint64_t bytes, const std::string& directory);

}  // namespace shmtrace::collector
