// Gives each process image its segment, when it is first needed.
#pragma once

#include "lib/core/process.h"

namespace shmtrace::lib {

/// The slow part of tracing().
bool attach();

/// Whether this process has a segment. The first call in a process creates it.
inline bool tracing() { return attached() || attach(); }

/// For a fork child that is not to be traced. Everything in the old segment stays writable, and goes nowhere.
void detach_child();

/// Records how the image is ending; kNone takes that back.
void note_end(shm::ImageEnd end);

}  // namespace shmtrace::lib
