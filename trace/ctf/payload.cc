// Encodes and decodes the fields of a trace's event.
#include "trace/ctf/payload.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "trace/ctf/format.h"

namespace shmtrace::trace {
namespace {

using shm::FieldType;
using shm::FieldValue;

/// From a string's NUL to its tail.
constexpr size_t kTailDistance = 1 + sizeof(uint32_t);

size_t kept_size(const FieldValue& value) {
  return value.data == nullptr ? 0 : std::min<size_t>(value.size, shm::kMaxFieldBytes);
}

uint64_t cut_from(const FieldValue& value) {
  return value.cut_from == 0 && value.size > shm::kMaxFieldBytes ? value.size : value.cut_from;
}

char* put_bytes(char* out, const char* data, size_t size) {
  if (size != 0) std::memcpy(out, data, size);
  return out + size;
}

char* put_sequence(char* out, const char* data, size_t size, size_t unit) {
  const size_t count = size >> std::countr_zero(unit);
  return put_bytes(put(out, uint32_t(count)), data, count * unit);
}

char* put_string(char* out, const FieldValue& value, Variant variant) {
  const std::string_view text =
      value.data == nullptr ? kNullText : std::string_view(value.data, kept_size(value));
  const bool has_tail = (variant & kHasTails) != 0;
  const size_t head = has_tail ? strnlen(text.data(), text.size()) : text.size();
  out = put(put_bytes(out, text.data(), head), '\0');
  return has_tail ? put_sequence(out, text.data() + head, text.size() - head, 1) : out;
}

/// Takes pieces off a range of bytes. After one failure, all fail.
class Scanner {
 public:
  Scanner(const char* in, const char* end) : in_(in), end_(end) {}

  const char* position() const { return in_; }

  const char* take(size_t size) {
    if (in_ == nullptr || size > size_t(end_ - in_)) return in_ = nullptr;
    in_ += size;
    return in_ - size;
  }

  template <typename T>
  T number() {
    const char* at = take(sizeof(T));
    return at == nullptr ? 0 : get<T>(at);
  }

  uint64_t scalar(FieldType type) {
    switch (shm::unit_size(type)) {
      case 1:
        return shm::extend_scalar(type, number<uint8_t>());
      case 2:
        return shm::extend_scalar(type, number<uint16_t>());
      case 4:
        return shm::extend_scalar(type, number<uint32_t>());
      default:
        return number<uint64_t>();
    }
  }

  void sequence(size_t unit, FieldValue& value) { bytes(number<uint32_t>() * unit, value); }

  void bytes(size_t size, FieldValue& value) {
    if (size > shm::kMaxFieldBytes) in_ = nullptr;
    value.data = take(size);
    value.size = uint32_t(size);
  }

  void string(FieldValue& value) {
    if (in_ == nullptr) return;
    value.size = uint32_t(strnlen(in_, std::min(size_t(end_ - in_), shm::kMaxFieldBytes + 1)));
    if (value.size > shm::kMaxFieldBytes) in_ = nullptr;
    value.data = take(size_t{value.size} + 1);
  }

 private:
  const char* in_;
  const char* end_;
};

using TailSizes = std::array<uint32_t, shm::kMaxFields>;

const char* scan(Scanner in, const EventClass& type, Variant variant, FieldValue* values, TailSizes& tails) {
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const FieldType field = type.fields[i].type;
    FieldValue& value = values[i] = {};
    if (shm::is_scalar(field)) {
      value.bits = in.scalar(field);
      continue;
    }
    if (omits_length(type.fields[i], variant)) {
      in.bytes(type.fields[i].fixed_bytes(), value);
    } else if (field != FieldType::kString) {
      in.sequence(shm::unit_size(field), value);
    } else {
      in.string(value);
      if ((variant & kHasTails) != 0) {
        FieldValue tail;
        in.sequence(1, tail);
        tails[i] = tail.size;
      }
    }
    if ((variant & kHasCuts) != 0) value.cut_from = in.number<uint64_t>();
    if ((variant & kHasNulls) != 0 && in.number<uint8_t>() != 0) {
      value.data = nullptr;
      value.size = 0;
    }
  }
  return in.position();
}

}  // namespace

Variant variant_for(const EventClass& type, std::span<const FieldValue> values) {
  Variant variant = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const FieldType field = type.fields[i].type;
    if (shm::is_scalar(field)) continue;
    const FieldValue& value = values[i];
    const bool misfits = type.fields[i].is_fixed() && value.size != type.fields[i].fixed_bytes();
    if (cut_from(value) != 0 || (misfits && value.data != nullptr)) variant |= kHasCuts;
    if (value.data == nullptr) {
      variant |= kHasNulls;
    } else if (field == FieldType::kString) {
      const size_t head = strnlen(value.data, kept_size(value));
      if (head != kept_size(value)) variant |= kHasTails;
      if (head == 0) variant |= empty_string_bit(i);
    }
  }
  return variant;
}

char* put_payload(char* out, const EventClass& type, Variant variant, std::span<const FieldValue> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    const FieldType field = type.fields[i].type;
    const FieldValue& value = values[i];
    if (shm::is_scalar(field)) {
      put(out, value.bits);
      out += shm::unit_size(field);
      continue;
    }
    out = field == FieldType::kString ? put_string(out, value, variant)
          : omits_length(type.fields[i], variant)
              ? put_bytes(out, value.data, value.size)
              : put_sequence(out, value.data, kept_size(value), shm::unit_size(field));
    if ((variant & kHasCuts) != 0) out = put(out, cut_from(value));
    if ((variant & kHasNulls) != 0) out = put(out, uint8_t(value.data == nullptr));
  }
  return out;
}

char* get_payload(char* in, const char* end, const EventClass& type, Variant variant, FieldValue* values) {
  TailSizes tails;
  const char* payload_end = scan({in, end}, type, variant, values, tails);
  if (payload_end == nullptr) return nullptr;
  for (size_t i = 0; (variant & kHasTails) != 0 && i < type.fields.size(); ++i) {
    FieldValue& value = values[i];
    if (type.fields[i].type != FieldType::kString || value.data == nullptr) continue;
    char* head_end = in + (value.data - in) + value.size;
    std::memmove(head_end, head_end + kTailDistance, tails[i]);
    value.size += tails[i];
  }
  return in + (payload_end - in);
}

const char* skip_payload(const char* in, const char* end, const EventClass& type, Variant variant) {
  std::array<FieldValue, shm::kMaxFields> values;
  TailSizes tails;
  return scan({in, end}, type, variant, values.data(), tails);
}

}  // namespace shmtrace::trace
