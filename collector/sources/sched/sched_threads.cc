// Follows the lives and names of threads through the kernel's records, and turns those into a trace's events.
#include "collector/sources/sched/sched_threads.h"

#include <fmt/core.h>

#include <cstring>
#include <optional>

#include "shm/system.h"
#include "shm/text.h"

namespace shmtrace::collector {
namespace {

std::string start_of_file(const std::string& path) {
  char text[512];
  return {text, shm::read_file(path.c_str(), text, sizeof text)};
}

// Nothing if the process is gone or has begun to exit.
std::optional<std::string> name_if_running(int32_t pid) {
  constexpr uint64_t kExitingFlag = 4;  // The kernel's PF_EXITING.
  constexpr int kFieldsBeforeFlags = 7;
  // The line is "PID (NAME) STATE PPID PGRP SESSION TTY TPGID FLAGS ...", and NAME may hold anything.
  const std::string line = start_of_file(fmt::format("/proc/{}/stat", pid));
  const size_t open = line.find('(');
  const size_t close = line.rfind(')');
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  std::string_view rest = std::string_view(line).substr(close);
  for (int field = 0; field < kFieldsBeforeFlags; ++field) shm::take_until(rest, ' ');
  if ((shm::leading_number(rest) & kExitingFlag) != 0) return std::nullopt;
  return line.substr(open + 1, close - open - 1);
}

}  // namespace

void SchedThreads::adopt(int32_t pid, int32_t tid) {
  const std::string line = start_of_file(fmt::format("/proc/{}/task/{}/comm", pid, tid));
  if (!line.empty()) processes_[pid].threads[tid].name = line.substr(0, line.size() - 1);
}

// `marker` is null if there is only a new name to write.
void SchedThreads::add_event(const PerfRecord& record, Thread& thread, const char* marker) {
  if (!thread.name.empty() && std::exchange(thread.named_in_chunk, chunk_) != chunk_)
    events_.push_back({record.pid, record.tid, record.time, shm::names::kThreadName, thread.name});
  if (marker != nullptr) events_.push_back({record.pid, record.tid, record.time, marker});
}

// An exec ends all other threads, and gives the thread that called it the process's id. If that thread had
// another id, the kernel says nothing of the old one's end.
void SchedThreads::end_other_threads(Process& process, const PerfRecord& record) {
  for (auto& [tid, thread] : process.threads) {
    if (tid != record.pid)
      add_event({record.kind, record.pid, tid, record.time}, thread, shm::names::kSchedExit);
  }
  std::erase_if(process.threads, [&](const auto& entry) { return entry.first != record.pid; });
  process.first_thread_has_exited = false;
}

void SchedThreads::add(const PerfRecord& record) {
  using enum PerfRecord::Kind;
  const bool is_first_thread = record.tid == record.pid;
  // Whatever is left under this id belongs to an earlier process, whose exit was lost.
  if (record.kind == kFork && is_first_thread) processes_.erase(record.pid);
  Process& process = processes_[record.pid];
  // The id changes hands early in an exec, so a switch under the new id may come before the kExec.
  const bool id_was_taken_over = is_first_thread && process.first_thread_has_exited && record.kind != kRename;
  if (record.kind == kExec || id_was_taken_over) end_other_threads(process, record);
  Thread& thread = process.threads[record.tid];

  switch (record.kind) {
    case kFork:
      if (const auto parent = processes_.find(record.parent_pid); parent != processes_.end()) {
        const auto maker = parent->second.threads.find(record.parent_tid);
        if (maker != parent->second.threads.end()) thread = {maker->second.name};
      }
      return;
    case kExec:
    case kRename:
      thread = {std::string(record.name.data(), strnlen(record.name.data(), record.name.size()))};
      // The recording of a command begins at its exec, when it is on a processor already.
      return add_event(record, thread, record.kind == kExec ? shm::names::kSchedRun : nullptr);
    case kRun:
      return add_event(record, thread, shm::names::kSchedRun);
    case kPreempt:
      return add_event(record, thread, shm::names::kSchedPreempt);
    case kSleep:
      return add_event(record, thread, shm::names::kSchedSleep);
    case kExit:
      add_event(record, thread, shm::names::kSchedExit);
      process.threads.erase(record.tid);
      process.first_thread_has_exited |= is_first_thread;
      if (!process.threads.empty()) return;
      processes_.erase(record.pid);
      ended_.insert(record.pid);
  }
}

std::vector<SchedEvent> SchedThreads::events_for(const std::vector<PerfRecord>& records, uint64_t chunk) {
  chunk_ = chunk;
  for (const PerfRecord& record : records) add(record);
  return std::exchange(events_, {});
}

std::vector<std::string> SchedThreads::take_escaped() {
  std::vector<std::string> escaped;
  for (const int32_t pid : std::exchange(ended_, {})) {
    const std::optional<std::string> name = processes_.contains(pid) ? std::nullopt : name_if_running(pid);
    if (name && escaped_names_.insert(*name).second) escaped.push_back(fmt::format("{} ({})", *name, pid));
  }
  return escaped;
}

}  // namespace shmtrace::collector
