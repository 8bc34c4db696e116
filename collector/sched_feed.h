// When traced threads ran, were preempted and slept, from the kernel's perf events. It needs no privilege for
// one's own processes while kernel.perf_event_paranoid is at most 2.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "collector/drain/trace_sink.h"
#include "collector/perf_buffers.h"
#include "collector/sched_threads.h"
#include "shm/system.h"

namespace shmtrace::collector {

class SchedFeed {
 public:
  /// The kernel's buffers are small, so they want emptying this often.
  static constexpr uint64_t kInterval = 10 * shm::kMillisecond;

  /// Follows a running process or, for 0, the programs that this one goes on to run; and their descendants.
  /// Throws std::runtime_error, with the way out, if the kernel refuses.
  explicit SchedFeed(pid_t pid);

  Tally drain(trace::TraceWriter& writer, bool last);

 private:
  std::vector<shm::Fd> events_;
  std::optional<PerfBuffers> buffers_;
  SchedThreads threads_;
};

}  // namespace shmtrace::collector
