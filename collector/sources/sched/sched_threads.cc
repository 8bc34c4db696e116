// Follows the lives and names of threads through the kernel's records, and turns those into a trace's events.
#include "collector/sources/sched/sched_threads.h"

#include <string>
#include <utility>

#include "collector/sources/perf/proc_files.h"

namespace shmtrace::collector {

void SchedThreads::adopt(int32_t pid, int32_t tid) {
  if (std::string name = thread_name_of(tid); !name.empty())
    processes_[pid].threads[tid] = std::make_shared<ThreadNames>(ThreadNames{std::move(name)});
}

// An exec ends all other threads, and gives the thread that called it the process's id. If that thread had
// another id, the kernel says nothing of the old one's end.
void SchedThreads::end_other_threads(Process& process, const TaskChange& change) {
  for (const auto& [tid, names] : process.threads) {
    if (tid != change.pid)
      batch_.events.push_back({change.pid, tid, change.time, shm::names::kSchedExit, names});
  }
  std::erase_if(process.threads, [&](const auto& entry) { return entry.first != change.pid; });
  process.first_thread_has_exited = false;
}

void SchedThreads::add(const TaskChange& change) {
  using enum TaskChange::Kind;
  const bool is_first_thread = change.tid == change.pid;
  // Whatever is left under this id belongs to an earlier process, whose exit was lost.
  if (change.kind == kFork && is_first_thread) processes_.erase(change.pid);
  Process& process = processes_[change.pid];
  // The id changes hands early in an exec, so a switch under the new id may come before the kExec.
  const bool id_was_taken_over = is_first_thread && process.first_thread_has_exited && change.kind != kRename;
  if (change.kind == kExec || id_was_taken_over) end_other_threads(process, change);
  process.is_in_exec |= change.kind == kExec;
  std::shared_ptr<const ThreadNames>& names = process.threads[change.tid];
  const auto add_event = [&](const char* marker) {
    batch_.events.push_back({change.pid, change.tid, change.time, marker, names});
  };

  switch (change.kind) {
    case kFork:
      if (const auto parent = processes_.find(change.parent_pid); parent != processes_.end()) {
        const auto maker = parent->second.threads.find(change.parent_tid);
        // A copy, so that it is written again if an earlier thread had this id.
        if (maker != parent->second.threads.end() && maker->second != nullptr)
          names = std::make_shared<ThreadNames>(*maker->second);
      }
      return;
    case kExec:
    case kRename:
      names = change.name.empty() ? nullptr
                                  : std::make_shared<ThreadNames>(ThreadNames{std::string(change.name)});
      // The recording of a command begins at its exec, when it is on a processor already.
      return add_event(change.kind == kExec ? shm::names::kSchedRun : nullptr);
    case kRun:
      return add_event(shm::names::kSchedRun);
    case kPreempt:
      return add_event(shm::names::kSchedPreempt);
    case kSleep:
      return add_event(shm::names::kSchedSleep);
    case kExit:
      add_event(shm::names::kSchedExit);
      if (process.is_in_exec && names != nullptr) batch_.escaped.emplace_back(change.pid, names->own);
      process.threads.erase(change.tid);
      process.first_thread_has_exited |= is_first_thread;
      if (!process.threads.empty()) return;
      processes_.erase(change.pid);
      batch_.ended.push_back(change.pid);
  }
}

void SchedThreads::add_mapping(int32_t pid) {
  if (const auto process = processes_.find(pid); process != processes_.end())
    process->second.is_in_exec = false;
}

void SchedThreads::add_loss() {
  for (auto& [pid, process] : processes_) process.is_in_exec = false;
}

KernelBatch SchedThreads::take() { return std::exchange(batch_, {}); }

}  // namespace shmtrace::collector
