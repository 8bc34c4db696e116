// Saves the names of the threads that are still alive when their process exits or calls exec.
#pragma once

namespace shmtrace::lib {

/// Call it once, as the runtime starts.
void prepare_thread_names();

/// A thread reads its own name only when it takes a new sub-buffer or ends. One that is idle at the end of
/// the process does neither, so the thread that ends the process reads its name from /proc into its
/// ThreadSlot.
void save_other_threads_names();

}  // namespace shmtrace::lib
