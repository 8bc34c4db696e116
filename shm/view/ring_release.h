// Gives a live process's ring back, once its session is gone and its flags are clear.
#pragma once

#include "shm/view/segment_view.h"

namespace shmtrace::shm {

/// The caller must hold the control file's writer lock. The memory of idle sub-buffers returns to the system.
/// A thread keeps the sub-buffer that it holds until it next emits to this ring, since it may be in the
/// middle of an event.
void release_ring(const SegmentView& segment, unsigned ring);

}  // namespace shmtrace::shm
