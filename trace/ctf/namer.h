// How a reader asks for the names that a trace lacks, such as those of a stripped program.
#pragma once

#include <vector>

#include "trace/ctf/event.h"

namespace shmtrace::trace {

/// Both calls take an entry whose `build` is set, and give it back if they can tell no more.
class Namer {
 public:
  virtual ~Namer() = default;

  virtual FunctionInfo name_function(const FunctionInfo& recorded) = 0;
  /// For a frame of a call stack: the calls that were inlined at its address, and then its function.
  virtual std::vector<FunctionInfo> name_frames(const FunctionInfo& recorded) = 0;
};

}  // namespace shmtrace::trace
