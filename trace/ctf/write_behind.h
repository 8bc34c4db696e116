// Keeps a large trace out of the page cache. Its old pages then serve for new ones, which costs far less than
// fresh memory does in a virtual machine, and the traced program's own files stay cached.
#pragma once

#include "trace/ctf/file.h"

namespace shmtrace::trace {

class WriteBehind {
 public:
  /// Call after each append. It only gives the kernel advice, and never waits for the data to be on disk.
  void file_grew(const File& file, uint64_t old_size, uint64_t new_size);

 private:
  uint64_t paused_until_ns_ = 0;
};

}  // namespace shmtrace::trace
