// Records when threads run, are preempted and sleep, from the kernel's perf events.
#pragma once

#include <cstdint>
#include <map>

#include "collector/sources/perf/perf_events.h"
#include "collector/sources/perf/perf_feed.h"
#include "collector/sources/sched/sched_threads.h"
#include "shm/clock.h"

namespace shmtrace::collector {

inline constexpr char kSchedOption[] = "--sched";

class SchedFeed final : public PerfFeed {
 public:
  /// As PerfEvents.
  explicit SchedFeed(int32_t pid);

  /// Short, because the kernel's buffers are small.
  uint64_t interval_ns() const override { return 10 * shm::kMillisecond; }

 private:
  KernelBatch take(Haste haste) override;
  void write(trace::TraceWriter& writer, const KernelEvent& event) override;

  PerfEvents events_;
  SchedThreads threads_;
  std::map<const char*, trace::TraceWriter::ClassId> classes_;  // Since the last take().
};

}  // namespace shmtrace::collector
