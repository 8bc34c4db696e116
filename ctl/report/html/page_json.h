// Pieces of the page's data, each kept within a number of bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_line.h"
#include "base/printable.h"
#include "base/rows.h"

namespace shmtrace::ctl::html {

/// Traced text as the page shows it: with visible escapes, and cut if it is long.
inline std::string shown(std::string_view text) {
  constexpr size_t kLongest = 400;
  if (text.size() <= kLongest) return base::printable(text);
  size_t end = kLongest;
  while (end > kLongest - 3 && (uint8_t(text[end]) & 0xc0) == 0x80) --end;
  return base::printable(text.substr(0, end)) + "...";
}

inline base::Json numbers(const std::vector<uint64_t>& values) {
  base::Json json;
  base::append_json_array(json.text, values, [&](uint64_t value) { base::append_number(json.text, value); });
  return json;
}

/// The size of JSON in the page, where each `<` is written as `\u003c` so that no text can end its element.
inline size_t size_in_page(std::string_view json) {
  size_t size = json.size();
  for (const char c : json) size += c == '<' ? 5 : 0;
  return size;
}

/// The first of `count` items that fit in `bytes`, as `{"items": [...], "left_out": N}`. `make(index,
/// bytes_left)` returns one as a Row.
template <class Make>
base::Row first_that_fit(size_t count, size_t bytes, Make make) {
  base::Json items{"["};
  size_t index = 0;
  for (; index < count; ++index) {
    const std::string item = make(index, bytes).json();
    const size_t size = size_in_page(item) + 1;
    if (size > bytes) break;
    bytes -= size;
    items.text.append(index == 0 ? "" : ",").append(item);
  }
  items.text += ']';
  return base::Row().add("items", items).add("left_out", count - index);
}

}  // namespace shmtrace::ctl::html
