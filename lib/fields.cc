#include "lib/fields.h"

#include "lib/printf_format.h"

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
  const auto* data = reinterpret_cast<const char*>(values_[field].bits);
  uint64_t size = values_[field].size;
  const bool c_string = site_.types[field] == SHMTRACE_I_TYPE_CSTRING;
  // An empty view or vector may have a null pointer, and is empty all the same.
  if (data == nullptr) return {.data = size == 0 ? "" : nullptr};

  const shm::FieldType type = type_of(site_, field);
  if (c_string) {
    if ((site_.traits & kHasPrecision) != 0) size = std::min(size, precision_of(site_, field, values_));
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
