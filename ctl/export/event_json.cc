// Writes an event's fields for the exports that use JSON.
#include "ctl/export/event_json.h"

#include <fmt/core.h>
#include <algorithm>

#include "ctl/print/field_format.h"
#include "ctl/print/printf_message.h"
#include "shm/bytes.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

using shm::FieldType;

void append_for_javascript(std::string& out, FieldType type, uint64_t bits) {
  constexpr uint64_t kMaxExact = (uint64_t{1} << 53) - 1;
  if (type == FieldType::kPointer) {
    base::append_number(out += "\"0x", bits, 16);
    out += '"';
    return;
  }
  const bool is_exact = (type == FieldType::kI64 && int64_t(bits) < 0 ? -bits : bits) <= kMaxExact;
  if (!is_exact) out += '"';
  type == FieldType::kI64 ? base::append_number(out, int64_t(bits)) : base::append_number(out, bits);
  if (!is_exact) out += '"';
}

void append_value(std::string& out, FieldType type, const shm::FieldValue& value, JsonReader reader) {
  const FieldType element = shm::element_of(type);
  const bool is_wide =
      element == FieldType::kI64 || element == FieldType::kU64 || element == FieldType::kPointer;
  if (reader == JsonReader::kExact || !is_wide || (shm::is_array(type) && value.data == nullptr)) {
    append_field_json(out, type, value);
  } else if (shm::is_array(type)) {
    out += '[';
    for (size_t at = 0; at + sizeof(uint64_t) <= value.size; at += sizeof(uint64_t))
      append_for_javascript(at == 0 ? out : out += ',', element, shm::get<uint64_t>(value.data + at));
    out += ']';
  } else {
    append_for_javascript(out, type, value.bits);
  }
}

}  // namespace

void for_each_extra(const trace::Event& event,
                    const std::function<void(const std::string&, std::string_view)>& visit) {
  const trace::EventClass& type = *event.type;
  const auto add = [&](const std::string& key, std::string_view text) {
    const bool is_taken = std::any_of(type.fields.begin(), type.fields.end(),
                                      [&](const auto& field) { return field.name == key; });
    visit(is_taken ? "shmtrace_" + key : key, text);
  };
  if (type.kind == shm::MarkerKind::kPrintf) {
    std::string message;
    append_printf_message(message, event);
    add("message", message);
  }
  if (type.level != 0) add("level", shm::name_of_level(type.level));
}

uint64_t flow_id_of(const trace::Event& flow) {
  return shm::hash_word(flow.values[0].bits, shm::hash_bytes(flow.type->name)) | 1;
}

std::string frame_text(const trace::FunctionInfo& frame) {
  if (frame.file.empty()) return frame.name;
  return fmt::format("{} ({}:{})", frame.name, frame.file, frame.line);
}

std::string stack_text(const trace::Stack& stack) {
  std::string text;
  for (const trace::FunctionInfo* frame : stack)
    text.append(text.empty() ? "" : "\n").append(base::printable(frame_text(*frame)));
  return text;
}

const std::string& key_of(const trace::FieldClass& field, const trace::EventClass* beginning,
                          std::string& storage) {
  const auto is_taken = [&](const std::string& key) {
    return std::ranges::count(beginning->fields, key, &trace::FieldClass::name) != 0;
  };
  if (beginning == nullptr || !is_taken(field.name)) return field.name;
  for (storage = field.name; is_taken(storage);) storage += "_end";
  return storage;
}

void add_fields(base::JsonLine& line, const trace::Event& event, JsonReader reader,
                const trace::EventClass* beginning) {
  const trace::EventClass& type = *event.type;
  std::string storage;
  for (size_t i = first_new_field(type, beginning); i < event.values.size(); ++i) {
    const trace::FieldClass& field = type.fields[i];
    const std::string& key = key_of(field, beginning, storage);
    std::string& out = line.key(key);
    if (event.stack != nullptr && i + 1 == event.values.size()) {
      base::append_json_array(out, *event.stack,
                              [&](const auto* frame) { base::append_json_string(out, frame_text(*frame)); });
    } else if (reader == JsonReader::kJavaScript && is_styled(field)) {
      std::string text;
      append_field_text(text, field, event.values[i]);
      base::append_json_string(out, text);
    } else {
      append_value(out, field.type, event.values[i], reader);
    }
    if (event.values[i].cut_from != 0) line.add(key + "_cut_from", event.values[i].cut_from);
  }
  if (has_extras(type))
    for_each_extra(event, [&](const std::string& key, std::string_view text) { line.add(key, text); });
}

}  // namespace shmtrace::ctl
