// Remembers where each module's pads are.
#pragma once

#include <cstdint>

#include "shm/patch_plan.h"

namespace shmtrace::lib {

/// `witness` is the address of one of the module's sites.
void remember_pads(shm::ModulePlan& plan, uint64_t witness, char* pads);

/// The pads that an earlier attachment made from the same plan, or null. A thread may still be in those, so
/// they are never freed.
char* find_same_pads(shm::ModulePlan& plan);

/// Frees the pads of modules that were where this one is, which has not been patched yet. A plugin that is
/// loaded again and again thus does not use up memory.
void free_replaced_pads(const shm::ModulePlan& plan);

}  // namespace shmtrace::lib
