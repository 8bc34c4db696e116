// The forms in which commands show traced text.
#pragma once

#include <string>
#include <string_view>

#include "base/printable.h"

namespace shmtrace::base {

/// For a terminal.
inline void append_text(std::string& out, std::string_view text) { append_escaped(out, text, Style::kText); }

inline std::string escape_text(std::string_view text) {
  std::string out;
  append_text(out, text);
  return out;
}

/// The same between double quotes.
inline void append_quoted_text(std::string& out, std::string_view text) {
  append_escaped(out += '"', text, Style::kQuotedText);
  out += '"';
}

/// A JSON string, quotes included.
inline void append_json_string(std::string& out, std::string_view text) {
  append_escaped(out += '"', text, Style::kJson);
  out += '"';
}

}  // namespace shmtrace::base
