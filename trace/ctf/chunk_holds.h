// Marks the finished chunks that must not be deleted yet, because a command has still to succeed for them.
//
// A mark is an empty file in the trace's own subfolder. So it outlives a collector, and is not copied with a
// chunk.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shm/system.h"

namespace shmtrace::trace {

void hold_chunk(const std::string& trace, uint64_t chunk);
void release_chunk(const std::string& trace, uint64_t chunk);
/// Oldest first.
std::vector<uint64_t> held_chunks(const std::string& trace);

/// The chunks that are not held, and not among the `keep` that end with `newest`. There are none if `keep` is
/// 0.
std::vector<std::string> expired_chunks(const std::string& trace, uint64_t newest, uint32_t keep);

/// Whoever runs commands for a trace's chunks has this, and may do so long after the trace has ended. A
/// command inherits it, so that it outlives a collector that is killed.
class CommandLock {
 public:
  explicit CommandLock(const std::string& trace);

  bool try_lock();
  /// Also takes it from anything that a command left running.
  void unlock();
  bool is_held() const { return is_held_; }
  /// False once the trace has been moved or removed.
  bool is_in_place() const;
  int descriptor() const { return folder_.get(); }

 private:
  std::string path_;
  shm::Fd folder_;
  bool is_held_ = false;
};

/// Throws if commands are still at work on the trace, whose paths must then stay what they are.
void require_no_commands(const std::string& trace);

}  // namespace shmtrace::trace
