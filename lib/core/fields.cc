// Measures strings, bytes and arrays, and cuts those that are too long.
#include "lib/core/fields.h"

#include "lib/core/printf_format.h"

namespace shmtrace::lib {
namespace {

// Moves a cut back to the start of the UTF-8 character that it would split.
size_t character_boundary(const char* text, size_t cut) {
  for (size_t back = 0; back < 4 && back <= cut; ++back) {
    if ((text[cut - back] & 0xc0) != 0x80) return cut - back;
  }
  return cut;
}

}  // namespace

shm::FieldValue ListedFields::bytes_of(size_t field, size_t limit) const {
  shmtrace_value value = values_[field];
  if (has_precision(site_) && site_.types[field] == SHMTRACE_I_TYPE_CSTRING && value.bits != 0)
    value.size = std::min(value.size, precision_of(site_, field, values_));
  return kept_bytes(site_.types[field], value, limit);
}

shm::FieldValue kept_bytes(uint8_t site_type, shmtrace_value value, size_t limit) {
  const auto* data = reinterpret_cast<const char*>(value.bits);
  uint64_t size = value.size;
  // An empty view or vector may have a null pointer, and is empty all the same.
  if (data == nullptr) return {.data = size == 0 ? "" : nullptr};

  const shm::FieldType type = recorded_type(site_type);
  if (site_type == SHMTRACE_I_TYPE_CSTRING) {
    size = size > PTRDIFF_MAX ? strlen(data) : strnlen(data, size);
  } else if (__builtin_mul_overflow(size, shm::unit_size(type), &size)) {
    size = UINT64_MAX;
  }
  if (size <= limit) return {.data = data, .size = static_cast<uint32_t>(size)};
  const size_t kept = type == shm::FieldType::kString ? character_boundary(data, limit)
                                                      : limit - limit % shm::unit_size(type);
  return {.data = data, .size = static_cast<uint32_t>(kept), .cut_from = size};
}

}  // namespace shmtrace::lib
