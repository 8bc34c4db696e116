// Keeps the trace and the segments in step through a collector's death.
//
// A round's changes to the segments' Progress words are saved with the trace's commit, and only then made.
// The next collector cuts the trace back to that commit and makes them again, so no event is lost or written
// twice.
#pragma once

#include <string>
#include <vector>

#include "collector/drain/process_feed.h"
#include "shm/view/shared_directory.h"

namespace shmtrace::collector {

class ProgressLog {
 public:
  /// Takes the feed's advances. The feed must live until apply().
  void add(ProcessFeed& feed);
  bool empty() const { return entries_.empty(); }
  /// What to commit with the trace.
  std::string_view bytes() const;
  /// Makes the changes, and empties the log.
  void apply();

  /// Makes the changes in what bytes() once gave.
  static void replay(std::string_view bytes, const shm::SharedDirectory& directory, uint64_t session);

 private:
  struct Entry {
    uint64_t segment;
    int32_t pid;
    uint32_t offset;
    uint64_t before;
    uint64_t after;
  };

  std::vector<Entry> entries_;
  std::vector<shm::Progress*> words_;
};

}  // namespace shmtrace::collector
