// Reads the kernel's perf ring buffers, of which there is one for each processor.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace shmtrace::collector {

/// One record, where the kernel wrote it. Its event's samples must begin with PERF_SAMPLE_TID and
/// PERF_SAMPLE_TIME, and its other records end with them.
struct PerfRecord {
  uint32_t type = 0;  ///< PERF_RECORD_SAMPLE and so on.
  uint16_t misc = 0;
  int32_t pid = 0;  ///< These two are the thread that was running.
  int32_t tid = 0;
  uint64_t time = 0;
  uint64_t previous_time = 0;  ///< Of the record before it on its processor.
  std::string_view body;       ///< What lies between the header and the end, without the ids and the time.
};

struct PerfBufferSizes {
  uint64_t largest_record = 0;
  uint64_t wanted = 0;  ///< For each processor; a power of two.
};

class PerfBuffers {
 public:
  using Visit = std::function<void(const PerfRecord&)>;

  /// Maps a buffer for each of the events, which are on different processors. All get the same size, the
  /// largest that the kernel allows. Throws std::runtime_error if that would hold too few records.
  PerfBuffers(const std::vector<int>& events, PerfBufferSizes sizes);
  ~PerfBuffers();
  PerfBuffers(const PerfBuffers&) = delete;
  PerfBuffers& operator=(const PerfBuffers&) = delete;

  /// Visits and frees the records from before `until`, in order of time. `until` must not be later than now:
  /// a buffer that is looked at first may yet gain records from before the newest in another.
  void take(uint64_t until, const Visit& visit);
  /// The kernel reports a loss with the next record that fits, and there may be none. If a buffer was full
  /// and has had no record since, this is the time of its last.
  std::optional<uint64_t> full_since() const;

 private:
  class Buffer;

  std::vector<std::unique_ptr<Buffer>> buffers_;
};

}  // namespace shmtrace::collector
