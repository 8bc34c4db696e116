// Asks `record` how to patch the modules that have been loaded. lib/core/patch_support.h has the functions.
#pragma once

namespace shmtrace::lib {

/// Tells libshmtrace-patch.so, if it is loaded, that a shared object is being initialised.
void notify_patcher();

}  // namespace shmtrace::lib
