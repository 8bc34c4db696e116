// An event that owns its values. Its class is still borrowed.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

class EventCopy : public Event {
 public:
  EventCopy() = default;
  explicit EventCopy(const Event& original)
      : Event(original), own_values_(original.values.begin(), original.values.end()) {
    size_t size = 0;
    // One more, so that an empty string does not turn null.
    for (const shm::FieldValue& value : own_values_) size += value.data != nullptr ? value.size + 1 : 0;
    bytes_.resize(size);
    char* at = bytes_.data();
    for (shm::FieldValue& value : own_values_) {
      if (value.data != nullptr) at = std::copy_n(std::exchange(value.data, at), value.size, at);
    }
    values = own_values_;
  }
  EventCopy(EventCopy&&) = default;
  EventCopy& operator=(EventCopy&&) = default;

 private:
  std::vector<shm::FieldValue> own_values_;
  std::vector<char> bytes_;
};

}  // namespace shmtrace::trace
