// Glob matching, the same in the tools and in traced programs.
#pragma once

#include <string_view>

namespace shmtrace::shm {

/// Whether `pattern` matches the whole of `text`. `*` is any run of characters, `?` is one UTF-8 character,
/// and a backslash makes the next character plain. Takes at most pattern x text steps and constant stack.
bool glob_match(std::string_view pattern, std::string_view text);

}  // namespace shmtrace::shm
