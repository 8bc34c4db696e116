// Recognising and removing our own traces.
#pragma once

#include <cstdint>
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

/// Makes a trace that has no chunks the first chunk of one that has.
void move_into_first_chunk(const std::string& directory);
/// Takes that back if its writer died before a checkpoint said so. `chunk` is the checkpoint's.
void undo_first_chunk(const std::string& directory, uint64_t chunk);

}  // namespace shmtrace::trace
