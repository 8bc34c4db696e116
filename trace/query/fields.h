// An event's fields by name.
#pragma once

#include <string_view>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// Null unless the event has such a field.
inline const shm::FieldValue* field_of(const Event& event, std::string_view name) {
  for (size_t i = 0; i < event.values.size(); ++i) {
    if (event.type->fields[i].name == name) return &event.values[i];
  }
  return nullptr;
}

/// Zero if there is no such field.
inline uint64_t number_of(const Event& event, std::string_view name) {
  const shm::FieldValue* value = field_of(event, name);
  return value != nullptr ? value->bits : 0;
}

/// Empty if there is no such field.
inline std::string_view text_of(const Event& event, std::string_view name) {
  const shm::FieldValue* value = field_of(event, name);
  return value != nullptr ? std::string_view(value->data, value->size) : std::string_view();
}

}  // namespace shmtrace::trace
