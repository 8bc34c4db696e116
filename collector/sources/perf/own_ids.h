// Gives the kernel's events the ids that a traced process in another pid namespace has for itself.
//
// The kernel numbers threads as we see them, and the runtime as the process does. Readers match the two by
// those numbers. A process with no runtime keeps ours, which are what its user knows it by.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "collector/sources/perf/kernel_event.h"
#include "shm/identity.h"

namespace shmtrace::collector {

class OwnIds {
 public:
  void translate(KernelBatch& batch);

 private:
  struct Process {
    uint64_t pid_namespace = 0;  ///< 0 if it is ours, or not known.
    int32_t own_pid = 0;         ///< Set once it is seen to have the runtime.
    uint64_t next_look_ns = 0;
    uint64_t first_look_ns = 0;
    std::unordered_map<int32_t, int32_t> own_tids{};
  };

  Process& process_of(int32_t pid);

  uint64_t our_namespace_ = shm::own_status().identity.pid_namespace;
  /// The events have no image, so the ids of two namespaces could not be told apart. The first is chosen.
  uint64_t chosen_namespace_ = 0;
  std::unordered_map<int32_t, Process> processes_;
};

}  // namespace shmtrace::collector
