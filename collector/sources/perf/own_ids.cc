// Finds a thread's own ids in /proc.
#include "collector/sources/perf/own_ids.h"

#include <fmt/core.h>

#include <string>

#include "collector/sources/perf/proc_files.h"
#include "shm/clock.h"
#include "shm/directory.h"
#include "shm/segment.h"
#include "shm/text.h"

namespace shmtrace::collector {
namespace {

// 0 if the thread is gone. The line lists its ids from our namespace inwards.
int32_t innermost_id_of(int32_t tid) {
  const std::string status = proc_file_text(tid, "status");
  for (std::string_view rest = status; !rest.empty();) {
    const std::string_view line = shm::take_until(rest, '\n');
    if (line.starts_with("NSpid:\t"))
      return static_cast<int32_t>(shm::leading_number(line.substr(line.rfind('\t') + 1)));
  }
  return 0;
}

}  // namespace

OwnIds::Process& OwnIds::process_of(int32_t pid) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  Process& process = entry->second;
  if (is_new) {
    const uint64_t found = shm::process_status(pid).identity.pid_namespace;
    process = {.pid_namespace = found != our_namespace_ ? found : 0, .first_look_ns = shm::monotonic_ns()};
  }
  if (process.pid_namespace == 0 || process.own_pid != 0) return process;
  const uint64_t now = shm::monotonic_ns();
  if (now < process.next_look_ns || (chosen_namespace_ != 0 && chosen_namespace_ != process.pid_namespace))
    return process;
  // The runtime is nearly always there from the start, so the looks grow rarer.
  process.next_look_ns = now + (now - process.first_look_ns) / 4 + shm::kMillisecond;
  if (proc_file_text(pid, "maps").find(fmt::format("/{}", shm::kSegmentPrefix)) != std::string::npos) {
    process.own_pid = process.own_tids[pid] = innermost_id_of(pid);
    chosen_namespace_ = process.pid_namespace;
  }
  return process;
}

void OwnIds::translate(KernelBatch& batch) {
  constexpr size_t kMostThreads = 65536;
  for (KernelEvent& event : batch.events) {
    Process& process = process_of(event.pid);
    if (process.own_pid == 0) continue;
    if (process.own_tids.size() == kMostThreads) process.own_tids.clear();
    const auto [own_tid, is_new] = process.own_tids.try_emplace(event.tid);
    if (is_new) own_tid->second = innermost_id_of(event.tid);
    if (own_tid->second == 0) continue;
    event.pid = process.own_pid;
    event.tid = own_tid->second;
  }
  for (const int32_t pid : batch.ended) processes_.erase(pid);
}

}  // namespace shmtrace::collector
