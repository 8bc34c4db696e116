// Makes traced text safe to show. Whatever goes in, valid UTF-8 with no control characters comes out.
#pragma once

#include <string>
#include <string_view>

namespace shmtrace::ctl {

/// For a terminal. Backslashes, control characters and characters that reorder or break lines get escapes as
/// in C; a byte that is not UTF-8 becomes `\xNN`.
void append_text(std::string& out, std::string_view text);
std::string escape_text(std::string_view text);

/// The same between double quotes, which are escaped too.
void append_quoted_text(std::string& out, std::string_view text);

/// A JSON string, quotes included. A byte that is not UTF-8 becomes U+FFFD.
void append_json_string(std::string& out, std::string_view text);

}  // namespace shmtrace::ctl
