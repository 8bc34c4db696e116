#include "ctl/export/process_table.h"

#include <algorithm>

namespace shmtrace::ctl {
namespace {

using Life = ExportedProcess::Life;

constexpr int32_t kPidLimit = 1 << 22;  // Linux's.
constexpr int32_t kFirstSparePid = 10'000'001;
// A thread's name or its last context switch may come after the end of its process.
constexpr size_t kKeptRetired = 1024;
// Nothing says when a thread has ended, so past this many a process loses those that were idle longest.
constexpr size_t kKeptThreads = 32768;

}  // namespace

std::string ExportedProcess::label() const {
  if (shown_pid == pid) return name;
  return name + (name.empty() ? "" : " ") + "(pid " + std::to_string(pid) + " on " + trace->host + ")";
}

int32_t ProcessTable::claim_pid(int32_t pid) {
  pid_is_shown_.resize(kPidLimit);
  if (pid <= 0 || pid >= kPidLimit || pid_is_shown_[size_t(pid)]) return kFirstSparePid + spare_pids_used_++;
  pid_is_shown_[size_t(pid)] = true;
  return pid;
}

ExportedProcess& ProcessTable::find_process(int32_t pid, std::optional<uint32_t> image) {
  const Key key{reader_.recording(), pid};
  const auto [first, last] = processes_.equal_range(key);
  Process* waiting = nullptr;
  for (auto at = last; at != first;) {
    Process& process = (--at)->second;
    if (!image || std::find(process.images.begin(), process.images.end(), *image) != process.images.end())
      return process;
    if (waiting == nullptr && process.life == Life::kBetweenImages) waiting = &process;
  }
  if (waiting == nullptr) {
    waiting = &processes_.emplace(key, Process{})->second;
    waiting->pid = pid;
    waiting->shown_pid = claim_pid(pid);
    waiting->trace = &traces_.try_emplace(key.first, reader_.info()).first->second;
    waiting->life = Life::kBetweenImages;
  }
  if (image) {
    if (waiting->images.size() == 2) waiting->images.erase(waiting->images.begin());
    waiting->images.push_back(*image);
    waiting->life = Life::kRunning;
  }
  return *waiting;
}

ExportedThread& ProcessTable::find_thread(Process& process, int32_t tid) {
  if (process.threads.size() >= std::max(process.sweep_at, kKeptThreads)) forget_idle_threads(process);
  Thread& thread = process.threads[tid];
  thread.process = &process;
  thread.tid = tid;
  thread.shown_tid = tid == process.pid ? process.shown_pid : tid;
  thread.last_used = ++uses_;
  return thread;
}

void ProcessTable::forget_idle_threads(Process& process) {
  std::vector<uint64_t> uses;
  uses.reserve(process.threads.size());
  for (const auto& [tid, thread] : process.threads) uses.push_back(thread.last_used);
  const auto middle = uses.begin() + ptrdiff_t(uses.size() / 2);
  std::nth_element(uses.begin(), middle, uses.end());
  std::erase_if(process.threads, [&](const auto& entry) {
    return entry.second.last_used < *middle && entry.second.slices.empty() && entry.second.state.empty();
  });
  process.sweep_at = process.threads.size() * 3 / 2;
  recent_ = {};
}

void ProcessTable::retire(Process& process, Life life) {
  process.life = life;
  retired_.emplace_back(Key{reader_.recording(), process.pid}, process.shown_pid);
  if (retired_.size() <= kKeptRetired) return;
  const auto [key, shown_pid] = retired_.front();
  retired_.pop_front();
  for (auto [at, last] = processes_.equal_range(key); at != last; ++at) {
    Process& old = at->second;
    if (old.shown_pid != shown_pid || old.life == Life::kRunning || &old == &process) continue;
    on_forget_(old);
    processes_.erase(at);
    recent_ = {};
    return;
  }
}

void ProcessTable::for_each_process(const std::function<void(Process&)>& visit) {
  const uint32_t recording = reader_.recording();
  for (auto& [key, process] : processes_) {
    if (key.first == recording) visit(process);
  }
}

void ProcessTable::forget_all() {
  for (auto& [key, process] : processes_) on_forget_(process);
  processes_.clear();
  recent_ = {};
}

}  // namespace shmtrace::ctl
