// Follows the lives and names of threads through the kernel's records, and turns those into a trace's events.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/sources/sched/perf_buffers.h"

namespace shmtrace::collector {

/// A switch, or a thread's name.
struct SchedEvent {
  int32_t pid;
  int32_t tid;
  uint64_t time;
  const char* marker;  ///< One of shm::names.
  std::string thread_name{};
};

class SchedThreads {
 public:
  /// For a thread that is running already when the recording starts. Asks /proc for its name.
  void adopt(int32_t pid, int32_t tid);

  /// `records` are in order of time. `chunk` is the trace's current one: each chunk names its own threads.
  std::vector<SchedEvent> events_for(const std::vector<PerfRecord>& records, uint64_t chunk);

  /// The processes, as "name (pid)", that the kernel has stopped following since the last call although they
  /// live on. It does so when they execute a setuid program. Only the first of each name is given.
  std::vector<std::string> take_escaped();

 private:
  struct Thread {
    std::string name;
    uint64_t named_in_chunk = UINT64_MAX;
  };
  struct Process {
    std::map<int32_t, Thread> threads;
    bool first_thread_has_exited = false;
  };

  void add(const PerfRecord& record);
  void add_event(const PerfRecord& record, Thread& thread, const char* marker);
  void end_other_threads(Process& process, const PerfRecord& record);

  std::unordered_map<int32_t, Process> processes_;
  std::vector<SchedEvent> events_;
  uint64_t chunk_ = 0;
  std::set<int32_t> ended_;  // Processes whose last thread has had a kExit.
  std::set<std::string> escaped_names_;
};

}  // namespace shmtrace::collector
