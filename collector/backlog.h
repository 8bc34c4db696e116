// Bounds the shared memory that ended processes hold while they wait for the collector.
//
// A ring bounds one process. But short processes, one after another, can outrun the collector although none
// of them fills its ring. So their unread events count as one more ring, which is full at twice the session's
// budget or at 64 MiB, whichever is more. What happens then follows the session's --on-full: new writers wait
// or discard (SessionLive::is_backlogged), or the oldest processes' events are overwritten.
#pragma once

#include "collector/process_set.h"

namespace shmtrace::collector {

class Backlog {
 public:
  Backlog(shm::SessionLive& live, shm::RingSettings ring);
  ~Backlog();
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;

  /// Measures the backlog, and acts on it.
  void update(ProcessSet& processes);
  bool holds_writers() const { return holding_; }

 private:
  void hold_writers(bool hold, ProcessSet& processes);

  shm::SessionLive& live_;
  bool overwrites_;
  uint64_t limit_;
  bool holding_ = false;
};

}  // namespace shmtrace::collector
