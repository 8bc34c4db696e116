// Keeps the latest SHMTRACE_STATE for each key in the segment, whether or not anybody is tracing.
#pragma once

#include <cstddef>

namespace shmtrace::lib {

/// The address space that the private copy takes.
size_t state_table_size();
/// Unmaps the records for which the segment's window has no room.
void trim_state_table();

/// Fills a fork child's table with the records that its parent had at the fork.
void inherit_states();

}  // namespace shmtrace::lib
