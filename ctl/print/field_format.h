// The value of one field, as text or as JSON.
#pragma once

#include <bit>
#include <string>

#include "trace/ctf/event.h"

namespace shmtrace::ctl {

/// For a field that is_float().
inline double double_of(shm::FieldType type, uint64_t bits) {
  return type == shm::FieldType::kF32 ? std::bit_cast<float>(uint32_t(bits)) : std::bit_cast<double>(bits);
}

/// Strings are quoted, pointers and bytes are in hexadecimal. Says nothing of a cut.
void append_field_text(std::string& out, shm::FieldType type, const shm::FieldValue& value);

/// The same in the field's style: in hexadecimal, or with the labels that its value has, as in `"busy"(2)`.
void append_field_text(std::string& out, const trace::FieldClass& field, const shm::FieldValue& value);

/// Pointers are numbers, and bytes are an array of numbers.
void append_field_json(std::string& out, shm::FieldType type, const shm::FieldValue& value);

}  // namespace shmtrace::ctl
