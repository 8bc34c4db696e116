// Queues the held chunks, releases them, and tells `status` how the command is doing.
#include "collector/chunk_command.h"

#include <fmt/core.h>

#include <utility>

#include "base/log.h"
#include "trace/ctf/checkpoint.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/trace_directory.h"

namespace shmtrace::collector {

ChunkCommand::ChunkCommand(const std::string& command, std::string trace, uint32_t keep)
    : command_("--on-chunk", command), trace_(std::move(trace)), keep_(keep), lock_(trace_) {
  // Every trace numbers its chunks from 1, so a place that receives several needs this to keep them apart.
  if (const auto checkpoint = trace::read_checkpoint(trace_))
    command_.set_variable(fmt::format("SHMTRACE_TRACE_ID={:016x}", checkpoint->seed[0]));
  command_.pass_descriptor(lock_.descriptor());
  if (!lock_.try_lock())
    base::log_warning("the command of --on-chunk waits for that of an earlier collector to end");
}

void ChunkCommand::poll(uint64_t current, shm::SessionLive& live) {
  current_ = current;
  step();
  publish(live);
}

void ChunkCommand::step() {
  if (lock_.is_held() && queued_until_ == current_ && command_.unfinished() == 0) return;
  // The paths would name the chunks of another trace.
  if (!lock_.is_in_place()) {
    if (!std::exchange(is_gone_, true))
      base::log_warning(
          fmt::format("{} was moved or removed, so the command of --on-chunk gets no more chunks", trace_));
    command_.drop_waiting();
    return command_.poll();
  }
  if (!lock_.try_lock()) return;
  if (const uint64_t first_new = std::exchange(queued_until_, current_); first_new != current_) {
    for (const uint64_t chunk : trace::held_chunks(trace_)) {
      if (chunk < first_new || chunk >= current_) continue;
      command_.add(trace::join_path(trace_, trace::chunk_name(chunk)), [this, chunk] {
        if (lock_.is_in_place()) trace::release_chunk(trace_, chunk);
        remove_expired();
      });
    }
  }
  command_.poll();
}

uint32_t ChunkCommand::unfinished() const {
  return lock_.is_held() || !lock_.is_in_place() ? command_.unfinished()
                                                 : static_cast<uint32_t>(trace::held_chunks(trace_).size());
}

void ChunkCommand::wait_briefly(shm::SessionLive& live) {
  const uint64_t deadline = shm::monotonic_ns() + 10 * shm::kSecond;
  while (unfinished() != 0 && shm::monotonic_ns() < deadline) {
    live.heartbeat.fetch_add(1);
    TraceCommand::pause();
    poll(current_, live);
  }
  remove_expired();
  // So that what follows the `destroy` can have the directory at once.
  if (unfinished() == 0) lock_.unlock();
}

void ChunkCommand::finish() {
  if (unfinished() == 0 && !lock_.is_held()) return;
  for (step(); unfinished() != 0; step()) TraceCommand::pause();
  remove_expired();
  lock_.unlock();
}

void ChunkCommand::publish(shm::SessionLive& live) const {
  live.commands_failed.store(command_.failed(), std::memory_order_relaxed);
  live.commands_unfinished.store(unfinished(), std::memory_order_relaxed);
}

// The current chunk does not count, since it may stay empty.
void ChunkCommand::remove_expired() const {
  if (!lock_.is_held() || !lock_.is_in_place()) return;
  for (const std::string& chunk : trace::expired_chunks(trace_, current_ - 1, keep_))
    trace::remove_chunk(chunk);
}

}  // namespace shmtrace::collector
