// Starts a session's collector in the background.
#pragma once

#include <string>

#include "ctl/control/requests.h"
#include "shm/view/shared_directory.h"

namespace shmtrace::ctl {

/// Where a trace goes. Zero turns a kind of rotation off.
struct Output {
  std::string directory;
  uint64_t rotate_size = 0;
  uint64_t rotate_every_ns = 0;
  uint64_t keep = 0;
  bool replace = false;             ///< Remove a trace that is already in the directory.
  std::string on_chunk{};           ///< A command for each finished chunk.
  std::string working_directory{};  ///< The command's, if not ours.

  /// The ring of a session with this output, which may have no directory. Throws std::invalid_argument if the
  /// two make no sense.
  shm::RingSettings ring_settings(const RingRequest& ring) const;
};

/// Returns once the collector is ready; it is then no child of the caller's. Throws with the collector's own
/// message.
void launch_collector(const shm::SharedDirectory& directory, const std::string& session,
                      const Output& output);

}  // namespace shmtrace::ctl
