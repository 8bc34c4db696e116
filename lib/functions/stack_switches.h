// Notices when traced functions run on another stack than the thread's own.
//
// A thread has one call stack, so the calls of fibers that take turns on it are nested wrongly. The tools
// warn of that when the segment's header says so.
#pragma once

#include <optional>

#include "lib/functions/hook_call.h"
#include "shm/functions.h"

namespace shmtrace::lib {

struct AddressRange {
  uint64_t begin;
  uint64_t size;
  bool contains(uint64_t address) const { return address - begin < size; }
};

/// The sigaltstack, if the caller is running on it. It makes a system call.
std::optional<AddressRange> signal_stack_in_use();

/// Marks the process if the caller is on a fiber's stack.
void check_whose_stack(uint64_t stack);

/// For an entry whose real frame reaches from `stack` up to `frame_end`. It looks closer only if the
/// innermost recorded call is far from that frame.
inline void check_for_fiber(uint64_t innermost, uint64_t stack, uint64_t frame_end) {
  constexpr uint64_t kSmallestStack = 8192;
  if (innermost + kSmallestStack < stack || innermost > frame_end + kSmallestStack) check_whose_stack(stack);
}

// A fiber's stack may also be an array on the thread's own. Such a fiber shows when a call that had seemed to
// be over returns after all.

/// `frame` is the innermost of the calls that now seem to be over. Null forgets the last one.
void remember_guessed_end(const shm::CallFrame* frame);
/// For an exit that has no frame. Marks the process if that is the remembered call.
void check_for_late_return(const Call& call);

}  // namespace shmtrace::lib
