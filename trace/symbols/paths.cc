// The paths of source files and modules: their normal form, and which of them belong to the system.
#include "trace/symbols/paths.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "shm/filter/glob.h"

namespace shmtrace::trace {

std::string normal_path(std::string_view path, std::string_view directory) {
  std::string whole(path);
  // When the build directory is itself relative, libdw has already put it before the names of its own files.
  const std::string prefix = std::string(directory) + "/";
  if (!directory.empty() && !path.empty() && !path.starts_with('/') && !path.starts_with(prefix))
    whole.insert(0, prefix);
  if (whole.find("./") == std::string::npos && whole.find("//") == std::string::npos) return whole;
  std::string normal = std::filesystem::path(whole).lexically_normal();
  // After a symbolic link, ".." is the parent of the link's target, as in clang's "/bin/../lib/gcc/...".
  const bool crosses_link = whole.starts_with('/') && whole.find("/../") != std::string::npos &&
                            access(normal.c_str(), F_OK) != 0 && access(whole.c_str(), F_OK) == 0;
  if (crosses_link) return resolved_path(whole);
  return normal;
}

std::string normal_path_glob(std::string_view glob) {
  std::string normal = std::filesystem::path(glob).lexically_normal();
  while (normal.starts_with("../")) normal.erase(0, 3);
  return normal;
}

std::string resolved_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::canonical(path, error);
  return error ? path : resolved.string();
}

bool is_system_source(std::string_view path) {
  // A leading star allows for a sysroot, or a toolchain under /opt.
  static constexpr std::string_view kGlobs[] = {
      "*/usr/include/*",    "/usr/local/include/*", "/usr/*-linux-*/include/*",
      "*/include/c++/*",    "*/lib/gcc/*",          "*/lib/clang/*",
      "/rustc/*",           "/usr/src/rustc-*",     "/rust/deps/*",
      "*/lib/rustlib/src/*"};
  return std::ranges::any_of(kGlobs, [&](std::string_view glob) { return shm::glob_match(glob, path); });
}

}  // namespace shmtrace::trace
