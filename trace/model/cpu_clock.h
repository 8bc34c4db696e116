// Sums the time that one thread spent off its CPU, from its context switches.
#pragma once

#include <algorithm>
#include <cstdint>

#include "trace/ctf/role.h"

namespace shmtrace::trace {

struct OffCpu {
  uint64_t preempted_ns = 0;
  uint64_t asleep_ns = 0;  ///< Includes the wait for a CPU after the thread is woken.

  /// What has been added since `earlier`, `elapsed_ns` ago. The two parts add up to no more than that.
  OffCpu since(const OffCpu& earlier, uint64_t elapsed_ns) const {
    const uint64_t asleep = std::min(asleep_ns - std::min(asleep_ns, earlier.asleep_ns), elapsed_ns);
    return {std::min(preempted_ns - std::min(preempted_ns, earlier.preempted_ns), elapsed_ns - asleep),
            asleep};
  }
};

class CpuClock {
 public:
  /// Takes each of the thread's switches, in time order. Before the first, the thread counts as running.
  void add_switch(Role role, uint64_t time) {
    off_ = off_until(time);
    state_ = role;
    since_ = time;
  }

  bool has_switched() const { return state_ != Role::kNone; }
  bool has_exited() const { return state_ == Role::kThreadExit; }
  bool is_off() const { return state_ == Role::kPreempt || state_ == Role::kSleep; }

  /// The sums up to `time`, which is no earlier than the last switch.
  OffCpu off_until(uint64_t time) const {
    OffCpu off = off_;
    if (is_off() && time > since_)
      (state_ == Role::kPreempt ? off.preempted_ns : off.asleep_ns) += time - since_;
    return off;
  }

 private:
  Role state_ = Role::kNone;
  uint64_t since_ = 0;
  OffCpu off_;
};

}  // namespace shmtrace::trace
