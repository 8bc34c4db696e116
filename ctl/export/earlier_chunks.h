// Lets a chunk of a rotated trace be exported alone, with the results that it has in an export of the whole.
// The chunks before it are read first, for the spans and flows that began there.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

class EarlierChunks {
 public:
  EarlierChunks() = default;
  /// If the selection names only chunks, adds to it those that lie before them on the disk.
  explicit EarlierChunks(trace::Selection& selection);

  /// Whether the user named only chunks, so that the recording may go on after them.
  bool are_all_chunks() const { return are_all_chunks_; }
  /// Whether the reader's current record is from a chunk that was added.
  bool holds_current(const trace::SelectedReader& reader) const {
    return !added_.empty() && is_added(reader.current_directory());
  }

 private:
  bool is_added(const std::string& directory) const;

  bool are_all_chunks_ = false;
  std::set<std::string> added_;
  mutable const std::string* last_asked_ = nullptr;
  mutable bool last_answer_ = false;
};

}  // namespace shmtrace::ctl
