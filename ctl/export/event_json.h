// An event's values as JSON, and its call stack as text.
#pragma once

#include <functional>

#include "base/json_line.h"
#include "trace/ctf/event.h"

namespace shmtrace::ctl {

enum class JsonReader : uint8_t {
  kExact,       ///< It keeps 64-bit integers, as SQL engines do.
  kJavaScript,  ///< A viewer. Integers that it would round become strings, as do pointers and styled fields.
};

/// Adds each field, `NAME_cut_from` after one that was cut, and the extras. A call stack is a list
/// of frames, innermost first. For the end of a span, `beginning` is the class of its beginning.
void add_fields(base::JsonLine& line, const trace::Event& event, JsonReader reader,
                const trace::EventClass* beginning = nullptr);

/// The index of the first field that a span's end adds to those of its beginning. An async span's id is not
/// new.
inline size_t first_new_field(const trace::EventClass& type, const trace::EventClass* beginning) {
  return beginning != nullptr && type.role == trace::Role::kAsyncEnd ? 1 : 0;
}
/// A field's name. If the span's beginning has one of that name too, it is `NAME_end`, which is kept in
/// `storage`.
const std::string& key_of(const trace::FieldClass& field, const trace::EventClass* beginning,
                          std::string& storage);

/// What an event has besides its fields: a printf's `message`, and the name of its log `level`. A key that a
/// field has taken gets `shmtrace_` before it.
void for_each_extra(const trace::Event& event,
                    const std::function<void(const std::string& key, std::string_view text)>& visit);
inline bool has_extras(const trace::EventClass& type) {
  return type.kind == shm::MarkerKind::kPrintf || type.level != 0;
}

/// Whether a viewer should have it as text: it is hexadecimal, or has labels.
inline bool is_styled(const trace::FieldClass& field) {
  return field.is_hex() || !field.style.labels.empty();
}

/// Equal for the events of one flow, in any process. Never 0.
uint64_t flow_id_of(const trace::Event& flow);

/// Like "parse (lexer.c:12)".
std::string frame_text(const trace::FunctionInfo& frame);
/// The same for each frame, printable and on a line of its own.
std::string stack_text(const trace::Stack& stack);

}  // namespace shmtrace::ctl
