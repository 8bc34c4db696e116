// Has a held thread carry out one request, and puts it back as it was.
#pragma once

#include <optional>
#include <string>

#include "ctl/attach/glibc.h"
#include "ctl/attach/held_thread.h"
#include "shm/attach/request.h"

namespace shmtrace::ctl {

/// The thread has not been touched, since its stack has no room for a signal frame.
struct StackIsFull : std::runtime_error {
  StackIsFull() : std::runtime_error("the thread's stack is full") {}
};

/// The thread must be at a safe point. `library` is what it gives to dlopen: the bare name, if that is loaded
/// already. Returns nothing if the request is to be made again, perhaps on another thread. Throws as
/// HeldThread does, and StackIsFull and Refusal.
std::optional<shm::AttachReply> call_on_thread(HeldThread& thread, const Glibc& glibc,
                                               const std::string& library, const shm::AttachRequest& request);

}  // namespace shmtrace::ctl
