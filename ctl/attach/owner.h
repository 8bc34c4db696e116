// Does work on a process with its owner's rights, and not with root's.
//
// Under --user, the shared directory is that user's to write, and so is all that the process shows us.
#pragma once

#include <linux/capability.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>

namespace shmtrace::ctl {

/// Runs `work` on a thread of its own, and throws what that throws. Signals wait meanwhile: were we stopped,
/// a thread that we hold would stay stopped too. If we are root, the thread takes `owner`'s id and the
/// process's groups. Throws Refusal if the process is not `owner`'s, unless that is root.
void as_owner_of(int32_t pid, uid_t owner, const std::function<void()>& work);

/// While one lives, the calling thread does without CAP_SYS_PTRACE.
class WithoutPtraceRight {
 public:
  WithoutPtraceRight();
  ~WithoutPtraceRight();
  WithoutPtraceRight(const WithoutPtraceRight&) = delete;
  WithoutPtraceRight& operator=(const WithoutPtraceRight&) = delete;

 private:
  __user_cap_data_struct before_[2] = {};
};

}  // namespace shmtrace::ctl
