// Finds out what a segment's header says about its process.
#pragma once

#include "shm/control.h"
#include "shm/segment.h"

namespace shmtrace::lib {

/// What each image has of its own: identity, ancestry, clock. If `forked`, `info` comes in as the parent's.
void describe_image(shm::ProcessInfo& info, shm::Control& control, bool forked);

/// For the parent to call just before a fork. It makes the child's describe_image() quicker.
void note_coming_fork();

/// Leaves the ancestors' tags in the control object, for the image that an exec is about to start.
void hand_over_lineage(const shm::ProcessInfo& info, shm::Control& control);

/// What a fork child inherits: the executable, the command line, the environment's settings. They go in the
/// catalogue; false if that has no memory.
bool describe_program(shm::ProcessInfo& info, const shm::Control& control);

}  // namespace shmtrace::lib
