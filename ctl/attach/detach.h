// Undoes an attachment, in its process and in all that were forked from it meanwhile.
#pragma once

#include <cstdint>
#include <optional>

#include "ctl/attach/journal.h"
#include "shm/attach/request.h"

namespace shmtrace::ctl {

/// None if the process has never been attached to, or cannot be read.
std::optional<shm::AttachState> attach_state_of(int32_t pid);

/// Returns how many processes it restored, and warns of the others. Removes the journal, unless a later
/// attempt may do more.
uint64_t detach(const Journal& journal, uid_t owner);

/// The same for each attachment whose tool has died. It throws nothing.
void detach_abandoned(shm::SharedDirectory& directory);

}  // namespace shmtrace::ctl
