// Quotes text for the commands that tools suggest.
#pragma once

#include <string>
#include <string_view>

namespace shmtrace::shm {

/// Quotes `text` as one word for a POSIX shell, if it needs that.
std::string shell_word(std::string_view text);

}  // namespace shmtrace::shm
