// Finds the processes that join a session, for a tool that reads its rings as they are written.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "shm/view/shared_directory.h"
#include "shm/view/unreached.h"

namespace shmtrace::collector {

class Arrivals {
 public:
  /// Gets the segment, the session's ring in it, and a time just before the segment was opened.
  using Take = std::function<void(std::unique_ptr<shm::SegmentFile>, unsigned, uint64_t)>;

  /// `warn` is told of invalid and unreadable segments.
  Arrivals(const shm::SharedDirectory& directory, bool writable, shm::Warn warn)
      : directory_(directory), writable_(writable), warn_(std::move(warn)) {}

  /// Passes each of the session's segments to `take` once, also those of dead processes. It returns at once
  /// if no process has announced itself, unless `thorough` is set.
  void look(uint64_t session, const Take& take, bool thorough = false);

  /// Makes look() pass over the segments that exist now, for a session whose processes have yet to start.
  void ignore_existing();
  /// The processes whose segments could not be read at the last look(). Each look tries them again.
  std::vector<shm::Unreached> unreached() const;
  bool reaches_all() const { return unreached_.empty(); }

 private:
  bool offer(shm::SegmentName name, uint64_t session, const Take& take);

  const shm::SharedDirectory& directory_;
  bool writable_;
  shm::Warn warn_;
  std::optional<uint32_t> count_;
  std::map<uint64_t, shm::SegmentName> settled_;  ///< By id: segments that need no second look.
  std::map<uint64_t, shm::Unreached> unreached_;  ///< By the id of the segment.
};

}  // namespace shmtrace::collector
