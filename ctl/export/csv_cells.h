// The cells of a CSV row, quoted as RFC 4180 has it. Each function puts a comma before its cell.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/escape.h"

namespace shmtrace::ctl {

inline void append_cell(std::string& out, std::string_view text) {
  out += ',';
  if (std::none_of(text.begin(), text.end(), [](char c) { return c == ',' || c == '"' || c == ';'; })) {
    out += text;
    return;
  }
  out += '"';
  for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos; text.remove_prefix(quote + 1))
    out.append(text.substr(0, quote + 1)) += '"';
  out.append(text) += '"';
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
