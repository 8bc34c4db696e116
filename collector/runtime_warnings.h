// Puts into words what a process's runtime has to tell its user, since it prints nothing itself.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "shm/view/segment_file.h"

namespace shmtrace::collector {

/// Gives each warning once for each program, however many processes run it.
class RuntimeWarnings {
 public:
  /// `ring` is that of the session which the caller records.
  std::vector<std::string> take_new(const shm::SegmentFile& file, unsigned ring, bool has_losses);

 private:
  std::set<std::string> given_;
};

}  // namespace shmtrace::collector
