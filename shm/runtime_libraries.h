// The libraries that allocate and lock on a program's behalf. A call stack's depth counts from its first
// frame outside them, and reports blame that frame.
#pragma once

#include <string_view>

namespace shmtrace::shm {

inline bool is_runtime_library(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  for (const std::string_view prefix : {"libc.so", "ld-linux", "libstdc++.so", "libc++.so", "libc++abi.so",
                                        "libgcc_s.so", "libjemalloc.so", "libtcmalloc", "libmimalloc"}) {
    if (path.starts_with(prefix)) return true;
  }
  return false;
}

}  // namespace shmtrace::shm
