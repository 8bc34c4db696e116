// Joins, quotes and lowers words.
#include "base/words.h"

#include <fmt/core.h>

namespace shmtrace::base {

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  std::string joined;
  for (const std::string& word : words) joined.append(&word == words.data() ? "" : separator).append(word);
  return joined;
}

std::string list_of(const std::vector<std::string>& words, std::string_view conjunction) {
  if (words.size() < 2) return join(words, "");
  return fmt::format("{} {} {}", join({words.begin(), words.end() - 1}, ", "), conjunction, words.back());
}

std::string few_of(std::vector<std::string> words) {
  constexpr size_t kMostNamed = 4;
  if (const size_t count = words.size(); count > kMostNamed) {
    words.resize(kMostNamed - 1);
    words.push_back(fmt::format("{} more", count - words.size()));
  }
  return list_of(words, "and");
}

std::string shell_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) c == '\'' ? quoted += "'\\''" : quoted += c;
  return quoted += '\'';
}

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c;
  return lowered;
}

}  // namespace shmtrace::base
