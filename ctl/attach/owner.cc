// Changes the ids of one thread. These are raw system calls, since libc's functions change every thread's.
#include "ctl/attach/owner.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <thread>

#include "ctl/attach/proc_files.h"
#include "shm/system.h"

namespace shmtrace::ctl {
namespace {

constexpr uint32_t kPtraceRight = 1U << CAP_SYS_PTRACE;

long capability_call(long number, __user_cap_data_struct (&sets)[2]) {
  __user_cap_header_struct this_thread{_LINUX_CAPABILITY_VERSION_3, 0};
  return shm::sys(number, &this_thread, &sets[0]);
}

// A held thread waits for each of our steps, so on a busy machine we must not wait for a processor. Any user
// may ask for short time slices, which since Linux 6.12 come sooner. Root may also have a higher priority.
void ask_to_run_promptly() {
  constexpr uint64_t kKeepPolicy = 8;
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline, period;
  } attributes{sizeof attributes, 0, kKeepPolicy, getpriority(PRIO_PROCESS, 0), 0, 100'000, 0, 0};
  shm::sys(SYS_sched_setattr, 0, &attributes, 0);
  setpriority(PRIO_PROCESS, gettid(), -15);
  prctl(PR_SET_TIMERSLACK, 1);
}

void take_ids(uid_t owner, const ThreadStatus& process) {
  const gid_t group = process.groups[0];
  if (owner == 0) {
    // Only for require_permission(). Root in a user namespace may have no such group.
    shm::sys(SYS_setresgid, group, group, group);
    return;
  }
  const auto check = [&](long result) {
    if (result < 0)
      throw Refusal(fmt::format("we cannot become user {}: {}", owner, strerror(static_cast<int>(-result))));
  };
  __user_cap_data_struct sets[2] = {};
  check(capability_call(SYS_capget, sets));
  // Yama lets no user attach to their own processes without this right.
  const uint32_t kept = yama_scope() != 0 ? sets[0].permitted & kPtraceRight : 0;
  check(shm::sys(SYS_setgroups, process.other_groups.size(), process.other_groups.data()));
  check(shm::sys(SYS_setresgid, group, group, group));
  check(shm::sys(SYS_prctl, PR_SET_KEEPCAPS, 1));
  check(shm::sys(SYS_setresuid, owner, owner, owner));
  __user_cap_data_struct remaining[2] = {{kept, kept, 0}, {}};
  check(capability_call(SYS_capset, remaining));
}

}  // namespace

void as_owner_of(int32_t pid, uid_t owner, const std::function<void()>& work) {
  const ThreadStatus process = thread_status(pid);
  if (process.users.empty() || process.groups.empty()) throw ImageGone();
  if (owner != 0 && !std::ranges::all_of(process.users, [&](uid_t user) { return user == owner; }))
    throw Refusal("it has changed its user, or is setuid; use --profile");
  const shm::SignalBlock signals;
  std::exception_ptr failure;
  std::thread([&] {
    try {
      ask_to_run_promptly();
      if (geteuid() == 0) take_ids(owner, process);
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  if (failure) std::rethrow_exception(failure);
}

WithoutPtraceRight::WithoutPtraceRight() {
  capability_call(SYS_capget, before_);
  __user_cap_data_struct without[2] = {before_[0], before_[1]};
  without[0].effective &= ~kPtraceRight;
  capability_call(SYS_capset, without);
}

WithoutPtraceRight::~WithoutPtraceRight() { capability_call(SYS_capset, before_); }

}  // namespace shmtrace::ctl
