// The runtime's part in the start, the forks and the exit of a process.
#pragma once

namespace shmtrace::lib {

/// Call it from constructors only, and as often as you like: it uses parts of libc that a marker may not.
void start_runtime();
bool runtime_started();

}  // namespace shmtrace::lib
