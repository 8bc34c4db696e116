// Keeps traced text from acting on a terminal. Whatever goes in, valid UTF-8 with no control characters comes
// out.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shmtrace::base {

enum class Style : uint8_t {
  kMessage,     ///< Backslashes stay, so a second pass changes nothing.
  kText,        ///< Backslashes are escaped too, so no two texts look alike.
  kQuotedText,  ///< And double quotes.
  kJson,        ///< The inside of a JSON string.
};

/// Control characters, and those that reorder or break lines, get escapes as in C. A byte that is not UTF-8
/// becomes `\xNN`, or U+FFFD in JSON.
void append_escaped(std::string& out, std::string_view text, Style style);

/// In the style of a message.
std::string printable(std::string_view text);

}  // namespace shmtrace::base
