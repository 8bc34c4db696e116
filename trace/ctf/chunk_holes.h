// Makes gaps for chunks that are missing, so that nothing before them is paired with something after.
#pragma once

#include <deque>
#include <map>

#include "trace/ctf/record.h"

namespace shmtrace::trace {

class ChunkHoles {
 public:
  /// Takes every record, to learn which processes are alive.
  void watch(const Record& record, uint32_t recording);
  /// `part` has been read, and the recording goes on only at `until`.
  void reach(size_t part, uint32_t recording, uint64_t until);
  /// The next gap that is due, or null. Sets `part` to the one that it follows.
  const Record* next(size_t& part);

 private:
  /// By recording, and then by process, with tid 0: whether the events are the scheduler's.
  std::map<uint32_t, std::map<Origin, bool>> alive_;
  uint64_t now_ = 0;
  std::deque<std::pair<size_t, Gap>> due_;
  Record given_;
};

}  // namespace shmtrace::trace
