// Finds the directories and files of some traces for their reader, also those that a live trace gains.
#pragma once

#include <sys/types.h>

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "trace/ctf/event_ranges.h"
#include "trace/ctf/lane_reader.h"
#include "trace/ctf/stream_sizes.h"

namespace shmtrace::trace {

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
  /// If the next chunk is missing: when the one after the hole begins.
  std::optional<uint64_t> hole_until{};
  /// Set if it is a snapshot that has events in common with another. Those are one recording.
  std::shared_ptr<const std::vector<EventRange>> ranges{};

  std::string path_of(LaneId lane) const { return join_path(directory, lane_name(lane)); }
};

/// Times are on the common clock.
class TraceParts {
 public:
  /// Throws if a directory is not a trace.
  TraceParts(const std::vector<std::string>& directories, bool follow);

  size_t size() const { return parts_.size(); }
  const Part& operator[](size_t index) const { return parts_[index]; }
  const std::deque<Recording>& recordings() const { return recordings_; }
  uint32_t recording_of(Origin origin) const;
  const std::optional<TwinChunks>& twin_chunks() const { return twin_chunks_; }
  bool may_have_holes() const { return may_have_holes_; }

  /// For a time on the part's own clock.
  uint64_t common_time(const Part& part, uint64_t time) const;
  uint64_t end_time();

  /// A part that was the last of a live trace.
  struct Change {
    size_t part = 0;
    bool is_deleted = false;
  };
  /// Looks at the live traces again. New parts go at the end.
  std::vector<Change> refresh();
  bool is_live() const { return !followed_.empty(); }
  /// Only while is_live().
  uint64_t live_time() const;

  std::vector<std::string>& warnings() { return warnings_; }
  /// Each message is given once.
  void warn(const std::string& message);
  void warn_deleted(const std::string& directory);

 private:
  /// A trace whose writer is alive.
  struct Followed {
    std::string directory;
    size_t part = 0;
    uint64_t chunk = 0;
  };

  void add_directories(const std::vector<std::string>& directories, bool follow);
  /// If `recording` is given, the trace becomes a part of that one.
  void add_directory(const std::string& directory, bool follow, std::optional<uint32_t> recording);
  /// Returns the number of the last one.
  uint64_t add_chunks(const std::string& directory, const std::vector<uint64_t>& chunks, bool live);
  void add_part(const std::string& directory, uint32_t recording, bool growing);
  /// Throws if the directory is not one of our traces.
  uint32_t recording_for(const std::string& directory);
  void check_last_chunk(const std::string& directory);
  void check_streams(const std::string& directory, const StreamSizes& sizes);
  void share_one_clock();
  void find_holes();
  void mark_hole(size_t before, size_t after);
  Change refresh(Followed& trace, bool live);

  std::deque<Recording> recordings_;
  std::map<std::tuple<std::string, std::string, int64_t>, uint32_t> rotated_;
  std::deque<Part> parts_;
  std::set<std::pair<dev_t, ino_t>> added_;
  std::vector<Followed> followed_;
  size_t first_unmeasured_ = 0;
  uint64_t end_time_ = 0;
  bool may_have_holes_ = false;
  std::optional<TwinChunks> twin_chunks_;
  std::vector<std::string> warnings_;
};

/// Nothing if the directory has none.
std::optional<uint64_t> metadata_size(const std::string& directory);

}  // namespace shmtrace::trace
