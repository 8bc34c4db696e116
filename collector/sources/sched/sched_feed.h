// Records when threads run, are preempted and sleep, from the kernel's perf events.
//
// It needs no privilege for one's own processes while kernel.perf_event_paranoid is at most 2.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "collector/kernel_feed.h"
#include "collector/sources/sched/perf_buffers.h"
#include "collector/sources/sched/sched_threads.h"
#include "shm/system.h"

namespace shmtrace::collector {

class SchedFeed final : public KernelFeed {
 public:
  /// Follows a running process or, for 0, the programs that this one goes on to run; and their descendants.
  /// Throws std::runtime_error, with the way out, if the kernel refuses.
  explicit SchedFeed(pid_t pid);

  /// Short, because the kernel's buffers are small.
  uint64_t interval_ns() const override { return 10 * shm::kMillisecond; }
  Tally drain(trace::TraceWriter& writer, bool last) override;

 private:
  std::vector<shm::Fd> events_;
  std::optional<PerfBuffers> buffers_;
  SchedThreads threads_;
};

}  // namespace shmtrace::collector
