// Takes samples from the kernel and unwinds them, on a thread of its own.
//
// A sample holds a copy of the stack, so the kernel's buffers fill within milliseconds. They must be emptied
// while the collector reads debug information, waits for its disk or writes a snapshot.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>

#include "collector/sources/perf/perf_events.h"
#include "collector/sources/profile/sampled_processes.h"

namespace shmtrace::collector {

class Sampler {
 public:
  /// As PerfEvents.
  Sampler(int32_t pid, const ProfileSettings& settings);
  ~Sampler() { stop(); }
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  /// Starts the thread, if that has not been done. A command must have been started before.
  void start();
  /// The samples since the last call. `with_open_sleeps` adds the sleeps that go on, up to now.
  KernelBatch take(bool with_open_sleeps);
  /// The same for the last time: it ends the sampling.
  KernelBatch finish();

 private:
  void run();
  void stop();
  uint64_t read_records(bool last);

  ProfileSettings settings_;
  PerfEvents events_;
  shm::Fd doorbell_;  // An eventfd, by which stop() wakes the thread.
  std::atomic<bool> is_stopping_{false};
  std::thread thread_;

  std::mutex mutex_;  // Guards the rest, and PerfEvents::take().
  uint64_t read_until_ = 0;
  KernelBatch batch_;
  SampledProcesses processes_{settings_, batch_};
};

}  // namespace shmtrace::collector
