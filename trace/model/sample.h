// What the sampling profiler's events mean.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// It stands for the `duration_ns` of one thread's time that end at its event. Like a context switch, the
/// event has no image.
struct Sample {
  bool is_off_cpu = false;  ///< The thread slept in this stack.
  uint64_t duration_ns = 0;
  /// Never null, and lasts as long as the reader. Equal stacks share an address. Its innermost frame may be
  /// shm::names::kKernelFrame, and its outermost shm::names::kCutFrame; neither has a module.
  const Stack* stack = nullptr;

  bool is_cut() const { return stack->empty() || stack->back()->name == shm::names::kCutFrame; }
};

/// The event's class must be is_stack_sample().
inline Sample sample_of(const Event& event) {
  return {event.type->role == Role::kOffCpu, event.values[0].bits, event.stack};
}

}  // namespace shmtrace::trace
