// Follows processes, threads and their code through the kernel's records, and makes samples of their stacks.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "collector/sources/perf/kernel_event.h"
#include "collector/sources/perf/task_change.h"
#include "collector/sources/profile/profile_settings.h"
#include "collector/sources/profile/sample_unwinder.h"
#include "collector/sources/profile/sleep_clock.h"

namespace shmtrace::collector {

class SampledProcesses {
 public:
  /// Its results go to `batch`.
  SampledProcesses(const ProfileSettings& settings, KernelBatch& batch)
      : settings_(settings), batch_(batch) {}

  /// For a process that is running already when the recording starts.
  void adopt(int32_t pid, uint64_t time);
  /// Takes the records in order of time.
  void add(const PerfRecord& record);
  /// Reads from /proc what the records do not say: the stacks of sleepers, and what changed during a loss.
  /// The records must be complete up to `time`.
  void look_around(uint64_t time);
  /// Reports the sleeps that go on at `time`, and whatever else is outstanding.
  void flush(uint64_t time);

  /// When a process last mapped code. Its files are best read before it can end.
  uint64_t last_mapping_time() const { return last_mapping_time_; }

 private:
  struct Thread {
    std::shared_ptr<const ThreadNames> names;
    SleepClock sleeps;
    /// Its last context switch is not known: it came before the recording, or may have been lost.
    bool is_in_doubt = false;
  };
  struct Process {
    AddressSpace code;
    std::string name{};
    std::unordered_map<int32_t, Thread> threads{};
    bool is_in_exec = false;  ///< See KernelBatch::escaped.
  };

  Process& process_of(int32_t pid, int32_t tid);
  Thread& thread_of(Process& process, int32_t tid);
  void add_sample(const PerfRecord& record);
  void add_change(const TaskChange& change);
  void add_fork(const TaskChange& fork);
  void add_exit(const TaskChange& exit);
  void add_loss(const PerfRecord& loss);
  void recover(uint64_t time);
  void look_at_sleeper(Process& process, int32_t tid, Thread& thread);
  SleepClock::Report reporter(int32_t pid, int32_t tid, const Thread& thread);

  const ProfileSettings& settings_;
  KernelBatch& batch_;
  ModuleFinder modules_;
  SampleUnwinder unwinder_;
  std::unordered_map<int32_t, Process> processes_;
  std::string stack_copy_;
  uint64_t ended_count_ = 0;
  uint64_t last_mapping_time_ = 0;
  uint64_t last_look_time_ = 0;
  uint64_t look_interval_ns_ = 0;
  bool has_lost_records_ = false;
  uint64_t next_recovery_time_ = 0;
};

/// The time between looks at sleepers, for ProfileSettings::Sleeps::kBySampling.
inline constexpr uint64_t kSleeperLookInterval = 5 * shm::kMillisecond;

}  // namespace shmtrace::collector
