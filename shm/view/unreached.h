// Names the running processes that a command could not reach, so that the command can fail.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shm/control.h"
#include "shm/directory.h"
#include "shm/segment.h"

namespace shmtrace::shm {

struct Unreached {
  int32_t pid = 0;
  std::string cause;
  std::optional<ProcessInfo> process{};  ///< Empty if its segment could not be read.
};

/// For a segment that cannot be read: false only if its process is known to have ended.
bool may_be_running(int directory, const SegmentName& name);

/// Like "could not reach process 12 (CAUSE)". Leaves out those that are known to be outside `scope`, and is
/// empty if none is left.
std::string describe_unreached(const std::vector<Unreached>& processes, const Scope& scope = {});

}  // namespace shmtrace::shm
