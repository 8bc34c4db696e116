// Finds an event's fields by name or by role.
#pragma once

#include <string_view>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// Null if the event has no such field.
inline const shm::FieldValue* field_of(const Event& event, std::string_view name) {
  for (size_t i = 0; i < event.values.size(); ++i) {
    if (event.type->fields[i].name == name) return &event.values[i];
  }
  return nullptr;
}

inline const shm::FieldValue* field_of(const Event& event, FieldRole role) {
  for (size_t i = 0; i < event.values.size(); ++i) {
    if (event.type->fields[i].role == role) return &event.values[i];
  }
  return nullptr;
}

/// Zero if the event has no field of that name or role.
uint64_t number_of(const Event& event, const auto& name_or_role) {
  const shm::FieldValue* value = field_of(event, name_or_role);
  return value != nullptr ? value->bits : 0;
}

/// Empty if the event has no such field.
inline std::string_view text_of(const Event& event, std::string_view name) {
  const shm::FieldValue* value = field_of(event, name);
  return value != nullptr ? std::string_view(value->data, value->size) : std::string_view();
}

/// For the acquisition of a lock: whether other threads may hold it too.
inline bool is_shared_acquisition(const Event& event) {
  return event.values.size() > 1 && event.values[1].bits != 0;
}

/// A counter with one number, as SHMTRACE_COUNTER makes it.
inline bool is_counter(const Event& event) {
  return event.type->kind == shm::MarkerKind::kCounter && event.values.size() == 1 &&
         shm::is_scalar(event.type->fields[0].type);
}

}  // namespace shmtrace::trace
