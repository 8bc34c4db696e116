// Prepares the directory that a command writes its trace to.
#pragma once

#include <string>

namespace shmtrace::collector {

/// Removes the trace that is there if `force`, and else throws if there is one.
void clear_output(const std::string& directory, bool force);

}  // namespace shmtrace::collector
