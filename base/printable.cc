// Decodes UTF-8, and escapes what a terminal would act on.
#include "base/printable.h"

#include <array>
#include <cstdint>

namespace shmtrace::base {
namespace {

struct CodePoint {
  uint32_t value = 0;
  size_t size = 0;  ///< 0: not UTF-8.
};

CodePoint decode_utf8(std::string_view text) {
  const auto lead = uint8_t(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t size = 2 + size_t(lead >= 0xe0) + size_t(lead >= 0xf0);
  if (lead < 0xc0 || lead > 0xf4 || text.size() < size) return {};
  uint32_t value = lead & (0x7fU >> size);
  for (size_t i = 1; i < size; ++i) {
    if ((uint8_t(text[i]) & 0xc0) != 0x80) return {};
    value = (value << 6) | (uint8_t(text[i]) & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLeastBySize = {0, 0, 0x80, 0x800, 0x10000};
  if (value < kLeastBySize[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return {};
  return {value, size};
}

/// Controls, line separators and the marks that change the direction of text.
bool acts_on_terminals(uint32_t c) {
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

void append_hex_escape(std::string& out, char letter, uint32_t value, int digits) {
  out += {'\\', letter};
  while (digits-- > 0) out += "0123456789abcdef"[(value >> (4 * digits)) & 15];
}

/// Handles the first character of `text`, and returns its size.
size_t append_special(std::string& out, std::string_view text, Style style) {
  const auto [c, size] = decode_utf8(text);
  if (size == 0 || (style == Style::kMessage && size > 1 && acts_on_terminals(c))) {
    if (style == Style::kJson) {
      out += "\\ufffd";
    } else {
      append_hex_escape(out, 'x', uint8_t(text[0]), 2);
    }
    return 1;
  }
  if (const size_t known = std::string_view("\\\n\r\t\"").find(text[0]); known != std::string_view::npos) {
    const bool bare = style == Style::kMessage ? c >= ' ' : style == Style::kText && c == '"';
    if (!bare) out += '\\';
    out += "\\nrt\""[known];
  } else if (!acts_on_terminals(c)) {
    out.append(text.substr(0, size));
  } else if (size == 1 && style != Style::kJson) {
    append_hex_escape(out, 'x', c, 2);
  } else {
    append_hex_escape(out, 'u', c, 4);
  }
  return size;
}

constexpr std::array<bool, 256> kIsPlain = [] {
  std::array<bool, 256> table{};
  for (size_t c = ' '; c <= '~'; ++c) table[c] = c != '\\' && c != '"';
  return table;
}();

/// How many bytes at the start need no second look. Most text is all such, so it takes four at a step.
size_t count_plain(std::string_view text) {
  const auto plain = [&](size_t i) { return unsigned{kIsPlain[uint8_t(text[i])]}; };
  size_t i = 0;
  while (i + 4 <= text.size() && (plain(i) & plain(i + 1) & plain(i + 2) & plain(i + 3)) != 0) i += 4;
  while (i < text.size() && plain(i) != 0) ++i;
  return i;
}

}  // namespace

void append_escaped(std::string& out, std::string_view text, Style style) {
  while (!text.empty()) {
    const size_t plain = count_plain(text);
    out.append(text.data(), plain);
    text.remove_prefix(plain);
    if (!text.empty()) text.remove_prefix(append_special(out, text, style));
  }
}

std::string printable(std::string_view text) {
  std::string shown;
  append_escaped(shown, text, Style::kMessage);
  return shown;
}

}  // namespace shmtrace::base
