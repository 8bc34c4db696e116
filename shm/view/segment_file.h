// An open segment: checked, mapped, and with a private copy of its process's description.
#pragma once

#include <string>
#include <vector>

#include "shm/directory.h"
#include "shm/segment.h"
#include "shm/view/segment_view.h"

namespace shmtrace::shm {

class SegmentFile {
 public:
  /// Null if there is no such file. `directory` must outlive the result. Throws BadSegment.
  static std::unique_ptr<SegmentFile> open(int directory, const std::string& name, bool writable);

  SegmentFile(int directory, std::string name, int fd, const SegmentHeader& header, bool writable);

  const std::string& name() const { return name_; }
  SegmentName segment_name() const { return {id_, process_.identity.pid}; }
  const SegmentView& segment() const { return segment_; }
  SegmentHeader& header() const { return segment_.header(); }
  const ProcessInfo& process() const { return process_; }

  std::string executable() const { return std::string(segment_.text(process_.executable)); }
  /// Arguments with spaces or quotes in them are quoted as for a shell.
  std::string command_line() const;

  /// Whether the image is still running. Each call checks the lock again.
  bool alive() const;
  bool alive_when_opened() const { return alive_when_opened_; }
  /// The memory that the file took up when it was opened.
  uint64_t backed_bytes() const { return backed_bytes_; }
  /// Part of the file is missing, and reads as zeroes.
  bool cut_short() const { return cut_short_ || segment_.truncated(); }

  /// Returns the pid as this tool sees it, which differs if the process is in another pid namespace. Returns
  /// 0 if the process is gone.
  int32_t find_pid() const;
  /// Returns find_pid() while the process runs, and afterwards the pid that it saw for itself.
  int32_t visible_pid() const;

 private:
  int directory_;
  std::string name_;
  SegmentView segment_;
  uint64_t id_;
  ProcessInfo process_;
  uint64_t backed_bytes_ = 0;
  bool alive_when_opened_;
  bool cut_short_ = false;
};

/// The names in a directory, without "." and "..".
std::vector<std::string> list_directory(int directory);
/// The names of a directory's segments. Throws std::runtime_error if the directory cannot be listed.
std::vector<std::string> list_segments(int directory);

}  // namespace shmtrace::shm
