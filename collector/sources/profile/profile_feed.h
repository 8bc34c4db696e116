// Writes the profiler's samples to a trace.
#pragma once

#include <cstdint>

#include "collector/sources/perf/perf_feed.h"
#include "collector/sources/profile/sampler.h"
#include "collector/sources/profile/stack_namer.h"

namespace shmtrace::collector {

class ProfileFeed final : public PerfFeed {
 public:
  /// As PerfEvents.
  ProfileFeed(int32_t pid, const ProfileSettings& settings)
      : PerfFeed(kProfileOption, shm::LossCause::kProfile), settings_(settings), sampler_(pid, settings) {}

  uint64_t interval_ns() const override { return 100 * shm::kMillisecond; }

 private:
  KernelBatch take(Haste haste) override;
  void write(trace::TraceWriter& writer, const KernelEvent& event) override;
  void introduce_process(trace::TraceWriter& writer, uint64_t time) override;
  size_t size_of(const KernelEvent& event) const override;

  ProfileSettings settings_;
  Sampler sampler_;
  StackNamer namer_;
  uint64_t next_take_ns_ = 0;
  uint64_t chunk_ = 0;  // That for which the two classes were declared.
  trace::TraceWriter::ClassId cpu_class_ = 0;
  trace::TraceWriter::ClassId sleep_class_ = 0;
};

}  // namespace shmtrace::collector
