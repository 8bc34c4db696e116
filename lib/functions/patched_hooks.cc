// Records the entries and exits of patched functions. lib/patch/ catches them, and calls these.
//
// The `try` functions do what the careful path of function_hooks.cc does: one session with any filter, and no
// call that was left by a jump. They may use no vector register, which test/patch checks.

// clang-format off
#include "lib/core/general_registers.h"
// clang-format on

#include "lib/core/patch_support.h"
#include "lib/functions/call_steps.h"
#include "lib/functions/verdicts.h"
#include "lib/unwind/stack_reader.h"

namespace shmtrace::lib {
namespace {

// A caller whose frame is further away than this may be on another stack.
constexpr uint64_t kLargestPlainFrame = 1 << 20;

// Member by member: a copy would load two halves of a word that are still on their way to memory, and stall.
void describe_patched(shm::CallFrame& frame, const PatchedCall& call) {
  frame.function = call.function;
  frame.stack = call.slot + kPatchedMark;
  frame.ticks = 0;
  frame.call_site = static_cast<uint32_t>(call.stub);
  frame.hook_site = static_cast<uint32_t>(call.caller);
  set_rings(frame, 0);
}

shm::CallFrame frame_of(const PatchedCall& call) {
  shm::CallFrame frame;
  describe_patched(frame, call);
  return frame;
}

// True if the general path has set up the fast ones for this route.
bool is_fast_mode(uint64_t mode) {
  return SHMTRACE_GENERAL_REGISTERS_ONLY && mode - kUnfiltered <= kTooDeep - kUnfiltered;
}

bool plainly_follows(CallFrames frames, const shm::CallFrame& entering, bool is_tail_call) {
  if (frames.empty()) return true;
  const shm::CallFrame& top = frames.back();
  if (top.stack == entering.stack)
    return is_tail_call && frames_kept_by_tail_call(frames, entering) == frames.size();
  return top.stack - entering.stack < kLargestPlainFrame && !has_lost_its_return(top, entering.stack);
}

// This and try_pop() leave the writer if they succeed.
bool try_push(Writer& writer, const PatchedCall& call) {
  const Writer::Calls& calls = writer.calls;
  const CallFrames frames = own_frames(writer);
  if (frames.size() >= calls.capacity) return false;
  shm::CallFrame& frame = calls.frames[frames.size()];
  describe_patched(frame, call);
  if (!plainly_follows(frames, frame, call.is_tail_call)) return false;
  if (*calls.level >= calls.depth_limit) {
    move_depth(writer, 1);
    return true;
  }
  if (calls.min_ticks != 0) {
    frame.ticks = shm::read_counter();
    set_rings(frame, pending_of(calls));
  } else {
    set_rings(frame, calls.shown);
    if (!append_carefully(writer, 0, call.function, frame.ticks)) return false;
  }
  finish_step(writer, 1);
  return true;
}

bool try_pop(Writer& writer, const shm::CallFrame& frame) {
  const Writer::Calls& calls = writer.calls;
  const uint64_t rings = rings_of(frame);
  if (rings == 0) {
    move_depth(writer, -1);
    return true;
  }
  uint64_t ticks = 0;
  const bool done =
      calls.min_ticks != 0
          ? rings == pending_of(calls) && shm::read_counter() - frame.ticks < calls.min_ticks
          : rings == calls.shown && append_carefully(writer, shm::kScopeEnd, frame.function, ticks);
  if (done) finish_step(writer, -1);
  return done;
}

// Ends the innermost call of a chain of tail calls that is about to loop, which is common in interpreters.
bool try_shorten_chain(Writer& writer, const PatchedCall& call) {
  const shm::CallFrame entering = frame_of(call);
  for (CallFrames frames;
       frames = own_frames(writer), frames_kept_by_tail_call(frames, entering) < frames.size();) {
    if (!try_pop(writer, frames.back()) || !writer.enter_if_ours(stack_mark())) return false;
  }
  return true;
}

// While the marker is off, calls come and go unseen, so the frames cannot be trusted when it is next on.
bool notice_if_off(shm::Route route) {
  if (route.rings() != 0) return false;
  this_thread.calls_key = kCallsStale;
  return true;
}

}  // namespace

extern "C" [[gnu::flatten]] SHMTRACE_I_API Tried shmtrace_patched_try_enter(const PatchedCall& call) {
  if (!SHMTRACE_GENERAL_REGISTERS_ONLY) return Tried::kFailed;
  const shm::Route route = peek_route(function_site);
  const uint64_t mode = this_thread.calls_key - route.bits;
  if (mode != kUnfiltered) [[unlikely]] {
    if (notice_if_off(route)) return Tried::kSkipped;
    if (!is_fast_mode(mode)) return Tried::kFailed;
    if (mode == kByTable) {
      const uint64_t verdict = verdict_cache.peek(call.function, this_thread.verdict_key);
      if ((verdict | this_thread.outside_roots) == uint64_t(shm::Verdict::kHidden)) return Tried::kSkipped;
      if (VerdictCache::verdict_of(verdict) == shm::Verdict::kUnknown) return Tried::kFailed;
    }
  }
  Writer* writer = idle_writer();
  if (writer == nullptr || !writer->enter_if_ours(stack_mark())) [[unlikely]]
    return Tried::kFailed;
  if ((!call.is_tail_call || try_shorten_chain(*writer, call)) && try_push(*writer, call)) [[likely]]
    return Tried::kWantsExit;
  writer->leave();
  return Tried::kFailed;
}

extern "C" [[gnu::flatten]] SHMTRACE_I_API bool shmtrace_patched_try_exit(uint64_t slot) {
  const shm::Route route = peek_route(function_site);
  if (!is_fast_mode(this_thread.calls_key - route.bits)) [[unlikely]]
    return SHMTRACE_GENERAL_REGISTERS_ONLY && notice_if_off(route);
  Writer* writer = idle_writer();
  while (writer != nullptr && writer->enter_if_ours(stack_mark())) {
    const CallFrames frames = own_frames(*writer);
    if (frames.empty() || frames.size() > writer->calls.capacity ||
        frames.back().stack != slot + kPatchedMark || !try_pop(*writer, frames.back())) [[unlikely]] {
      writer->leave();
      return false;
    }
    if (frames.size() == 1 || frames.end()[-2].stack != slot + kPatchedMark) [[likely]]
      return true;
  }
  return false;
}

extern "C" SHMTRACE_I_API bool shmtrace_patched_enter(const PatchedCall& call) {
  return !notice_if_off(peek_route(function_site)) && enter_patched_call(frame_of(call), call.is_tail_call);
}

extern "C" SHMTRACE_I_API void shmtrace_patched_exit(uint64_t slot, uint64_t stub) {
  if (!notice_if_off(peek_route(function_site))) exit_patched_call(slot + kPatchedMark, stub);
}

extern "C" SHMTRACE_I_API void shmtrace_patched_catch(uint64_t slot) {
  if (!notice_if_off(peek_route(function_site))) end_calls_below(slot + kPatchedMark + 1);
}

extern "C" SHMTRACE_I_API bool shmtrace_patched_is_own_stack(uint64_t address) {
  return !is_off_own_stack(address);
}

extern "C" [[gnu::flatten]] SHMTRACE_I_API void shmtrace_patched_miss() {
  if (attached()) ++process.segment.header().patches.calls_missed;
}

}  // namespace shmtrace::lib
