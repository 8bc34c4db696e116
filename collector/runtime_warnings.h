// Puts into words what a process's runtime has to tell its user, since it prints nothing itself.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "shm/view/shared_directory.h"

namespace shmtrace::collector {

/// Gives each warning once for each program, however many processes run it.
class RuntimeWarnings {
 public:
  /// `ring` is that of the session which the caller records.
  std::vector<std::string> take_new(const shm::SegmentFile& file, unsigned ring, bool has_losses);
  /// What the session asks for that the process's runtime is too old to do.
  std::vector<std::string> take_outdated(const shm::SharedDirectory& directory, uint64_t session,
                                         const shm::SegmentFile& file);

 private:
  std::vector<std::string> word_new(const shm::SegmentFile& file, const std::vector<std::string>& texts);

  std::set<std::string> given_;
};

}  // namespace shmtrace::collector
