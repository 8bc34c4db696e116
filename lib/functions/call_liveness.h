// Works out which calls on a thread's call stack are over, although their exit hooks never ran. longjmp skips
// those hooks, and so do exceptions and pthread_exit, except in C++ built by gcc.
//
// The stack grows down, so a running call's stack pointer lies above the whole frame of each function that it
// has called. Each CallFrame keeps the stack pointer that its entry hook saw. When another function is
// entered, every CallFrame whose stack pointer is below the upper end of the new frame must be over, since
// its place on the real stack has been taken. The exception is a function that was inlined: it calls its
// hooks from the frame of its host, the function that it was inlined in. We give it the host's stack pointer.
//
// The inline functions here are quick tests for the usual case, in which nothing was skipped. If they fail,
// frames_around() and find_ending() decide. None of them reads memory that an old CallFrame points to, unless
// it is on the current page of the stack. So a CallFrame on a fiber's freed stack does no harm.
#pragma once

#include <span>

#include "lib/functions/hook_call.h"
#include "shm/functions.h"

namespace shmtrace::lib {

using CallFrames = std::span<const shm::CallFrame>;

/// A function calls its entry hook within this many bytes of its start, unless it was inlined.
inline constexpr uint64_t kLongestPrologue = 512;

/// True if `frame` is the direct caller: the word below its stack pointer is this call's return address.
[[gnu::always_inline, gnu::no_sanitize_address]] inline bool was_called_by(const shm::CallFrame& frame,
                                                                           const Call& call) {
  const uint64_t slot = frame.stack - sizeof(uint64_t);
  // Another page might not be mapped.
  if (slot < call.stack || (slot ^ call.stack) >= 4096) [[unlikely]]
    return false;
  return __builtin_expect(*reinterpret_cast<const uint64_t*>(slot) == call.call_site, 1) != 0;
}

/// True if the entering function was inlined in the innermost frame, `top`. False if not, or if in doubt.
[[gnu::always_inline]] inline bool is_plainly_inlined(const shm::CallFrame* outermost,
                                                      const shm::CallFrame* top, const Call& call) {
  if (top->stack != call.stack || top->call_site != static_cast<uint32_t>(call.call_site) ||
      call.hook_site - call.function < kLongestPrologue) {
    return false;
  }
  // One place in the code cannot be running twice in one real frame. If it seems to be, the first was left.
  for (; top->hook_site != static_cast<uint32_t>(call.hook_site); --top) {
    if (top == outermost || top[-1].stack != call.stack) return true;
  }
  return false;
}

/// True if the entering call is inside the innermost frame. False if not, or if in doubt.
inline bool plainly_nests(CallFrames frames, const Call& call) {
  return frames.empty() || was_called_by(frames.back(), call) ||
         is_plainly_inlined(frames.data(), &frames.back(), call);
}

/// True if the exiting call is the innermost frame, `top`, which must have another around it. The stack
/// pointers rule out a deeper call of the same function that was left by a jump.
[[gnu::always_inline]] inline bool plainly_ends_nested(const shm::CallFrame* top, const Call& call) {
  uint64_t own = top->stack;
  uint64_t outer = top[-1].stack;
  asm("" : "+r"(own), "+r"(outer));  // Loads both, so that gcc chooses between them without a branch.
  if (top->function != call.function) [[unlikely]]
    return false;
  return __builtin_expect((call.is_tail_call() ? outer : own) >= call.stack, 1) != 0;
}

/// The same for a call stack of any depth.
inline bool plainly_ends(CallFrames frames, const Call& call) {
  if (frames.size() != 1) return !frames.empty() && plainly_ends_nested(&frames.back(), call);
  return frames[0].function == call.function && (call.is_tail_call() || frames[0].stack >= call.stack);
}

/// Returns how many of the frames are still running around an entering call. If that call was inlined, its
/// `stack` becomes its host's.
size_t frames_around(CallFrames frames, Call& call);

/// True if `frame` is a patched call whose return address has been overwritten. `stack` is on a mapped page.
[[gnu::always_inline, gnu::no_sanitize_address]] inline bool has_lost_its_return(const shm::CallFrame& frame,
                                                                                 uint64_t stack) {
  // A tail call may put another stub in the place of the first. All stubs lie within this many bytes.
  constexpr uint32_t kStubReach = 4 << 20;
  if ((frame.stack & kPatchedMark) == 0 || (frame.stack ^ stack) >= 4096) return false;
  const auto word = static_cast<uint32_t>(*reinterpret_cast<const uint64_t*>(frame.stack - kPatchedMark));
  return word - frame.call_site + kStubReach >= 2 * kStubReach && word != frame.hook_site;
}

/// Returns how many of the frames lie at or above a patched call's `stack`, and seem to be running.
size_t frames_down_to(CallFrames frames, uint64_t stack);

/// A tail call nests in the call that made it, and both end together. So that a loop of tail calls does not
/// nest for ever, this returns how many frames go on: a function's earlier call in the chain does not.
inline size_t frames_kept_by_tail_call(CallFrames frames, const shm::CallFrame& entering) {
  constexpr size_t kLongestChain = 16;
  for (size_t at = frames.size(); at-- > 0 && frames[at].stack == entering.stack;) {
    if (shm::CallWord{frames[at].function}.address() == entering.function ||
        frames.size() - at == kLongestChain)
      return at;
  }
  return frames.size();
}

struct Ending {
  size_t running;  ///< How many frames are still running after the exit.
  bool found;      ///< Whether the next frame is the exiting call's. Any after that ended without a hook.
};
Ending find_ending(CallFrames frames, const Call& call);

}  // namespace shmtrace::lib
