// Keeps mlockall() working for an ordinary user, whose limit is far less than a segment's whole mapping.
#pragma once

namespace shmtrace::lib {

/// For start-up. If the program refers to mlockall(), keeps that possible; if its calls will bypass the
/// runtime's, makes room for them now.
void expect_mlockall();

}  // namespace shmtrace::lib
