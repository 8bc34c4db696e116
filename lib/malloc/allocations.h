// The markers of the group `malloc`, which malloc.cc and operators.cc share. docs/resources.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lib/preload/stack_marker.h"

namespace shmtrace::lib {

struct AllocatingThread {
  uint32_t recorded;  ///< Counts recorded allocations, so `new` can tell whether a malloc recorded its block.
  bool muted;         ///< The tracer is at work, or one allocating function is calling another.
  const void* deleting;  ///< The block whose release `delete` has recorded, so that free does not.
};
extern constinit thread_local AllocatingThread allocating
    [[gnu::tls_model("initial-exec"), gnu::visibility("hidden")]];

/// While one lives, the thread's allocations are not recorded.
class Muted {
 public:
  Muted() : before_(allocating.muted) { allocating.muted = true; }
  ~Muted() { allocating.muted = before_; }
  Muted(const Muted&) = delete;
  Muted& operator=(const Muted&) = delete;

 private:
  bool before_;
};

void record_free(const void* ptr);

/// Call it at start-up, since dlsym takes the loader's lock and clears the text that dlerror() gave.
void look_up_operators();

}  // namespace shmtrace::lib
