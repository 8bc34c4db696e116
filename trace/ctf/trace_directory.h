// Recognising and removing our own traces.
#pragma once

#include <string>

#include "trace/ctf/file.h"

namespace shmtrace::trace {

/// Whether `directory` holds a shmtrace trace, rotated or not, or the beginnings of one.
bool holds_trace(const std::string& directory);

/// Empties a directory that holds a shmtrace trace and nothing else; a missing or empty one is left as it
/// is. Throws, having removed nothing, if it holds anything else or if the trace is being written.
void remove_trace(const std::string& directory);

/// Removes one chunk of a rotated trace, but not files that others have put in it.
void remove_chunk(const std::string& chunk_directory);

/// Keeps other writers out while the result lives. Throws if one is there.
File lock_trace(const std::string& directory);

}  // namespace shmtrace::trace
