// The few libc functions that the runtime stands in front of, so that no preload is needed. Each does what
// libc's does.
#pragma once

namespace shmtrace::lib {

/// Looks libc's up ahead of time: exec is called where dlsym is not safe.
void find_real_functions();

}  // namespace shmtrace::lib
