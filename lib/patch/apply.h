// Applies one module's plan.
#pragma once

#include "shm/patch_plan.h"

namespace shmtrace::lib {

/// Writes each site's outcome into the plan. One thread at a time may call it, with signals blocked.
void apply_plan(shm::ModulePlan& plan);

}  // namespace shmtrace::lib
