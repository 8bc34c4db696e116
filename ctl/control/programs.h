// For finding and starting other programs.
#pragma once

#include <string>
#include <vector>

namespace shmtrace::ctl {

/// The folder that a file really lies in, with a final slash; empty if there is no such file.
std::string folder_of(const char* path);

/// Returns the strings as exec takes them, with a null at the end.
std::vector<char*> pointers_to(std::vector<std::string>& strings);

}  // namespace shmtrace::ctl
