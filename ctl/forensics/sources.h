// Finds the segments and rings that a command is to read.
#pragma once

#include <deque>

#include "collector/drain/snapshot.h"

namespace shmtrace::ctl {

std::vector<collector::RingSource> rings_of_session(const shm::SharedDirectory& directory, uint64_t session,
                                                    const shm::Warn& warn, size_t* unreadable = nullptr);
/// Throws unless `unreadable`, a count of segments that could not be opened or mapped, is 0.
void require_all_read(size_t unreadable);

/// The ring of the named session or, with no name, the one that holds the most events. kMaxRings if none was
/// ever used.
unsigned choose_ring(const shm::SegmentFile& file, const std::string& session, const shm::Warn& warn);

bool names_directory(const std::string& target);
/// Makes the folder and its parents. Throws unless it can then be written, or if it holds a trace.
void prepare_folder(const std::string& path);

/// Reads only, and needs no control object, so it works on a copy of a directory, wherever that came from. It
/// must outlive what it finds.
class SegmentFinder {
 public:
  SegmentFinder(const std::string& user, shm::Warn warn);

  const std::string& default_directory() const { return path_; }

  /// A target is a pid, a segment's name or path, or a directory; none means the default directory. Oldest
  /// first. Throws if a pid or a segment is not there, or if the only target is an unsound segment.
  std::vector<std::unique_ptr<shm::SegmentFile>> find(const std::vector<std::string>& targets);

  /// How many of the segments that were left out may be sound.
  size_t unreadable() const { return unreadable_; }

 private:
  int open_folder(const std::string& path);
  std::vector<std::unique_ptr<shm::SegmentFile>> find_one(const std::string& target);

  uid_t owner_;
  std::string path_;
  shm::Warn warn_;
  std::deque<shm::Fd> folders_;
  size_t unreadable_ = 0;
};

}  // namespace shmtrace::ctl
