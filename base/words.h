// Small changes to text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::base {

std::string join(const std::vector<std::string>& words, std::string_view separator);

/// Of ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

}  // namespace shmtrace::base
