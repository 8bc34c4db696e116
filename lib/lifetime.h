// The runtime's part in the start, the forks and the exit of a process.
#pragma once

namespace shmtrace::lib {

/// Calls after the first do nothing. Only constructors may call it: it uses parts of libc that a marker may
/// not.
void start_runtime();
bool runtime_started();

}  // namespace shmtrace::lib
