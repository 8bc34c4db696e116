#include "collector/cli/printable.h"

#include <bit>
#include <cstdint>

namespace shmtrace::collector {
namespace {

/// The size of the character that `text` starts with, or 0 if it is a control character or malformed.
size_t printable_size(std::string_view text) {
  const auto lead = uint8_t(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const auto size = size_t(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> size);
  for (size_t i = 1; i < size; ++i) {
    if ((uint8_t(text[i]) & 0xc0) != 0x80) return 0;
    code = code << 6 | (uint8_t(text[i]) & 0x3fU);
  }
  constexpr uint32_t kLeastBySize[] = {0, 0, 0xa0, 0x800, 0x10000};  // 0x80 to 0x9f are controls too.
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLeastBySize[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string shown;
  while (!text.empty()) {
    const size_t size = printable_size(text);
    const auto byte = uint8_t(text[0]);
    if (size > 0) {
      shown += text.substr(0, size);
    } else if (byte == '\n' || byte == '\t') {
      shown += byte == '\n' ? "\\n" : "\\t";
    } else {
      shown += {'\\', 'x', kHex[byte >> 4], kHex[byte & 15]};
    }
    text.remove_prefix(size > 0 ? size : 1);
  }
  return shown;
}

}  // namespace shmtrace::collector
