// Compiles the text of a filter. For tools only: it allocates and throws. The syntax is in docs/filters.md.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "shm/filter/filter.h"

namespace shmtrace::shm {

/// How deep parentheses and unary operators may nest.
inline constexpr size_t kMaxFilterNesting = 32;

/// Throws std::invalid_argument, whose message gives the column and shows the expression with a caret.
Filter parse_filter(std::string_view expression);

/// Warnings about the parts of a valid filter that mean something else in LTTng.
std::vector<std::string> differences_from_lttng(std::string_view expression);

}  // namespace shmtrace::shm
