// SHMTRACE_REALTIME: pays ahead of time for all the memory that events will touch.
#pragma once

namespace shmtrace::lib {

/// For a new segment. Reads the variable, unless this is a fork child, which is as its parent was.
void declare_realtime(bool forked);

/// Backs the rings and brings in the runtime's own pages, once for each image, if the process is real-time.
/// A fork child leaves it to its first event, since most go on to exec.
void prepare_realtime();

}  // namespace shmtrace::lib
