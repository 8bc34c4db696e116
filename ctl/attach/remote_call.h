// Has a held thread carry out one request, and puts it back as it was.
#pragma once

#include <optional>
#include <string>

#include "ctl/attach/glibc.h"
#include "ctl/attach/held_thread.h"
#include "shm/attach/request.h"

namespace shmtrace::ctl {

/// The thread must be at a safe point. `library` is what it gives to dlopen. Returns nothing if the request
/// is to be made again, perhaps on another thread. Throws as HeldThread does, and Refusal.
std::optional<shm::AttachReply> call_on_thread(HeldThread& thread, const Glibc& glibc,
                                               const std::string& library, const shm::AttachRequest& request);

}  // namespace shmtrace::ctl
