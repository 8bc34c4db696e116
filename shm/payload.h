// Writes and reads an event's fields in the layout that ring.h gives.
#pragma once

#include <cstring>

#include "shm/bytes.h"
#include "shm/field.h"
#include "shm/ring.h"

namespace shmtrace::shm {

/// What a payload's buffer must have to spare: scalars are read and written as whole words.
inline constexpr size_t kPayloadSlack = 32;

inline size_t encoded_size(FieldType type, const FieldValue& value) {
  if (is_scalar(type)) return unit_size(type);
  return sizeof(uint32_t) + (value.cut_from != 0 ? sizeof(uint64_t) : 0) + value.size;
}

/// Writes exactly encoded_size() bytes.
inline char* encode_field(char* out, FieldType type, const FieldValue& value) {
  if (is_scalar(type)) {
    switch (unit_size(type)) {
      case 1:
        return put(out, static_cast<uint8_t>(value.bits));
      case 2:
        return put(out, static_cast<uint16_t>(value.bits));
      case 4:
        return put(out, static_cast<uint32_t>(value.bits));
      default:
        return put(out, value.bits);
    }
  }
  if (value.data == nullptr) return put(out, kNullField);
  out = value.cut_from == 0 ? put(out, value.size) : put(put(out, value.size | kCutField), value.cut_from);
  memcpy(out, value.data, value.size);
  return out + value.size;
}

/// Returns the end of the field, or null if the bytes before `end` do not hold one. Reads up to kPayloadSlack
/// bytes past `end`.
inline const char* decode_field(const char* in, const char* end, FieldType type, FieldValue& value) {
  value = {};
  if (is_scalar(type)) {
    value.bits = extend_scalar(type, get<uint64_t>(in));
    if (type == FieldType::kBool) value.bits = value.bits != 0 ? 1 : 0;
    in += unit_size(type);
    return in <= end ? in : nullptr;
  }
  const auto word = get<uint32_t>(in);
  in += sizeof word;
  if (word == kNullField) return in <= end ? in : nullptr;
  if ((word & kCutField) != 0) {
    value.cut_from = get<uint64_t>(in);
    in += sizeof value.cut_from;
  }
  value.data = in;
  value.size = word & ~kCutField;
  const bool sound = value.size <= kMaxFieldBytes && value.size % unit_size(type) == 0;
  return sound && end - in >= static_cast<ptrdiff_t>(value.size) ? in + value.size : nullptr;
}

}  // namespace shmtrace::shm
