// An event from the kernel, on its way to a trace.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "trace/ctf/event.h"

namespace shmtrace::collector {

struct CodePlace;
struct SampledCallers;

/// A call stack that the profiler has unwound but not yet named. A thread is seen at many more places than it
/// has chains of callers, so samples share only those.
struct SampledStack {
  const CodePlace* innermost = nullptr;       ///< Null if the thread had no registers.
  std::shared_ptr<SampledCallers> callers{};  ///< Null if the stack was not seen.
};

/// A thread's events share one of these until it gets another name.
struct ThreadNames {
  std::string own;
  std::string of_process{};  ///< For a trace in which the main thread has no event. May be empty.
};

struct KernelEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  uint64_t time = 0;
  const char* marker = nullptr;  ///< One of shm::names, or null if there is only a new name to write.
  std::shared_ptr<const ThreadNames> names{};  ///< Null if they are not known.
  uint64_t duration_ns = 0;                    ///< These two are for the profiler's samples.
  SampledStack stack{};
};

struct KernelBatch {
  std::vector<KernelEvent> events;  ///< Each thread's are in order of time.
  std::vector<trace::Gap> gaps;
  /// Processes whose last thread the kernel has reported as ended.
  std::vector<int32_t> ended;
  /// The pids and names of those that live on unseen, having executed a privileged program. The kernel
  /// reports such an exec, and then the end, before the program has been mapped.
  std::vector<std::pair<int32_t, std::string>> escaped;
};

}  // namespace shmtrace::collector
