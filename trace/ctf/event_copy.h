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
  explicit EventCopy(const Event& original) { assign(original); }
  EventCopy(EventCopy&&) = default;
  EventCopy& operator=(EventCopy&&) = default;

  /// Reuses the memory of the earlier copy.
  void assign(const Event& original) {
    Event::operator=(original);
    own_values_.resize(original.values.size());
    values = own_values_;
    size_t size = 0;
    for (shm::FieldValue* own = own_values_.data(); const shm::FieldValue& value : original.values) {
      *own++ =
          value.data == nullptr ? shm::FieldValue{.bits = value.bits, .cut_from = value.cut_from} : value;
      // The extra byte gives an empty string an address, so that it is not taken for null.
      size += value.data != nullptr ? value.size + 1 : 0;
    }
    if (size == 0) return;
    bytes_.resize(size);
    char* at = bytes_.data();
    for (shm::FieldValue& value : own_values_) {
      if (value.data != nullptr) at = std::copy_n(std::exchange(value.data, at), value.size, at);
    }
  }

 private:
  std::vector<shm::FieldValue> own_values_;
  std::vector<char> bytes_;
};

}  // namespace shmtrace::trace
