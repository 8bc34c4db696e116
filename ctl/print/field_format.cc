// Formats field values by their type and style.
#include "ctl/print/field_format.h"

#include <bit>
#include <cstring>
#include <string_view>

#include "base/escape.h"
#include "base/json_line.h"
#include "base/number.h"

namespace shmtrace::ctl {
namespace {

using shm::FieldType;
using shm::FieldValue;

// A float stays a float: as a double, its shortest text would have more digits.
template <typename Visit>
void visit_float(FieldType type, uint64_t bits, Visit visit) {
  shm::unit_size(type) == sizeof(float) ? visit(std::bit_cast<float>(uint32_t(bits)))
                                        : visit(std::bit_cast<double>(bits));
}

void append_scalar_json(std::string& out, FieldType type, uint64_t bits) {
  switch (shm::info_of(type).form) {
    case shm::FieldForm::kSigned:
      return base::append_json(out, int64_t(bits));
    case shm::FieldForm::kBool:
      return base::append_json(out, bits != 0);
    case shm::FieldForm::kFloat:
      return visit_float(type, bits, [&](auto number) { base::append_json(out, number); });
    default:
      return base::append_json(out, bits);
  }
}

void append_scalar_text(std::string& out, FieldType type, uint64_t bits) {
  switch (shm::info_of(type).form) {
    case shm::FieldForm::kPointer:
      return base::append_number(out += "0x", bits, 16);
    case shm::FieldForm::kFloat:
      return visit_float(type, bits, [&](auto number) { base::append_number(out, number); });
    default:
      return append_scalar_json(out, type, bits);
  }
}

void append_scalar_hex(std::string& out, FieldType type, uint64_t bits) {
  base::append_number(out += "0x", bits & (UINT64_MAX >> (64 - 8 * shm::unit_size(type))), 16);
}

// Appends the labels whose range holds the value. Returns whether there were any.
bool append_labels(std::string& out, const trace::FieldClass& field, uint64_t bits) {
  const uint64_t sign = shm::is_signed(field.type) ? uint64_t{1} << 63 : 0;
  const size_t start = out.size();
  for (const trace::Label& label : field.style.labels) {
    if ((bits ^ sign) < (label.first ^ sign) || (bits ^ sign) > (label.last ^ sign)) continue;
    base::append_quoted_text(out.size() == start ? out : out += '|', label.text);
  }
  return out.size() != start;
}

template <typename AppendScalar>
void append_array(std::string& out, FieldType element, const FieldValue& value, std::string_view separator,
                  AppendScalar append_scalar) {
  const size_t unit = shm::unit_size(element);
  out += '[';
  for (size_t offset = 0; offset + unit <= value.size; offset += unit) {
    uint64_t raw = 0;
    std::memcpy(&raw, value.data + offset, unit);
    if (offset != 0) out += separator;
    append_scalar(out, element, shm::extend_scalar(element, raw));
  }
  out += ']';
}

void append_hex_bytes(std::string& out, std::string_view bytes) {
  out += '<';
  for (const char byte : bytes) {
    if (out.back() != '<') out += ' ';
    if (uint8_t(byte) < 16) out += '0';
    base::append_number(out, unsigned(uint8_t(byte)), 16);
  }
  out += '>';
}

}  // namespace

void append_field_text(std::string& out, FieldType type, const FieldValue& value) {
  if (shm::is_scalar(type)) {
    append_scalar_text(out, type, value.bits);
  } else if (value.data == nullptr) {
    out += "null";
  } else if (type == FieldType::kString) {
    base::append_quoted_text(out, {value.data, value.size});
  } else if (type == FieldType::kBytes) {
    append_hex_bytes(out, {value.data, value.size});
  } else {
    append_array(out, shm::element_of(type), value, ", ", append_scalar_text);
  }
}

void append_field_text(std::string& out, const trace::FieldClass& field, const FieldValue& value) {
  const bool labelled = shm::is_plain_integer(field.type) && append_labels(out, field, value.bits);
  if (labelled) out += '(';
  if (field.is_hex() && shm::is_scalar(field.type)) {
    append_scalar_hex(out, field.type, value.bits);
  } else if (field.is_hex() && value.data != nullptr) {
    append_array(out, shm::element_of(field.type), value, ", ", append_scalar_hex);
  } else {
    append_field_text(out, field.type, value);
  }
  if (labelled) out += ')';
}

void append_field_json(std::string& out, FieldType type, const FieldValue& value) {
  if (shm::is_scalar(type)) {
    append_scalar_json(out, type, value.bits);
  } else if (value.data == nullptr) {
    out += "null";
  } else if (type == FieldType::kString) {
    base::append_json_string(out, {value.data, value.size});
  } else {
    append_array(out, type == FieldType::kBytes ? FieldType::kU8 : shm::element_of(type), value, ",",
                 append_scalar_json);
  }
}

}  // namespace shmtrace::ctl
