// Maps the control object and the process's segment, whole or, in a process that locks its memory, in part.
//
// The kernel counts all that a process has mapped against its limit on locked memory, even what has no access
// rights. So such a process maps only a window at the start of each part of the two files. Offsets stay as
// they are, and the gaps between the windows are the program's to use.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

/// RLIMIT_MEMLOCK; or kNoLockLimit, if the process may exceed it or it is so high that a whole segment is a
/// small share of it.
uint64_t lock_limit();
inline constexpr uint64_t kNoLockLimit = UINT64_MAX;

/// These three set `process.control` and `process.segment`. The caller holds the attach lock.
bool map_control(int fd);
bool map_first_segment(int fd);
/// Puts the new file, with a copy of the catalogue, where the parent's was.
bool map_child_segment(int fd);

/// For a process that is not to be traced. Sites may point into the segment, so private memory takes its
/// place, in which their flags read as zero.
void replace_segment_with_zeroes(int protection_beyond_catalogue);

/// Unmaps all but the windows that suit that limit. The caller holds the attach lock and the catalogue lock.
void narrow_mappings(uint64_t limit);
/// Unmaps what lies beyond the windows as they now are.
void unmap_beyond_windows();

}  // namespace shmtrace::lib
