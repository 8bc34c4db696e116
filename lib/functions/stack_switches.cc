// Tests whether a hook runs on a stack that is not its thread's own.
#include "lib/functions/stack_switches.h"

#include <csignal>

#include "lib/core/process.h"
#include "lib/unwind/stack_reader.h"

namespace shmtrace::lib {
namespace {

struct GuessedEnd {
  uint64_t function;
  uint64_t stack;
};
constinit thread_local GuessedEnd last_guessed_end [[gnu::tls_model("initial-exec")]] = {};

std::atomic<uint8_t>& used_fibers() { return process.segment.header().report.used_fibers; }

}  // namespace

std::optional<AddressRange> signal_stack_in_use() {
  stack_t alternate{};
  if (shm::sys(SYS_sigaltstack, nullptr, &alternate) != 0 || (alternate.ss_flags & SS_ONSTACK) == 0)
    return std::nullopt;
  return AddressRange{reinterpret_cast<uint64_t>(alternate.ss_sp), alternate.ss_size};
}

void check_whose_stack(uint64_t stack) {
  if (used_fibers().load() == 0 && is_off_own_stack(stack) && !signal_stack_in_use()) used_fibers().store(1);
}

void remember_guessed_end(const shm::CallFrame* frame) {
  last_guessed_end =
      frame != nullptr ? GuessedEnd{shm::CallWord{frame->function}.address(), frame->stack} : GuessedEnd{};
}

void check_for_late_return(const Call& call) {
  // After a tail call, the stack pointer is higher by the size of the function's frame.
  constexpr uint64_t kSmallFrame = 128;
  const uint64_t rise = call.stack - last_guessed_end.stack;
  if (call.function == last_guessed_end.function && rise <= (call.is_tail_call() ? kSmallFrame : 0))
    used_fibers().store(1);
}

}  // namespace shmtrace::lib
