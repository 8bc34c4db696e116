// The cells of a CSV row, quoted as RFC 4180 has it. Each function puts a comma before its cell.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/escape.h"

namespace shmtrace::ctl {

inline size_t room_for_cell(std::string_view text) { return 2 * text.size() + 3; }

/// Returns the end.
inline char* put_cell(char* out, std::string_view text) {
  *out++ = ',';
  const bool is_quoted = std::ranges::any_of(text, [](char c) { return c == ',' || c == '"' || c == ';'; });
  if (is_quoted) *out++ = '"';
  for (const char c : text) {
    if (c == '"') *out++ = c;
    *out++ = c;
  }
  if (is_quoted) *out++ = '"';
  return out;
}

inline void append_cell(std::string& out, std::string_view text) {
  const size_t size = out.size();
  out.resize(size + room_for_cell(text));
  out.resize(size_t(put_cell(&out[size], text) - out.data()));
}

/// For text from a traced program. `scratch` is overwritten.
inline void append_traced_cell(std::string& out, std::string_view text, std::string& scratch) {
  scratch.clear();
  // A spreadsheet would take these for the start of a formula.
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos)
    scratch += '\'';
  base::append_text(scratch, text);
  append_cell(out, scratch);
}

}  // namespace shmtrace::ctl
