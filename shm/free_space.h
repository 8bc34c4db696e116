// The room left on the file system that holds the directory, so that tracing never takes all of it.
#pragma once

#include <atomic>
#include <cstdint>

namespace shmtrace::shm {

enum class Need : uint8_t {
  kGrowth,     ///< More history, or fewer waits.
  kAskedFor,   ///< Growth that the user asked for, right after a measurement.
  kEssential,  ///< Without it, a process or a thread cannot be traced at all.
};

/// A traced program keeps no descriptor to ask the file system with. So whoever has one (a starting process,
/// a command, a collector) measures, and processes subtract what they take in between. It is an estimate that
/// orders nothing, so all accesses are relaxed.
class FreeSpace {
 public:
  /// `fd` is any file on that file system.
  void measure(int fd);

  /// Growth must leave a quarter of the file system free, or 256 MiB if that is less. Essentials must leave
  /// half as much. Since others may have taken space meanwhile, one measurement is good for only an eighth of
  /// the file system in growth.
  bool take(uint64_t size, Need need);

 private:
  std::atomic<int64_t> bytes_;
  std::atomic<int64_t> reserve_;  // 0 if the file system states no size.
  std::atomic<int64_t> growth_left_;
};

}  // namespace shmtrace::shm
