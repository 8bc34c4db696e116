// The general path of function tracing: keeps a thread's call stack, applies each session's filters, and
// writes entries and exits. lib/function_hooks.cc has the fast path.
#pragma once

#include "lib/call_liveness.h"
#include "lib/site.h"
#include "lib/writers.h"

namespace shmtrace::lib {

/// The hooks' marker. It is listed at the first call of a hook, so a program that has none does not show it.
extern constinit shmtrace_site function_site [[gnu::visibility("hidden")]];

// ThisThread::calls_key is one of these, or a route plus one of the last four.
/// Hooks ran while the marker was off, so the call stack is out of date.
inline constexpr uint64_t kCallsStale = 0;
inline constexpr uint64_t kCallsGeneral = uint64_t{1} << 20;  ///< Not near any route.
inline constexpr uint64_t kUnfiltered = 1;                    ///< One session, which takes every call.
inline constexpr uint64_t kByTable = 2;                       ///< One session, which has patterns.
inline constexpr uint64_t kByLimits = 3;  ///< One session, which limits only depth or duration.
inline constexpr uint64_t kTooDeep = 4;   ///< The same, and the thread is at the depth limit.

/// Sets `calls_key`, and what the fast path needs to know of the session.
void prepare_fast_hooks(Writer& writer, shm::Route route);

inline CallFrames frames_of(const Writer& writer) {
  return {writer.calls.frames,
          std::min(writer.slot->call_depth.load(std::memory_order_relaxed), writer.calls.capacity)};
}

void enter_call(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack);
void exit_call(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack);

/// For when the fast path has found where the call belongs, and then cannot write its event.
void push_call(const shm::CallFrame& frame, uint64_t mark);
void pop_call(uint64_t mark);

/// For a thread that is exiting.
void end_own_calls();

/// A fork child goes on inside its parent's calls. It takes them up at its first hook.
void save_calls_before_fork();
void drop_saved_calls_in_parent();
void keep_saved_calls_in_child();

}  // namespace shmtrace::lib
