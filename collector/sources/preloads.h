// Gives the command that `record` runs shmtrace's libraries, with no relinking.
#pragma once

#include "collector/sources/source.h"

namespace shmtrace::collector {

inline constexpr char kRuntimeLibrary[] = "libshmtrace.so.1";

/// Returns the variables to set, each as "NAME=value", for `program` and its descendants. The user's own
/// preloads stay.
std::vector<std::string> preload_environment(const std::string& program,
                                             const std::vector<const MarkerGroup*>& interposers, bool runtime,
                                             bool patches);

/// The library that was installed with this command, or else its bare name for the loader to search for.
std::string library_path(const std::string& name);

/// Like "start the program with LD_PRELOAD=/usr/lib/libshmtrace-locks.so".
std::string how_to_start(const MarkerGroup& group);

}  // namespace shmtrace::collector
