// Tracks live processes, and queues a gap for each where a chunk is missing.
#include "trace/ctf/chunk_holes.h"

#include <algorithm>

namespace shmtrace::trace {

void ChunkHoles::watch(const Record& record, uint32_t recording) {
  now_ = time_of(record);
  const auto* event = std::get_if<Event>(&record);
  if (event == nullptr) return;
  const EventClass& type = *event->type;
  const Origin process{event->origin.pid, 0, event->origin.image};
  if (ends_image(type) || (type.role == Role::kThreadExit && event->origin.tid == process.pid)) {
    alive_[recording].erase(process);
  } else if (!is_note(type) && !is_stack_sample(type)) {
    alive_[recording].try_emplace(process, true).first->second &= is_switch(type);
  }
}

void ChunkHoles::reach(size_t part, uint32_t recording, uint64_t until) {
  for (const auto& [process, is_sched] : alive_[recording])
    due_.emplace_back(part,
                      Gap{process, now_, std::max(now_, until), 0, is_sched ? "sched" : "missing_chunk"});
  alive_.erase(recording);
}

const Record* ChunkHoles::next(size_t& part) {
  if (due_.empty()) return nullptr;
  part = due_.front().first;
  given_ = std::move(due_.front().second);
  due_.pop_front();
  return &given_;
}

}  // namespace shmtrace::trace
