// Keeps the segment's list of loaded modules (the executable and shared objects) in step with the loader's.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

/// Notes what the loader has loaded and unloaded since the last call. It takes the loader's lock, so call
/// it only as a module is initialised, when the loader has just had that lock itself.
void rescan_modules();

/// False before the runtime has started, and in a vfork child.
bool watches_modules();

/// dlclose, with the unloads noted. In a fork child it takes the loader's lock only if the loader did.
int close_module(void* handle, int (*real_dlclose)(void*));

/// Keep scans from holding the loader's lock across a fork. glibc does not reset that lock in the child,
/// which would hang in its first dlopen.
void hold_rescans();
void release_rescans();

struct ModulePlace {
  uint64_t base;
  uint32_t file;  ///< The offset of its ModuleFileEntry; 0 if no module is known to be there.
};
/// Takes no lock, so while another thread unloads something it may find nothing.
ModulePlace find_module(uint64_t address);

/// Starts a fork child's history with what its parent had loaded. The loader is not asked: its lock may be
/// held by a thread that the child does not have.
void inherit_modules();

}  // namespace shmtrace::lib
