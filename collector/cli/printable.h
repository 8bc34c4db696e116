// Keeps traced text from acting on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace shmtrace::collector {

/// Turns control characters and bytes that are not UTF-8 into `\n`, `\t` or `\xNN`. A second pass changes
/// nothing.
std::string printable(std::string_view text);

}  // namespace shmtrace::collector
