// An event's values as JSON, and its call stack as text.
#pragma once

#include "collector/trace/event.h"
#include "ctl/print/json_line.h"

namespace shmtrace::ctl {

enum class JsonReader : uint8_t {
  kExact,       ///< It keeps 64-bit integers, as SQL engines do.
  kJavaScript,  ///< It would round them, so those beyond 2^53 become strings, as do pointers.
};

/// Adds each field, `NAME_cut_from` after one that was cut, and a printf's `message`. A call stack is a list
/// of frames, innermost first.
void add_fields(JsonLine& line, const collector::Event& event, JsonReader reader);

/// What a printf's message is called among its fields.
std::string_view message_key(const collector::EventClass& type);

/// Like "parse (lexer.c:12)".
std::string frame_text(const collector::FunctionInfo& frame);

}  // namespace shmtrace::ctl
