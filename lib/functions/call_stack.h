// The general path of function tracing: keeps a thread's call stack, applies each session's filters, and
// writes entries and exits. lib/functions/function_hooks.cc has the fast paths.
//
// All sessions share one stack of CallFrames, and each frame has a few bits for each session's ring. A call
// is `selected` if it passes the session's patterns and depth limit. Its entry is then `pending` until it is
// written, at once or when the call has lasted --min-duration, and `shown` after that, so that its exit is
// due. While the collector has not yet sent a module's table of patterns, calls are `unjudged`: they are all
// written, and the collector filters them.
#pragma once

#include "lib/core/site.h"
#include "lib/core/writers.h"
#include "lib/functions/call_liveness.h"

namespace shmtrace::lib {

/// The hooks' marker. It is listed at the first call of a hook, so a program that has none does not show it.
extern constinit shmtrace_site function_site [[gnu::visibility("hidden")]];

// The values of ThisThread::calls_key: one of the first two, or the marker's route plus one of the four
// modes.
/// Hooks ran while the marker was off, so the call stack is out of date.
inline constexpr uint64_t kCallsStale = 0;
inline constexpr uint64_t kCallsGeneral = uint64_t{1} << 20;  ///< Matches no route, so the general path runs.
inline constexpr uint64_t kUnfiltered = 1;                    ///< One session, which takes every call.
inline constexpr uint64_t kByTable = 2;                       ///< One session, which has patterns.
inline constexpr uint64_t kByLimits = 3;  ///< One session, which limits only depth or duration.
inline constexpr uint64_t kTooDeep = 4;   ///< The same, and the thread is at the depth limit.

/// Sets `calls_key`, and what the fast path needs to know of the session.
void prepare_fast_hooks(Writer& writer, shm::Route route);

/// For the writer's own thread, which alone stores the depth.
inline CallFrames frames_of(const Writer& writer) {
  return {writer.calls.frames,
          std::min(writer.slot->call_depth.load(std::memory_order_relaxed), writer.calls.capacity)};
}

/// The arguments are those of a Call.
void enter_call(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack);
void exit_call(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack);

/// The same for a patched function. The first returns whether the call's exit is wanted.
bool enter_patched_call(const shm::CallFrame& frame, bool is_tail_call);
void exit_patched_call(uint64_t stack, uint64_t stub);
/// Ends, as guessed, the calls that an exception has left.
void end_calls_below(uint64_t stack);

/// For a fast path that has checked the call against the stack, but cannot write its record. `mark` is the
/// hook's stack_mark().
void push_call(const shm::CallFrame& frame, uint64_t mark);
void pop_call(uint64_t mark);

/// Ends the open calls of a thread that is exiting.
void end_own_calls();

/// A fork child goes on inside its parent's open calls. It pushes a saved copy of them at its first hook.
void save_calls_before_fork();
void drop_saved_calls_in_parent();
void keep_saved_calls_in_child();

}  // namespace shmtrace::lib
