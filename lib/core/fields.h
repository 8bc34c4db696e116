// The forms in which a site hands over its fields. Each can give a field's value to a filter, and write the
// payload.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "lib/core/short_text.h"
#include "lib/core/site.h"
#include "shm/payload.h"

namespace shmtrace::lib {

/// Scalars that the site packed into words, as they will lie in the ring.
class PackedFields {
 public:
  /// `words` has one word to spare, for the last field to be read as a whole word.
  PackedFields(const shmtrace_site& site, const uint64_t* words)
      : site_(site), bytes_(reinterpret_cast<const char*>(words)) {}

  shm::FieldValue value(size_t field) const {
    size_t offset = 0;
    for (size_t i = 0; i < field; ++i) offset += shm::unit_size(shm::FieldType(site_.types[i]));
    return {.bits =
                shm::extend_scalar(shm::FieldType(site_.types[field]), shm::get<uint64_t>(bytes_ + offset))};
  }
  size_t measure() const { return static_cast<uint32_t>(site_.step) - sizeof(shm::RecordHeader); }
  void write(char* out) const { memcpy(out, bytes_, measure()); }

 private:
  const shmtrace_site& site_;
  const char* bytes_;
};

/// The end of a SHMTRACE_SCOPE.
struct NoFields {
  static size_t measure() { return 0; }
  static void write(char* /*out*/) {}
};

/// Enough for every field to be a scalar, written as a whole word.
inline constexpr size_t kRoomForScalars = shm::kMaxSiteFields * sizeof(uint64_t);

/// Writes the payload in one pass, given at least kRoomForScalars. Returns its end; or null, for ListedFields
/// to take over, if it might not fit or a field is null or needs cutting.
[[gnu::always_inline]] inline char* write_plain_fields(const shmtrace_site& site,
                                                       const shmtrace_value* values, char* out, size_t room) {
  size_t left = std::min(room - kRoomForScalars, shm::kMaxFieldBytes);
  for (size_t field = 0; field < site.field_count; ++field) {
    const auto type = shm::FieldType(site.types[field]);
    if (shm::is_scalar(type)) {
      shm::put(out, values[field].bits);
      out += shm::unit_size(type);
      continue;
    }
    const auto* data = reinterpret_cast<const char*>(values[field].bits);
    if (data == nullptr || has_precision(site)) return nullptr;
    size_t size = std::min<uint64_t>(values[field].size, left);
    size = site.types[field] != SHMTRACE_I_TYPE_CSTRING ? size * shm::unit_size(type) : strnlen(data, size);
    if (size >= left) return nullptr;
    left -= size;
    out = shm::put(out, static_cast<uint32_t>(size));
    out = static_cast<char*>(memcpy(out, data, size)) + size;
  }
  return out;
}

inline constexpr uint32_t kRoomForShortField = sizeof(uint64_t) + kShortText;

/// The same with no call, and so no registers to save, given kRoomForShortField for each. Null unless every
/// field is short.
[[gnu::always_inline]] inline char* write_short_fields(std::span<const uint8_t> types,
                                                       const shmtrace_value* values, char* out) {
  for (const uint8_t type : types) {
    const shmtrace_value& value = *values++;
    if (type <= SHMTRACE_I_TYPE_POINTER) {
      shm::put(out, value.bits);
      out += shm::unit_size(shm::FieldType(type));
      continue;
    }
    const auto* data = reinterpret_cast<const char*>(value.bits);
    if (data == nullptr) return nullptr;
    const size_t size = type == SHMTRACE_I_TYPE_CSTRING
                            ? short_text_size(data, value.size)
                            : std::min(value.size, kShortText + 1) * shm::unit_size(shm::FieldType(type));
    if (size > kShortText) return nullptr;
    out = copy_short(shm::put(out, static_cast<uint32_t>(size)), data, size);
  }
  return out;
}

/// Any fields, one shmtrace_value each.
class ListedFields {
 public:
  // `measured_` is left alone, since clearing it costs as much as the event.
  ListedFields(const shmtrace_site& site, const shmtrace_value* values) : site_(site), values_(values) {}

  shm::FieldValue value(size_t field, size_t limit = shm::kMaxFieldBytes) const {
    if (shm::is_scalar(shm::FieldType(site_.types[field]))) return {.bits = values_[field].bits};
    return bytes_of(field, limit);
  }

  /// Fixes the fields' sizes, each at most `limit`, and returns the payload's. Another thread may be changing
  /// a string, so write() does not measure again.
  size_t measure(size_t limit = shm::kMaxFieldBytes) {
    size_t size = static_cast<uint32_t>(site_.step) - sizeof(shm::RecordHeader);
    for (size_t field = 0; field < site_.field_count; ++field) {
      if (shm::is_scalar(shm::FieldType(site_.types[field]))) continue;
      measured_[field] = bytes_of(field, limit);
      size += shm::encoded_size(shm::FieldType::kBytes, measured_[field]);
    }
    return size;
  }

  void write(char* out) const {
    for (size_t field = 0; field < site_.field_count; ++field) {
      const auto type = shm::FieldType(site_.types[field]);
      out = shm::is_scalar(type) ? shm::encode_field(out, type, {.bits = values_[field].bits})
                                 : shm::encode_field(out, shm::FieldType::kBytes, measured_[field]);
    }
  }

 private:
  shm::FieldValue bytes_of(size_t field, size_t limit) const;

  const shmtrace_site& site_;
  const shmtrace_value* values_;
  union {
    shm::FieldValue measured_[shm::kMaxSiteFields];
  };
};

}  // namespace shmtrace::lib
