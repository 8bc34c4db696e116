// Matches a glob without recursion.
#include "shm/filter/glob.h"

#include <cstddef>
#include <cstdint>

namespace shmtrace::shm {
namespace {

/// Where the character at `at` ends. A byte that starts no UTF-8 sequence is a character of its own.
size_t character_end(std::string_view text, size_t at) {
  const bool has_more_bytes = uint8_t(text[at++]) >= 0xc0;
  while (has_more_bytes && at < text.size() && (uint8_t(text[at]) & 0xc0) == 0x80) ++at;
  return at;
}

}  // namespace

bool glob_match(std::string_view pattern, std::string_view text) {
  // Only the latest star is ever retried: it can take whatever an earlier one could have.
  size_t after_star = 0;  // In the pattern; 0 until there is a star.
  size_t star_end = 0;    // In the text.
  size_t p = 0;
  size_t t = 0;
  while (t < text.size()) {
    if (p < pattern.size()) {
      char wanted = pattern[p++];
      if (wanted == '*') {
        if (p == pattern.size()) return true;
        after_star = p;
        star_end = t;
        continue;
      }
      if (wanted == '?') {
        t = character_end(text, t);
        continue;
      }
      if (wanted == '\\' && p < pattern.size()) wanted = pattern[p++];
      if (wanted == text[t]) {
        ++t;
        continue;
      }
    }
    if (after_star == 0) return false;
    p = after_star;
    t = star_end = character_end(text, star_end);
  }
  while (p < pattern.size() && pattern[p] == '*') ++p;
  return p == pattern.size();
}

}  // namespace shmtrace::shm
