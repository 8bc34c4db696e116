// Stands in front of the hooks of -finstrument-functions, so that --patch records only what it has chosen.
#pragma once

namespace shmtrace::lib {

/// From now on their calls go on to the next definition, which is libshmtrace's.
void pass_on_compiler_hooks();

}  // namespace shmtrace::lib
