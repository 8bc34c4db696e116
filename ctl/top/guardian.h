// A child process that tidies up after its parent, however that ends.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>

namespace shmtrace::ctl {

class Guardian {
 public:
  /// Forks, so make it before opening anything whose lock is to end with this process. The child calls
  /// `on_kill` at once if this process dies, and then in any case `tidy`, with what it was told, if anything.
  Guardian(const std::function<void()>& on_kill, const std::function<void(uint64_t)>& tidy);
  /// Waits until the child has tidied up.
  ~Guardian();
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;

  /// Sends the child the value for `tidy`, which must not be 0.
  void tell(uint64_t word) const;

 private:
  pid_t child_ = 0;
  int socket_ = -1;
};

}  // namespace shmtrace::ctl
