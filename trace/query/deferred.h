// An event that a selection gives out later than it was read.
#pragma once

#include <cstdint>

#include "trace/ctf/event_copy.h"

namespace shmtrace::trace {

struct Deferred {
  Deferred(const Event& original, bool is_context, uint32_t recording)
      : event(original), is_context(is_context), recording(recording) {}

  EventCopy event;
  bool is_context;
  uint32_t recording;
};

}  // namespace shmtrace::trace
