// Finds the files in a folder that are from one build, whatever they are called.
#pragma once

#include <string>
#include <vector>

namespace shmtrace::trace {

/// The paths of the ELF files directly in `folder` whose build id, in hexadecimal, starts with `id`. None if
/// `id` is empty. The folder is read again only when its list of files changes.
std::vector<std::string> files_of_build(const std::string& folder, const std::string& id);

}  // namespace shmtrace::trace
