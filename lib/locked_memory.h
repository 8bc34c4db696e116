// Keeps mlockall() working for an ordinary user, whose limit is far less than a segment's whole mapping.
#pragma once

namespace shmtrace::lib {

/// For start-up. If the program's calls of mlockall() will bypass the runtime's, makes room for them now.
void expect_mlockall();

}  // namespace shmtrace::lib
