// Works out, from the real stack, which calls on a thread's call stack are over. An exit hook is skipped by
// longjmp and, with clang, by exceptions. Only the calling function's prologue, frame and stack page are
// read, so a frame on a fiber's freed stack does no harm.
#pragma once

#include <span>

#include "shm/functions.h"

namespace shmtrace::lib {

/// What a hook knows.
struct Call {
  uint64_t function;
  uint64_t call_site;  ///< Where the function returns to. An inlined one has its host's.
  uint64_t hook_site;  ///< Where the hook returns to.
  uint64_t stack;
};

using CallFrames = std::span<const shm::CallFrame>;

/// A function calls its entry hook within this many bytes of its start, unless it was inlined.
inline constexpr uint64_t kLongestPrologue = 512;

/// Whether the return address where `frame` makes its calls is this call's.
[[gnu::always_inline, gnu::no_sanitize_address]] inline bool was_called_by(const shm::CallFrame& frame,
                                                                           const Call& call) {
  const uint64_t slot = frame.stack - sizeof(uint64_t);
  if (slot < call.stack || (slot ^ call.stack) >= 4096) [[unlikely]]
    return false;
  return __builtin_expect(*reinterpret_cast<const uint64_t*>(slot) == call.call_site, 1) != 0;
}

/// True if the entering call is plainly a copy inlined in the innermost frame, `top`.
[[gnu::always_inline]] inline bool is_plainly_inlined(const shm::CallFrame* outermost,
                                                      const shm::CallFrame* top, const Call& call) {
  if (top->stack != call.stack || top->call_site != static_cast<uint32_t>(call.call_site) ||
      call.hook_site - call.function < kLongestPrologue) {
    return false;
  }
  // One place in the code cannot be running twice in one frame.
  for (; top->hook_site != static_cast<uint32_t>(call.hook_site); --top) {
    if (top == outermost || top[-1].stack != call.stack) return true;
  }
  return false;
}

/// The usual cases: true if the entering call is plainly inside the innermost frame.
inline bool plainly_nests(CallFrames frames, const Call& call) {
  return frames.empty() || was_called_by(frames.back(), call) ||
         is_plainly_inlined(frames.data(), &frames.back(), call);
}

/// True if the exiting call is plainly the innermost frame, `top`, which has another around it. The hook may
/// have been jumped to, after the function's frame was given up.
[[gnu::always_inline]] inline bool plainly_ends_nested(const shm::CallFrame* top, const Call& call) {
  uint64_t own = top->stack;
  uint64_t outer = top[-1].stack;
  asm("" : "+r"(own), "+r"(outer));  // So that the choice takes no jump.
  if (top->function != call.function) [[unlikely]]
    return false;
  return __builtin_expect((call.hook_site == call.call_site ? outer : own) >= call.stack, 1) != 0;
}

inline bool plainly_ends(CallFrames frames, const Call& call) {
  if (frames.size() != 1) return !frames.empty() && plainly_ends_nested(&frames.back(), call);
  return frames[0].function == call.function &&
         (call.hook_site == call.call_site || frames[0].stack >= call.stack);
}

/// How many of the frames are still running around an entering call. An inlined call's `stack` becomes its
/// host's.
size_t frames_around(CallFrames frames, Call& call);

struct Ending {
  size_t running;  ///< Frames that go on.
  bool found;      ///< Whether the next one is the exiting call's. Any after that ended unseen.
};
Ending find_ending(CallFrames frames, const Call& call);

}  // namespace shmtrace::lib
