// Reads the kernel's perf ring buffers, of which there is one for each processor.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "trace/ctf/event.h"

namespace shmtrace::collector {

/// What the kernel says of one thread at one moment.
struct PerfRecord {
  enum class Kind : uint8_t { kRun, kPreempt, kSleep, kFork, kExec, kRename, kExit };
  Kind kind{};
  int32_t pid = 0;
  int32_t tid = 0;
  uint64_t time = 0;
  int32_t parent_pid = 0;  ///< For kFork, these two are the thread that made this one.
  int32_t parent_tid = 0;
  std::array<char, 16> name{};  ///< For kExec and kRename.
};

class PerfBuffers {
 public:
  /// Maps a buffer for each of the events, which are on different processors. All get the same size, the
  /// largest that the kernel allows. Throws std::runtime_error if it allows none.
  explicit PerfBuffers(const std::vector<int>& events);
  ~PerfBuffers();
  PerfBuffers(const PerfBuffers&) = delete;
  PerfBuffers& operator=(const PerfBuffers&) = delete;

  /// Empties the buffers, and returns their records in order of time. `last` says that no call will follow.
  std::vector<PerfRecord> take(std::vector<trace::Gap>& gaps, bool last);

 private:
  class Buffer;

  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<PerfRecord> held_back_;
};

}  // namespace shmtrace::collector
