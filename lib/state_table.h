// Keeps the latest SHMTRACE_STATE for each key in the segment, whether or not anybody is tracing.
#pragma once

namespace shmtrace::lib {

/// Fills a fork child's table with the records that its parent had at the fork.
void inherit_states();

}  // namespace shmtrace::lib
