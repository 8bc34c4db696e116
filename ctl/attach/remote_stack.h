// Unwinds the stack of a held thread, with libdw.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ctl/attach/held_thread.h"

namespace shmtrace::ctl {

class RemoteUnwinder {
 public:
  /// Knows the modules that the process has now.
  explicit RemoteUnwinder(int32_t pid);
  ~RemoteUnwinder();

  /// Where the thread is, and then each return address. Empty unless the stack can be followed to its end.
  std::vector<uint64_t> unwind(const Registers& registers);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shmtrace::ctl
