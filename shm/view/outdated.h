// Finds what a session asks of a process whose runtime is too old for it.
#pragma once

#include <string>
#include <vector>

#include "shm/view/shared_directory.h"

namespace shmtrace::shm {

/// Each text goes on from "process PID ". There are none if the session does not cover the process.
std::vector<std::string> missing_capabilities(const SharedDirectory& directory, uint64_t session,
                                              const SegmentFile& file);

}  // namespace shmtrace::shm
