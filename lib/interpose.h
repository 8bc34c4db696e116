// The few libc functions that the runtime stands in front of, so that no preload is needed. Each does what
// libc's does.
#pragma once

namespace shmtrace::lib {

/// Looks up libc's definitions ahead of time. A program may call exec where dlsym is not safe, as after a
/// fork.
void find_real_functions();

}  // namespace shmtrace::lib
