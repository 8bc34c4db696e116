// The forms in which a site hands over its fields. Each can give a field's value to a filter, and write the
// payload.
#pragma once

#include <cstring>

#include "lib/site.h"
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

/// Any fields, one shmtrace_value each.
class ListedFields {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): `measured_` is left alone, since clearing it costs as much
  // as the event.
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
  shm::FieldValue bytes_of(size_t field, size_t limit) const {
    const auto* data = reinterpret_cast<const char*>(values_[field].bits);
    if (data != nullptr && site_.types[field] == SHMTRACE_I_TYPE_CSTRING &&
        (site_.traits & kHasPrecision) == 0) {
      const size_t size = strnlen(data, std::min<uint64_t>(values_[field].size, limit));
      if (size < limit) [[likely]]
        return {.data = data, .size = static_cast<uint32_t>(size)};
    }
    return any_bytes_of(field, limit);
  }
  shm::FieldValue any_bytes_of(size_t field, size_t limit) const;

  const shmtrace_site& site_;
  const shmtrace_value* values_;
  union {
    shm::FieldValue measured_[shm::kMaxFields];
  };
};

}  // namespace shmtrace::lib
