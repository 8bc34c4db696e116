// Writes the one-byte jumps of a live plan, and takes them back. The caller holds the loader's lock.
#pragma once

#include <cstdint>

#include "shm/patch_plan.h"

namespace shmtrace::lib {

/// Writes the opcode and raises the semaphore of each site whose outcome is kDone. A site that cannot be
/// written gets another outcome.
void flip_sites(shm::ModulePlan& plan);

/// Undoes every flip in a module that is still loaded. Returns how many could not be undone.
uint32_t restore_sites();

}  // namespace shmtrace::lib
