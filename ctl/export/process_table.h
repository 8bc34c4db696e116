// Finds the process and the thread of each record, and forgets those that are over.
#pragma once

#include <array>
#include <deque>
#include <functional>

#include "ctl/export/exporter.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

class ProcessTable {
 public:
  using Process = ExportedProcess;
  using Thread = ExportedThread;

  /// `on_forget` is told of a process just before it goes.
  ProcessTable(const trace::SelectedReader& reader, std::function<void(Process&)> on_forget)
      : reader_(reader), on_forget_(std::move(on_forget)) {}

  /// For the reader's current record. It is good until the next call.
  Thread& thread_of(trace::Origin origin) {
    Recent& recent = recent_[uint32_t(origin.tid) % recent_.size()];
    if (recent.thread == nullptr || recent.origin != origin) {
      Thread& thread = find_thread(find_process(origin.pid, origin.image), origin.tid);
      recent = {origin, &thread};
    }
    recent.thread->last_used = ++uses_;
    return *recent.thread;
  }
  /// For the scheduler's records, which do not know the image.
  Thread& thread_of(int32_t pid, int32_t tid) { return find_thread(find_process(pid, std::nullopt), tid); }

  /// The process of the current record has ended, or its image has.
  void retire(Process& process, Process::Life life);

  /// Visits those of the current record's recording.
  void for_each_process(const std::function<void(Process&)>& visit);
  void forget_all();

 private:
  using Key = std::pair<uint32_t, int32_t>;  ///< The recording and the pid.
  struct Recent {
    trace::Origin origin;
    Thread* thread = nullptr;
  };

  Process& find_process(int32_t pid, std::optional<uint32_t> image);
  Thread& find_thread(Process& process, int32_t tid);
  int32_t claim_pid(int32_t pid);
  void forget_idle_threads(Process& process);

  const trace::SelectedReader& reader_;
  std::function<void(Process&)> on_forget_;
  std::multimap<Key, Process> processes_;
  std::deque<std::pair<Key, int32_t>> retired_;  ///< With their shown pids, oldest first.
  std::map<uint32_t, trace::TraceInfo> traces_;
  std::vector<bool> pid_is_shown_;
  int32_t spare_pids_used_ = 0;
  std::array<Recent, 64> recent_{};
  uint64_t uses_ = 0;
};

}  // namespace shmtrace::ctl
