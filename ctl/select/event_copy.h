// An event that owns its values.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "collector/trace/event.h"

namespace shmtrace::ctl {

struct EventCopy {
  EventCopy(const collector::Event& original, bool is_context, uint32_t recording)
      : event(original),
        values(original.values.begin(), original.values.end()),
        is_context(is_context),
        recording(recording) {
    size_t size = 1;  // So that an empty string does not turn null.
    for (const shm::FieldValue& value : values) size += value.size;
    bytes.resize(size);
    char* at = bytes.data();
    for (shm::FieldValue& value : values) {
      if (value.data != nullptr) at = std::copy_n(std::exchange(value.data, at), value.size, at);
    }
    event.values = values;
  }
  EventCopy(EventCopy&&) = default;
  EventCopy& operator=(EventCopy&&) = default;

  collector::Event event;
  std::vector<shm::FieldValue> values;
  std::vector<char> bytes;
  bool is_context;
  uint32_t recording;
};

}  // namespace shmtrace::ctl
