// The paths of source files and modules: their normal form, and which of them belong to the system.
#pragma once

#include <string>
#include <string_view>

namespace shmtrace::trace {

/// `path` without "." and ".." parts. A relative one is taken from `directory`, if that is given.
std::string normal_path(std::string_view path, std::string_view directory = {});

/// A glob for paths in the same form, without the ".." parts that it began with.
std::string normal_path_glob(std::string_view glob);

/// With symbolic links resolved; unchanged if there is no such file.
std::string resolved_path(const std::string& path);

/// The part up to and including the last slash.
inline std::string directory_part(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/') + 1));
}
inline std::string name_part(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

/// True for the headers of the system and of compilers, and for the source of Rust's standard library.
bool is_system_source(std::string_view path);

}  // namespace shmtrace::trace
