// Reads the files and folders of /proc, whose sizes are not known beforehand.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::shm {

/// All of /proc/PID/NAME, or nothing if it cannot be read.
std::string proc_text(int32_t pid, std::string_view name);

/// Both are in rising order.
std::vector<int32_t> all_process_ids();
std::vector<int32_t> thread_ids_of(int32_t pid);

}  // namespace shmtrace::shm
