// Follows processes across exec and pid reuse.
#include "trace/model/process_table.h"

#include <algorithm>

#include "trace/model/fields.h"

namespace shmtrace::trace {
namespace {

using Life = Process::Life;

constexpr int32_t kPidLimit = 1 << 22;  // Linux's PID_MAX_LIMIT.
constexpr int32_t kFirstSparePid = 10'000'001;
// Ended processes are kept for a while: a thread's name or its last context switch may come after the end.
constexpr size_t kKeptRetired = 1024;
// A trace does not record the end of a thread. Past this many, a process's least recently used are dropped.
constexpr size_t kMostThreads = 32768;

}  // namespace

int32_t ProcessTable::claim_pid(int32_t pid) {
  pid_is_shown_.resize(kPidLimit);
  if (pid <= 0 || pid >= kPidLimit || pid_is_shown_[size_t(pid)]) return kFirstSparePid + spare_pids_used_++;
  pid_is_shown_[size_t(pid)] = true;
  return pid;
}

Process& ProcessTable::find_process(int32_t pid, std::optional<uint32_t> image) {
  const Key key{source_.recording(), pid};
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
    waiting->host = source_.host();
    waiting->life = Life::kBetweenImages;
  }
  if (image) {
    if (forgets() && waiting->images.size() == 2) {
      images_.erase({pid, waiting->images.front()});
      waiting->images.erase(waiting->images.begin());
    }
    waiting->images.push_back(*image);
    waiting->life = Life::kRunning;
  }
  return *waiting;
}

Thread& ProcessTable::find_thread(Process& process, int32_t tid) {
  if (forgets() && process.threads.size() >= std::max(process.sweep_at, kMostThreads))
    forget_idle_threads(process);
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

void ProcessTable::add_note(const Event& note) {
  Thread& thread = thread_of_note(note);
  Process& process = *thread.process;
  if (note.type->role == Role::kThreadName) {
    thread.own_name = text_of(note, "name");
    // A program with no runtime in it has no other name.
    if (thread.tid == process.pid && process.life == Life::kBetweenImages) process.name = thread.own_name;
    if (source_.is_from_kernel(note.origin)) return;
  }
  if (note.type->role == Role::kProfiling) return;
  Image& image = images_[image_of(note.origin)];
  image.process = &process;
  switch (note.type->role) {
    case Role::kProcessStart:
      process.name = image.name = text_of(note, "name");
      image.command_line = text_of(note, "cmdline");
      break;
    case Role::kProcessEnd:
      image.fate = number_of(note, "signal") != 0 ? Image::Fate::kKilled : Image::Fate::kExited;
      process.end_time = note.time;
      retire(process, Life::kEnded);
      break;
    case Role::kProcessExec:
      image.fate = Image::Fate::kReplaced;
      thread.own_name.clear();
      retire(process, Life::kBetweenImages);
      break;
    case Role::kFreesMissed:
      image.frees_missed = true;
      break;
    case Role::kFiltered:
      image.allocations_filtered |= text_of(note, "marker").starts_with(shm::names::kMallocGroup);
      image.locks_filtered |= text_of(note, "marker").starts_with(shm::names::kLockGroup);
      break;
    default:
      break;
  }
}

const Image& ProcessTable::image(ImageKey key) const {
  static const Image kUnknown;
  const auto found = images_.find(key);
  return found != images_.end() ? found->second : kUnknown;
}

bool ProcessTable::any_image(bool Image::*flag) const {
  return std::ranges::any_of(images_, [&](const auto& entry) { return entry.second.*flag; });
}

std::string ProcessTable::thread_name(uint32_t recording, int32_t pid, int32_t tid) const {
  const auto [first, last] = processes_.equal_range({recording, pid});
  return first != last ? std::prev(last)->second.thread_name(tid) : "";
}

void ProcessTable::retire(Process& process, Life life) {
  process.life = life;
  if (!forgets()) return;
  retired_.emplace_back(Key{source_.recording(), process.pid}, process.shown_pid);
  if (retired_.size() <= kKeptRetired) return;
  const auto [key, shown_pid] = retired_.front();
  retired_.pop_front();
  for (auto [at, last] = processes_.equal_range(key); at != last; ++at) {
    Process& old = at->second;
    if (old.shown_pid != shown_pid || old.life == Life::kRunning || &old == &process) continue;
    on_forget_(old);
    for (const uint32_t image : old.images) images_.erase({old.pid, image});
    processes_.erase(at);
    recent_ = {};
    return;
  }
}

void ProcessTable::for_each_process(const std::function<void(Process&)>& visit) {
  const uint32_t recording = source_.recording();
  for (auto& [key, process] : processes_) {
    if (key.first == recording) visit(process);
  }
}

void ProcessTable::forget_all() {
  for (auto& [key, process] : processes_) on_forget_(process);
  processes_.clear();
  images_.clear();
  recent_ = {};
}

}  // namespace shmtrace::trace
