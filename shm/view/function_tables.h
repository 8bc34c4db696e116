// Puts the tables that filter function calls (shm/functions.h) into a process's segment, and reuses their
// memory in later sessions.
//
// The process gives itself access to a table's pages once, when it first finds the table in its ring's list.
// So a table that is no longer needed stays in the list at its full size, with `file` set to 0, until another
// session overwrites it.
#pragma once

#include <span>

#include "shm/view/segment_view.h"

namespace shmtrace::shm {

/// Gives the process the table for the module whose ModuleFileEntry is at offset `file`. Returns false if the
/// segment has no memory for it.
bool send_function_table(const SegmentView& segment, unsigned ring, uint32_t file,
                         std::span<const uint64_t> words);

/// Marks all of a ring's tables as free, once its session is gone.
void free_function_tables(const SegmentView& segment, unsigned ring);

}  // namespace shmtrace::shm
