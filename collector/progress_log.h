// Keeps the trace and the segments in step through a collector's death.
//
// A round's changes to the segments' Progress words are saved with the trace's commit, and only then made.
// The next collector cuts the trace back to that commit and makes them again, so no event is lost or written
// twice. The commit also carries what the next collector needs and the segments do not hold.
#pragma once

#include <optional>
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
  /// Saves the latest timestamp of each of the feed's writers, if it is after `since_ns`.
  void add_times(ProcessFeed& feed, uint64_t since_ns);
  /// Returns the bytes to commit with the trace. `evicted` is LiveHeader::evicted, as far as it has been
  /// reported.
  std::string bytes(uint32_t evicted) const;
  /// Stores the progress words in the segments, and empties the log.
  void apply();

  /// Stores the progress words from an earlier result of bytes().
  static void replay(std::string_view bytes, const shm::SharedDirectory& directory, uint64_t session);

  /// Keeps the feed's next events from being dated before those already in the trace. Two collectors convert
  /// ticks slightly differently.
  static void restore_times(std::string_view bytes, ProcessFeed& feed);
  static std::optional<uint32_t> evicted_in(std::string_view bytes);

 private:
  // Special offsets, for entries that are not progress words. Their value is in `after`. A kTime entry has
  // its writer's index in `before`.
  static constexpr uint32_t kTime = UINT32_MAX;
  static constexpr uint32_t kEvicted = UINT32_MAX - 1;

  struct Entry {
    uint64_t segment;
    int32_t pid;
    uint32_t offset;
    uint64_t before;
    uint64_t after;
  };

  std::vector<Entry> entries_;
  std::vector<Entry> times_;
  std::vector<shm::Progress*> words_;
};

}  // namespace shmtrace::collector
