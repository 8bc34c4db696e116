// Checks the path that a command is to write to.
#pragma once

#include <string_view>

namespace shmtrace::shm {

/// Throws std::invalid_argument for one like "net://host", which LTTng takes and which would become a folder
/// here.
void refuse_url(std::string_view output);

}  // namespace shmtrace::shm
