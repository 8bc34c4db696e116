// Encodes attributes and ids.
#include "ctl/export/otlp/otlp_messages.h"

#include <endian.h>

#include <array>
#include <cstring>
#include <protozero/pbf_writer.hpp>

#include "base/printable.h"
#include "ctl/export/event_json.h"
#include "ctl/export/span_exporter.h"
#include "ctl/print/field_format.h"
#include "shm/bytes.h"

namespace shmtrace::ctl::otlp {
namespace {

namespace key_value {
enum : uint32_t { kKey = 1, kValue = 2 };
}
namespace any {
enum : uint32_t { kString = 1, kBool = 2, kInteger = 3, kDouble = 4, kArray = 5, kBytes = 7 };
}
constexpr uint32_t kArrayItem = 1;

using Writer = protozero::pbf_writer;

/// For a field below 16.
constexpr uint8_t tag_of(uint32_t field, protozero::pbf_wire_type type) {
  return uint8_t(field << 3 | uint32_t(type));
}

/// Writes what comes before a field of fewer than 128 bytes.
char* put_head(char* out, uint32_t field, size_t size) {
  return shm::put(shm::put(out, tag_of(field, protozero::pbf_wire_type::length_delimited)), uint8_t(size));
}

void add_printable(Writer& value, std::string_view text) {
  static std::string escaped;
  escaped.clear();
  base::append_escaped(escaped, text, base::Style::kMessage);
  value.add_string(any::kString, escaped);
}

// OTLP has no unsigned integers, so one that does not fit is text, as is an address.
void add_scalar(Writer& value, shm::FieldType type, uint64_t bits) {
  if (shm::is_float(type)) {
    value.add_double(any::kDouble, double_of(type, bits));
  } else if (type == shm::FieldType::kBool) {
    value.add_bool(any::kBool, bits != 0);
  } else if (shm::is_signed(type) || (type != shm::FieldType::kPointer && bits <= INT64_MAX)) {
    value.add_int64(any::kInteger, int64_t(bits));
  } else {
    std::string text;
    append_field_text(text, type, {.bits = bits});
    value.add_string(any::kString, text);
  }
}

void add_array(Writer& value, shm::FieldType element, const shm::FieldValue& items) {
  std::string encoded;
  const size_t unit = shm::unit_size(element);
  for (size_t at = 0; at + unit <= items.size; at += unit) {
    uint64_t raw = 0;
    std::memcpy(&raw, items.data + at, unit);
    Writer array(encoded);
    Writer item(array, kArrayItem);
    add_scalar(item, element, shm::extend_scalar(element, raw));
  }
  value.add_message(any::kArray, encoded);
}

// A null string or array is a value with nothing in it.
void add_field_value(Writer& value, const trace::FieldClass& field, const shm::FieldValue& given) {
  if (is_styled(field)) {
    std::string text;
    append_field_text(text, field, given);
    value.add_string(any::kString, text);
  } else if (shm::is_scalar(field.type)) {
    add_scalar(value, field.type, given.bits);
  } else if (given.data == nullptr) {
    return;
  } else if (field.type == shm::FieldType::kString) {
    add_printable(value, {given.data, given.size});
  } else if (field.type == shm::FieldType::kBytes) {
    value.add_bytes(any::kBytes, given.data, given.size);
  } else {
    add_array(value, shm::element_of(field.type), given);
  }
}

}  // namespace

template <class Fill>
void Attributes::add(std::string_view key, Fill fill_value) {
  Writer message(message_);
  Writer pair(message, field_);
  pair.add_string(key_value::kKey, key.data(), key.size());
  Writer value(pair, key_value::kValue);
  fill_value(value);
}

Attributes& Attributes::add_text(std::string_view key, std::string_view text) {
  add(key, [&](Writer& value) { add_printable(value, text); });
  return *this;
}

// Most fields are integers, and protozero's nested messages would take a fifth of an export's time. With a
// short key, each length is one byte.
Attributes& Attributes::add_integer(std::string_view key, int64_t number) {
  constexpr size_t kLongestShortKey = 100;
  if (key.size() > kLongestShortKey) {
    add(key, [&](Writer& value) { value.add_int64(any::kInteger, number); });
    return *this;
  }
  const auto value_size = 1 + size_t(protozero::length_of_varint(uint64_t(number)));
  std::array<char, 128> bytes;  // NOLINT(cppcoreguidelines-pro-type-member-init): written before it is read.
  char* out =
      put_head(put_head(bytes.data(), field_, key.size() + value_size + 4), key_value::kKey, key.size());
  out = put_head(out + key.copy(out, key.size()), key_value::kValue, value_size);
  out = shm::put(out, tag_of(any::kInteger, protozero::pbf_wire_type::varint));
  out += protozero::add_varint_to_buffer(out, uint64_t(number));
  message_.append(bytes.data(), size_t(out - bytes.data()));
  return *this;
}

void Attributes::add_fields(const trace::Event& event, const trace::EventClass* beginning) {
  std::string storage;
  for (size_t i = first_new_field(*event.type, beginning); i < event.values.size(); ++i) {
    const trace::FieldClass& field = event.type->fields[i];
    const std::string& key = key_of(field, beginning, storage);
    if (event.stack != nullptr && i + 1 == event.values.size()) {
      add(key, [&](Writer& value) { value.add_string(any::kString, stack_text(*event.stack)); });
    } else if (shm::is_plain_integer(field.type) && !is_styled(field) &&
               (shm::is_signed(field.type) || event.values[i].bits <= INT64_MAX)) {
      add_integer(key, int64_t(event.values[i].bits));
    } else {
      add(key, [&](Writer& value) { add_field_value(value, field, event.values[i]); });
    }
    if (event.values[i].cut_from != 0) add_integer(key + "_cut_from", int64_t(event.values[i].cut_from));
  }
  if (has_extras(*event.type))
    for_each_extra(event, [&](const std::string& key, std::string_view text) { add_text(key, text); });
}

// These fields have fixed sizes and are in every span, so they are laid out directly.
void start_span(std::string& message, uint64_t root, uint64_t id, uint64_t parent, uint64_t start_ns,
                uint64_t end_ns) {
  using protozero::pbf_wire_type;
  using shm::put;
  std::array<char, 64> bytes{};
  char* out = put_head(bytes.data(), span::kTraceId, 16);
  put_trace_id(out, root);
  out = put(put_head(out + 16, span::kSpanId, 8), htobe64(id));
  if (parent != 0) out = put(put_head(out, span::kParentId, 8), htobe64(parent));
  out = put(put(out, tag_of(span::kStart, pbf_wire_type::fixed64)), htole64(start_ns));
  out = put(put(out, tag_of(span::kEnd, pbf_wire_type::fixed64)), htole64(end_ns));
  message.clear();
  message.append(bytes.data(), size_t(out - bytes.data()));
}

void add_span_id(std::string& message, uint32_t field, uint64_t id) {
  const uint64_t bytes = htobe64(id);
  Writer(message).add_bytes(field, reinterpret_cast<const char*>(&bytes), sizeof bytes);
}

void put_trace_id(char* out, uint64_t root) {
  const std::array<uint64_t, 2> halves = {htobe64(root), scramble(root)};
  std::memcpy(out, halves.data(), sizeof halves);
}

void add_trace_id(std::string& message, uint32_t field, uint64_t root) {
  std::array<char, 16> bytes{};
  put_trace_id(bytes.data(), root);
  Writer(message).add_bytes(field, bytes.data(), bytes.size());
}

}  // namespace shmtrace::ctl::otlp
