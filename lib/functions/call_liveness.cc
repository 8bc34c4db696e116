// Compares a thread's recorded calls with its real stack.
#include "lib/functions/call_liveness.h"

#include <algorithm>

#include "lib/functions/real_frame.h"
#include "lib/functions/stack_switches.h"

namespace shmtrace::lib {
namespace {

using shm::CallFrame;

// How far the real stack is searched for a return address, in code that has no unwind table.
constexpr uint64_t kLongestScan = 1024;
// Arguments that a function has pushed and not yet popped move its stack pointer by no more than this.
constexpr uint64_t kMostPushed = 256;
// A frame that is more than this above the one around it is on another stack.
constexpr uint64_t kStackChange = 1024;
// The most frames of a signal handler that are dropped after it was left by a jump.
constexpr size_t kDeepestHandler = 32;

// For code with no unwind table: takes the frame to end at the first copy of its return address. An old copy
// among the locals makes the frame seem too small, so this may miss calls that were left, but ends no others.
[[gnu::no_sanitize_address]] RealFrame guess_real_frame(const Call& call, const CallFrame& top) {
  uint64_t end = call.stack;
  for (uint64_t word = 0; end - call.stack < kLongestScan && word != call.call_site; end += sizeof word)
    word = *reinterpret_cast<const uint64_t*>(end) & shm::CallWord::kAddress;  // Without AArch64's signature.
  // A hook near the function's start suggests that it was not inlined. But if the top frame's hook lies in
  // between, that code belongs to a caller which is placed just after the function.
  const uint64_t prologue = call.hook_site - call.function;
  return {end,
          prologue < kLongestPrologue && top.hook_site - static_cast<uint32_t>(call.function) >= prologue};
}

// True if the entering call shares its real frame with `host`, the outermost CallFrame in that place.
// Otherwise `host` is an earlier call that was left.
bool shares_frame_with(const CallFrame& host, const Call& call, const RealFrame& real) {
  const bool is_other_function = real.is_own && shm::CallWord{host.function}.address() != call.function;
  return !is_other_function && host.call_site == static_cast<uint32_t>(call.call_site) &&
         host.stack + kMostPushed > call.stack;
}

// Corrects `running` inside a signal handler that has a stack of its own. That stack may lie above the
// thread's, where it makes the interrupted calls seem to be over.
size_t spare_interrupted(CallFrames frames, size_t running) {
  if (running == frames.size()) return running;
  const std::optional<AddressRange> handlers = signal_stack_in_use();
  if (!handlers) return running;
  size_t kept = frames.size();
  while (kept > running && handlers->contains(frames[kept - 1].stack)) --kept;
  return kept;
}

// A signal stack may lie above the thread's own. Returns the count of frames without the handler's, if
// `stack` shows that the handler has been left by a jump. Its frames would otherwise seem to be around every
// later call.
size_t without_higher_stack(CallFrames frames, uint64_t stack) {
  if (frames.empty() || frames.back().stack <= stack + kStackChange) return frames.size();
  for (size_t at = frames.size() - 1; at > 0 && frames.size() - at <= kDeepestHandler; --at) {
    const uint64_t lower = frames[at - 1].stack;
    if (frames[at].stack <= lower + kStackChange) continue;
    const bool is_on_lower_stack = stack < lower || stack - lower < frames.back().stack - stack;
    return is_on_lower_stack ? at : frames.size();
  }
  return frames.size();
}

}  // namespace

size_t frames_around(CallFrames frames, Call& call) {
  if (frames.empty()) return 0;
  RealFrame real = real_frame_of(call);
  if (real.end == 0) real = guess_real_frame(call, frames.back());
  check_for_fiber(frames.back().stack, call.stack, real.end);

  // The frames from `running` to `count` lie in the new frame or below it.
  const size_t count = without_higher_stack(frames, real.end);
  size_t running = count;
  while (running > 0 && frames[running - 1].stack < real.end &&
         (running == count || frames[running].stack < frames[running - 1].stack + kMostPushed)) {
    --running;
  }
  if (running < count && shares_frame_with(frames[running], call, real)) {
    // The host goes on, with what was inlined in it, up to an earlier pass through this same hook site.
    const size_t host = running;
    while (running < count && frames[running].stack >= frames[host].stack &&
           frames[running].hook_site != static_cast<uint32_t>(call.hook_site)) {
      ++running;
    }
    if (running > host) call.stack = std::max(call.stack, frames[host].stack);
  }
  return spare_interrupted(frames, running);
}

size_t frames_down_to(CallFrames frames, uint64_t stack) {
  if (frames.empty()) return 0;
  check_for_fiber(frames.back().stack, stack, stack);
  size_t running = without_higher_stack(frames, stack);
  while (running > 0 &&
         (frames[running - 1].stack < stack || has_lost_its_return(frames[running - 1], stack)))
    --running;
  return spare_interrupted(frames, running);
}

Ending find_ending(CallFrames frames, const Call& call) {
  const auto is_call = [&](size_t at) {
    return shm::CallWord{frames[at].function}.address() == call.function;
  };
  // The frames from `deeper` on lie below the stack pointer.
  size_t deeper = without_higher_stack(frames, call.stack);
  while (deeper > 0 && frames[deeper - 1].stack < call.stack) --deeper;
  // After a tail call the function's own frame is one of those, and otherwise it is usually not.
  if (!call.is_tail_call()) {
    for (size_t at = deeper; at-- > 0;) {
      if (is_call(at)) return {at, true};
    }
  }
  for (size_t at = deeper; at < frames.size(); ++at) {
    if (is_call(at)) return {at, true};
  }
  // The call has no frame: it began while tracing was off, or was filtered out. If it was inlined, its host
  // goes on.
  while (deeper < frames.size() && !call.is_tail_call() &&
         frames[deeper].call_site == static_cast<uint32_t>(call.call_site)) {
    ++deeper;
  }
  return {spare_interrupted(frames, deeper), false};
}

}  // namespace shmtrace::lib
