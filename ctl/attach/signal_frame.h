// Builds the frame from which rt_sigreturn restores a thread on x86-64: its way back if the tool dies.
#pragma once

#include <cstdint>
#include <string>

#include "ctl/attach/held_thread.h"

namespace shmtrace::ctl {

struct ThreadState {
  Registers registers;
  std::string extended;
  uint64_t signal_mask;
};

struct SignalFrame {
  /// Below the thread's red zone. With its stack pointer here, a `ret` puts the thread back as it was.
  uint64_t address;
  std::string bytes;
};

/// `restorer` is the address of code that calls rt_sigreturn.
SignalFrame make_signal_frame(const ThreadState& state, uint64_t restorer);

}  // namespace shmtrace::ctl
