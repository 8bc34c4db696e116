// Queues the held chunks, releases them, and tells `status` how the command is doing.
#include "collector/chunk_command.h"

#include <utility>

#include "trace/ctf/chunk_holds.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/trace_directory.h"

namespace shmtrace::collector {

ChunkCommand::ChunkCommand(const std::string& command, std::string trace, uint32_t keep)
    : command_("--on-chunk", command), trace_(std::move(trace)), keep_(keep) {}

void ChunkCommand::poll(uint64_t current, shm::SessionLive& live) {
  if (const uint64_t first_new = std::exchange(current_, current); first_new != current) {
    for (const uint64_t chunk : trace::held_chunks(trace_)) {
      if (chunk < first_new || chunk >= current) continue;
      command_.add(trace::join_path(trace_, trace::chunk_name(chunk)), [this, chunk] {
        trace::release_chunk(trace_, chunk);
        remove_expired();
      });
    }
  }
  command_.poll();
  publish(live);
}

void ChunkCommand::wait_briefly(shm::SessionLive& live) {
  const uint64_t deadline = shm::monotonic_ns() + 10 * shm::kSecond;
  command_.wait([&] {
    live.heartbeat.fetch_add(1);
    publish(live);
    return shm::monotonic_ns() < deadline;
  });
  remove_expired();
}

void ChunkCommand::finish() {
  command_.wait();
  remove_expired();
}

void ChunkCommand::publish(shm::SessionLive& live) const {
  live.commands_failed.store(command_.failed(), std::memory_order_relaxed);
  live.commands_unfinished.store(command_.unfinished(), std::memory_order_relaxed);
}

// The current chunk does not count, since it may stay empty.
void ChunkCommand::remove_expired() const {
  for (const std::string& chunk : trace::expired_chunks(trace_, current_ - 1, keep_))
    trace::remove_chunk(chunk);
}

}  // namespace shmtrace::collector
