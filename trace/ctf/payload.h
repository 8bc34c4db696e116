// Field values to and from the payload of an event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "trace/ctf/event.h"
#include "trace/ctf/format.h"

namespace shmtrace::trace {

/// An event with an irregular value uses a variant of its class, which has extra fields. A variant is a
/// set of these bits; each extends every field that it can apply to, which keeps the variants few.
using Variant = uint64_t;
inline constexpr Variant kHasTails = 1;  ///< After a string: its bytes from its first NUL on.
inline constexpr Variant kHasCuts = 2;   ///< After a string, bytes or array: FieldValue::cut_from.
inline constexpr Variant kHasNulls = 4;  ///< After a string, bytes or array: whether it is null.
/// Before the fields: a CpuNumber, which CTF readers show as the event's context. It affects no field.
inline constexpr Variant kHasCpu = 8;
inline constexpr Variant kLayoutBits = kHasTails | kHasCuts | kHasNulls | kHasCpu;

using CpuNumber = uint16_t;
/// The bytes between an event's header, or its Origin, and its fields.
constexpr size_t context_size(Variant variant) { return (variant & kHasCpu) != 0 ? sizeof(CpuNumber) : 0; }

/// For an empty string, babeltrace2 2.0.4 shows what the field held in an earlier event of the class. So each
/// set of empty fields gets a class, in which they never hold anything else. These bits change no layout.
constexpr Variant empty_string_bit(size_t field) { return Variant{256} << field; }
static_assert(empty_string_bit(shm::kMaxFields - 1) != 0);
inline constexpr Variant kKnownVariantBits =
    kLayoutBits | (empty_string_bit(shm::kMaxFields) - empty_string_bit(0));

/// Where any field may be cut or null, a fixed array has a length like the others.
inline bool omits_length(const FieldClass& field, Variant variant) {
  return field.is_fixed() && (variant & (kHasCuts | kHasNulls)) == 0;
}

/// What a null string reads as, for those who ignore the flag.
inline constexpr std::string_view kNullText = "(null)";

/// The most bytes in one field's encoding beyond its data: the above, a NUL, a length, a cut and a flag.
inline constexpr size_t kMaxFieldOverhead = kNullText.size() + 1 + 4 + 8 + 1;
inline constexpr size_t kMaxPayloadBytes =
    sizeof(CpuNumber) + shm::kMaxFields * (shm::kMaxFieldBytes + kMaxFieldOverhead);

Variant variant_for(const EventClass& type, std::span<const shm::FieldValue> values);

/// put_payload() for variant 0, in one pass with the check. Null if the values need another variant.
inline char* put_regular_payload(char* out, const EventClass& type, std::span<const shm::FieldValue> values) {
  const FieldClass* next = type.fields.data();
  for (const shm::FieldValue& value : values) {
    const FieldClass& field = *next++;
    const shm::FieldType field_type = field.type;
    const size_t unit = shm::unit_size(field_type);
    if (shm::is_scalar(field_type)) {
      put(out, value.bits);
      out += unit;
      continue;
    }
    const size_t size = value.size;
    if (value.data == nullptr || value.cut_from != 0 || size > shm::kMaxFieldBytes) return nullptr;
    if (field_type == shm::FieldType::kString) {
      if (size == 0 || std::memchr(value.data, 0, size) != nullptr) return nullptr;
      std::memcpy(out, value.data, size);
      out = put(out + size, '\0');
    } else {
      if (!field.is_fixed()) {
        out = put(out, uint32_t(size >> std::countr_zero(unit)));
      } else if (size != field.fixed_bytes()) {
        return nullptr;
      }
      std::memcpy(out, value.data, size);
      out += size & ~(unit - 1);
    }
  }
  return out;
}

// These three take only the fields, and not the context before them.

/// Writes at most kMaxPayloadBytes, and returns the end. Data beyond shm::kMaxFieldBytes is cut.
char* put_payload(char* out, const EventClass& type, Variant variant,
                  std::span<const shm::FieldValue> values);

/// Fills one of `values` per field, and returns the payload's end; null if it is malformed or passes
/// `end`. With kHasTails it joins each string to its tail in place, so a whole payload can be read once.
char* get_payload(char* in, const char* end, const EventClass& type, Variant variant,
                  shm::FieldValue* values);

/// Like get_payload(), but only finds the end.
const char* skip_payload(const char* in, const char* end, const EventClass& type, Variant variant);

}  // namespace shmtrace::trace
