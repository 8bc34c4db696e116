// Applies each of the kernel's records to its process and thread.
#include "collector/sources/profile/sampled_processes.h"

#include <algorithm>
#include <utility>

#include "collector/sources/perf/proc_files.h"
#include "shm/bytes.h"
#include "shm/clock.h"

namespace shmtrace::collector {
namespace {

// A long sleep is reported in pieces, so that each stretch of a trace has its share.
constexpr uint64_t kSleepPiece = 250 * shm::kMillisecond;
// While records are being lost, /proc is read no more often than this.
constexpr uint64_t kRecoveryInterval = 250 * shm::kMillisecond;
// The unwinder's cache of stacks keeps the files of ended processes open, so it is cleared each time that
// this many have ended.
constexpr uint64_t kProcessesPerSweep = 256;

std::shared_ptr<const ThreadNames> names_for(std::string own, const std::string& of_process) {
  return own.empty() ? nullptr : std::make_shared<ThreadNames>(ThreadNames{std::move(own), of_process});
}

}  // namespace

// A process or a thread is unknown only if it is older than the recording, or the record of its start was
// lost.
SampledProcesses::Process& SampledProcesses::process_of(int32_t pid, int32_t tid) {
  if (const auto known = processes_.find(pid); known != processes_.end()) return known->second;
  Process& process = processes_.emplace(pid, Process{{modules_, pid}, thread_name_of(pid)}).first->second;
  process.code.reload(tid);
  return process;
}

SampledProcesses::Thread& SampledProcesses::thread_of(Process& process, int32_t tid) {
  const auto [entry, is_new] = process.threads.try_emplace(tid);
  if (is_new) entry->second.names = names_for(thread_name_of(tid), process.name);
  return entry->second;
}

SleepClock::Report SampledProcesses::reporter(int32_t pid, int32_t tid, const Thread& thread) {
  return [this, pid, tid, &thread](uint64_t end, uint64_t duration_ns, SampledStack stack) {
    batch_.events.push_back(
        {pid, tid, end, shm::names::kSleepSample, thread.names, duration_ns, std::move(stack)});
  };
}

void SampledProcesses::adopt(int32_t pid, uint64_t time) {
  for (const int32_t tid : thread_ids_of(pid)) {
    // A main thread that has ended has no mappings, and gets no record of its exit.
    if (state_of_task(tid) == TaskState::kGone) continue;
    Thread& thread = thread_of(process_of(pid, tid), tid);
    thread.is_in_doubt = true;
    batch_.events.push_back({pid, tid, time, nullptr, thread.names});
  }
}

void SampledProcesses::add(const PerfRecord& record) {
  if (record.type == PERF_RECORD_SAMPLE) {
    add_sample(record);
  } else if (record.type == PERF_RECORD_MMAP2) {
    Process& process = process_of(record.pid, record.tid);
    process.code.add(mapping_in(record));
    process.is_in_exec = false;
    last_mapping_time_ = record.time;
  } else if (record.type == PERF_RECORD_LOST) {
    add_loss(record);
  } else if (record.type == PERF_RECORD_THROTTLE) {
    // The kernel skips the samples up to its next tick, and does not say how many. They are counted as one.
    batch_.gaps.push_back({{}, record.time, record.time, 1, shm::name_of(shm::LossCause::kProfile)});
  } else if (const std::optional<TaskChange> change = task_change_of(record)) {
    add_change(*change);
  }
}

// The two kinds of sample differ in their periods: one context switch, or some nanoseconds.
void SampledProcesses::add_sample(const PerfRecord& record) {
  const auto period = shm::get<uint64_t>(record.body.data());
  const bool is_switch = period == 1;
  ThreadState state = state_in_sample(record.tid, record.body.substr(sizeof period));
  state.is_in_kernel = !is_switch && (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
  Process& process = process_of(record.pid, record.tid);
  Thread& thread = thread_of(process, record.tid);
  SampledStack stack = unwinder_.unwind(process.code, state);
  if (is_switch) return thread.sleeps.set_stack(std::move(stack), 0);
  batch_.events.push_back(
      {record.pid, record.tid, record.time, shm::names::kCpuSample, thread.names, period, std::move(stack)});
}

void SampledProcesses::add_change(const TaskChange& change) {
  using enum TaskChange::Kind;
  if (change.kind == kFork) return add_fork(change);
  if (change.kind == kExit) return add_exit(change);
  if (change.kind == kExec) {
    Process& process = processes_.try_emplace(change.pid, Process{{modules_, change.pid}}).first->second;
    process.code.clear();
    std::erase_if(process.threads, [&](const auto& entry) { return entry.first != change.tid; });
    process.is_in_exec = true;
  }
  Process& process = process_of(change.pid, change.tid);
  Thread& thread = thread_of(process, change.tid);
  if (change.kind == kExec || change.kind == kRename) {
    if (change.tid == change.pid) process.name = change.name;
    thread.names = names_for(std::string(change.name), process.name);
    batch_.events.push_back({change.pid, change.tid, change.time, nullptr, thread.names});
    return;
  }
  thread.is_in_doubt = false;
  if (change.kind == kSleep) return thread.sleeps.fall_asleep(change.time);
  if (change.kind == kPreempt) return thread.sleeps.forget();
  thread.sleeps.wake(change.time, look_interval_ns_, reporter(change.pid, change.tid, thread));
}

void SampledProcesses::add_fork(const TaskChange& fork) {
  Process& parent = process_of(fork.parent_pid, fork.parent_tid);
  const std::shared_ptr<const ThreadNames> makers = thread_of(parent, fork.parent_tid).names;
  const std::string name = makers != nullptr ? makers->own : "";
  if (fork.pid != fork.parent_pid)
    processes_.insert_or_assign(fork.pid, Process{parent.code.forked(fork.parent_pid), name});
  Process& process = processes_.at(fork.pid);
  process.threads[fork.tid] = {names_for(name, process.name), {}};
}

void SampledProcesses::add_exit(const TaskChange& exit) {
  const auto process = processes_.find(exit.pid);
  if (process == processes_.end()) return;
  if (auto thread = process->second.threads.extract(exit.tid))
    thread.mapped().sleeps.report_missed(exit.time, reporter(exit.pid, exit.tid, thread.mapped()));
  if (!process->second.threads.empty()) return;
  if (process->second.is_in_exec) batch_.escaped.emplace_back(exit.pid, process->second.name);
  processes_.erase(process);
  batch_.ended.push_back(exit.pid);
  if (++ended_count_ % kProcessesPerSweep == 0) unwinder_.forget_stacks();
}

// Any thread may have woken meanwhile, and any process may have mapped code or ended.
void SampledProcesses::add_loss(const PerfRecord& loss) {
  has_lost_records_ = true;
  for (auto& [pid, process] : processes_) {
    process.is_in_exec = false;
    for (auto& [tid, thread] : process.threads) {
      thread.sleeps.report_so_far(loss.previous_time, 0, reporter(pid, tid, thread));
      thread.sleeps.forget();
      thread.is_in_doubt = true;
    }
  }
}

void SampledProcesses::recover(uint64_t time) {
  has_lost_records_ = false;
  next_recovery_time_ = time + kRecoveryInterval;
  for (auto& [pid, process] : processes_) {
    std::erase_if(process.threads,
                  [](const auto& entry) { return state_of_task(entry.first) == TaskState::kGone; });
    if (!process.threads.empty()) process.code.reload(process.threads.begin()->first);
  }
  std::erase_if(processes_, [&](const auto& entry) {
    if (entry.second.threads.empty()) batch_.ended.push_back(entry.first);
    return entry.second.threads.empty();
  });
}

void SampledProcesses::look_at_sleeper(Process& process, int32_t tid, Thread& thread) {
  const std::optional<ThreadState> state = state_of_sleeper(tid, settings_.stack_bytes, stack_copy_);
  const uint64_t seen_until = shm::monotonic_ns();
  thread.sleeps.set_stack(state ? unwinder_.unwind(process.code, *state) : SampledStack{}, seen_until);
}

void SampledProcesses::look_around(uint64_t time) {
  const bool may_read_proc = time >= next_recovery_time_;
  if (has_lost_records_ && may_read_proc) recover(time);
  if (settings_.sleeps == ProfileSettings::Sleeps::kIgnored || time - last_look_time_ < kSleeperLookInterval)
    return;
  const bool by_sampling = settings_.sleeps == ProfileSettings::Sleeps::kBySampling;
  if (by_sampling) look_interval_ns_ = last_look_time_ != 0 ? time - last_look_time_ : kSleeperLookInterval;
  last_look_time_ = time;
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, thread] : process.threads) {
      if (thread.is_in_doubt && may_read_proc) {
        thread.is_in_doubt = false;
        if (state_of_task(tid) == TaskState::kAsleep) thread.sleeps.fall_asleep(time);
      }
      thread.sleeps.report_so_far(time, kSleepPiece, reporter(pid, tid, thread));
      if (thread.sleeps.needs_look()) look_at_sleeper(process, tid, thread);
    }
  }
}

void SampledProcesses::flush(uint64_t time) {
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, thread] : process.threads) {
      thread.sleeps.report_missed(time, reporter(pid, tid, thread));
      thread.sleeps.report_so_far(time, 0, reporter(pid, tid, thread));
    }
  }
}

}  // namespace shmtrace::collector
