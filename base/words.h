// Joins, quotes and lowers words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::base {

std::string join(const std::vector<std::string>& words, std::string_view separator);
/// Like "a, b or c".
std::string list_of(const std::vector<std::string>& words, std::string_view conjunction);
/// Like "a, b and c", or with more than four "a, b, c and 12 more".
std::string few_of(std::vector<std::string> words);

/// Between single quotes, so that a shell takes it as one word.
std::string shell_quoted(std::string_view text);

/// Of ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

}  // namespace shmtrace::base
