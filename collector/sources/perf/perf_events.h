// Opens the kernel's perf events for a process tree, and reads their records.
//
// It needs no privilege for one's own processes while kernel.perf_event_paranoid is at most 2.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collector/sources/perf/perf_buffers.h"
#include "shm/ring.h"
#include "shm/system.h"
#include "trace/ctf/event.h"

namespace shmtrace::collector {

/// A software event, such as PERF_COUNT_SW_DUMMY, in user space and on the trace's clock.
perf_event_attr software_event(uint64_t which);
/// Whether this user may also sample threads while they are in the kernel.
bool may_sample_kernel();
/// Raises this process's limit on open files as far as it may.
void allow_many_descriptors();
/// The size of one processor's buffer, if all together should have no more than `total`.
uint64_t perf_buffer_share(uint64_t total, uint64_t most = uint64_t{4} << 20);

class PerfEvents {
 public:
  /// Follows a running process or, for 0, the programs that this one goes on to run; and their descendants.
  /// Throws std::runtime_error, with the way out, if the kernel refuses.
  PerfEvents(int32_t pid, std::vector<perf_event_attr> requests, PerfBufferSizes sizes, shm::LossCause cause);

  /// Visits the records so far, in order of time, and returns the time up to which they are complete. Losses
  /// go to `gaps`. `last` ends the events, so that the threads no longer pay for them.
  uint64_t take(const PerfBuffers::Visit& visit, std::vector<trace::Gap>& gaps, bool last);
  /// Sleeps until a buffer is half full, `other` can be read, or the time is up. One thread may call it while
  /// another calls take().
  void wait(int other, uint64_t timeout_ns);

 private:
  void add_unreported_loss(std::vector<trace::Gap>& gaps);

  const char* cause_;
  std::vector<shm::Fd> events_;
  std::vector<std::vector<int>>
      wakers_;  // By buffer: the events that write to it, and may still have threads.
  std::optional<PerfBuffers> buffers_;
  bool kernel_counts_losses_ = true;
  uint64_t reported_losses_ = 0;
  bool has_ended_ = false;
};

}  // namespace shmtrace::collector
