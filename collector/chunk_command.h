// Gives each finished chunk to the command of --on-chunk, and lets --keep have it once that has succeeded.
#pragma once

#include <cstdint>
#include <string>

#include "collector/trace_command.h"
#include "shm/control.h"
#include "trace/ctf/chunk_holds.h"

namespace shmtrace::collector {

class ChunkCommand {
 public:
  ChunkCommand(const std::string& command, std::string trace, uint32_t keep);

  void log_to(std::string path) { command_.log_to(std::move(path)); }

  /// `current` is the chunk being written. It also takes up those that an earlier collector left, once that
  /// one's commands have ended.
  void poll(uint64_t current, shm::SessionLive& live);
  /// Waits for a short while, for the sake of the `destroy` that waits for the collector.
  void wait_briefly(shm::SessionLive& live);
  /// Waits for all. The session may be gone.
  void finish();

 private:
  void step();
  uint32_t unfinished() const;
  void publish(shm::SessionLive& live) const;
  void remove_expired() const;

  TraceCommand command_;
  std::string trace_;
  uint32_t keep_;
  trace::CommandLock lock_;
  bool is_gone_ = false;  // That has been said.
  uint64_t current_ = 0;
  uint64_t queued_until_ = 0;  // The chunks before this one have been queued.
};

}  // namespace shmtrace::collector
