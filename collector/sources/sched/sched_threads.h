// Follows the lives and names of threads through the kernel's records, and turns those into a trace's events.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "collector/sources/perf/kernel_event.h"
#include "collector/sources/perf/task_change.h"

namespace shmtrace::collector {

class SchedThreads {
 public:
  /// For a thread that is running already when the recording starts. Asks /proc for its name.
  void adopt(int32_t pid, int32_t tid);

  /// Takes the changes in order of time.
  void add(const TaskChange& change);
  /// Takes the news that a process has mapped code.
  void add_mapping(int32_t pid);
  void add_loss();
  /// What they have added up to since the last call.
  KernelBatch take();

 private:
  struct Process {
    std::map<int32_t, std::shared_ptr<const ThreadNames>> threads;
    bool first_thread_has_exited = false;
    bool is_in_exec = false;  ///< See KernelBatch::escaped.
  };

  void end_other_threads(Process& process, const TaskChange& change);

  std::unordered_map<int32_t, Process> processes_;
  KernelBatch batch_;
};

}  // namespace shmtrace::collector
