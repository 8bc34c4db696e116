#include "lib/call_liveness.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "shm/system.h"

namespace shmtrace::lib {
namespace {

using shm::CallFrame;

// Past this, a frame that ended unseen is left for the next exit to find.
constexpr uint64_t kLongestScan = 1024;
// Arguments that a function has pushed and not yet popped move its stack pointer by no more than this.
constexpr uint64_t kMostPushed = 256;

// How many frames of a signal handler that was left by a jump are looked through.
constexpr size_t kDeepestHandler = 32;

// The bytes of locals that the entering function is known to have, from the `sub $N, %rsp` in its prologue.
// They are not yet written, so they hold old return addresses, which must not be taken for its own.
[[gnu::no_sanitize_address]] uint64_t size_of_locals([[maybe_unused]] const Call& call) {
#ifdef __x86_64__
  if (call.hook_site - call.function >= kLongestPrologue) return 0;
  const auto* begin = reinterpret_cast<const uint8_t*>(call.function);
  const auto* end = reinterpret_cast<const uint8_t*>(call.hook_site);
  const auto number_at = [](const uint8_t* at) {
    int32_t number = 0;
    memcpy(&number, at, sizeof number);
    return number;
  };
  const uint8_t* hook = end + number_at(end - 4);
  for (const uint8_t* at = end - 5; at - begin >= 4; --at) {
    // An earlier call of the hook: this one is inlined, and the bytes before may be another function's.
    if (at + number_at(at - 4) == hook) return 0;
    if (at[-2] != 0xec || at[-4] != 0x48) continue;
    if (at[-3] == 0x83) return at[-1] & 0x78;
    if (at[-3] == 0x81) return std::max(number_at(at - 1), 0) & ~7;
  }
#endif
  return 0;
}

// Whether the entering function's own frame, which reaches at least to `floor`, reaches up past `stack`. It
// ends at its return address.
[[gnu::no_sanitize_address]] bool frame_covers(const Call& call, uint64_t floor, uint64_t stack) {
  if (stack <= floor) return true;
  if (stack - floor > kLongestScan) return false;
  for (uint64_t at = floor; at < stack; at += sizeof(uint64_t)) {
    // The top bits may hold a signature.
    if (((*reinterpret_cast<const uint64_t*>(at) ^ call.call_site) & shm::CallWord::kAddress) == 0)
      return false;
  }
  return true;
}

// Whether the hook was called from the function's own code, rather than from a copy inlined in `host`.
bool has_own_frame(const Call& call, const CallFrame& host) {
  const uint64_t prologue = call.hook_site - call.function;
  return prologue < kLongestPrologue && host.hook_site - static_cast<uint32_t>(call.function) >= prologue;
}

// A signal handler's own stack may lie above the thread's, where it would make every frame look over.
size_t spare_interrupted(CallFrames frames, size_t running) {
  stack_t alternate{};
  if (running == frames.size() || shm::sys(SYS_sigaltstack, nullptr, &alternate) != 0 ||
      (alternate.ss_flags & SS_ONSTACK) == 0) {
    return running;
  }
  size_t kept = frames.size();
  while (kept > running &&
         frames[kept - 1].stack - reinterpret_cast<uint64_t>(alternate.ss_sp) < alternate.ss_size)
    --kept;
  return kept;
}

// And once such a handler has been left by a jump, its frames would seem to be around every later call.
size_t without_higher_stack(CallFrames frames, uint64_t stack) {
  if (frames.empty() || frames.back().stack <= stack + kLongestScan) return frames.size();
  for (size_t at = frames.size() - 1; at > 0 && frames.size() - at <= kDeepestHandler; --at) {
    const uint64_t lower = frames[at - 1].stack;
    if (frames[at].stack <= lower + kLongestScan) continue;
    return stack < lower || stack - lower < frames.back().stack - stack ? at : frames.size();
  }
  return frames.size();
}

}  // namespace

size_t frames_around(CallFrames frames, Call& call) {
  const uint64_t floor = call.stack + size_of_locals(call);
  size_t running = without_higher_stack(frames, floor);
  while (running > 0) {
    const CallFrame& top = frames[running - 1];
    if (top.stack > floor && was_called_by(top, call)) break;
    size_t host = running - 1;
    while (host > 0 && frames[host - 1].stack == top.stack) --host;
    const bool inlined = top.call_site == static_cast<uint32_t>(call.call_site) &&
                         top.stack + kMostPushed > call.stack && !has_own_frame(call, frames[host]);
    if (inlined) {
      // Recursion can look the same, but has another stack pointer, and its own hook site in the host.
      const auto again = [&](const CallFrame& frame) {
        return frame.hook_site == static_cast<uint32_t>(call.hook_site);
      };
      const auto earlier = static_cast<size_t>(std::find_if(&frames[host], &top + 1, again) - frames.data());
      if (earlier == running || top.stack == call.stack) {
        running = earlier;
        call.stack = std::max(call.stack, top.stack);
        break;
      }
    }
    if (!frame_covers(call, floor, top.stack)) break;
    running = host;
  }
  return spare_interrupted(frames, running);
}

Ending find_ending(CallFrames frames, const Call& call) {
  const auto is_call = [&](size_t at) {
    return shm::CallWord{frames[at].function}.address() == call.function;
  };
  size_t deeper = without_higher_stack(frames, call.stack);
  while (deeper > 0 && frames[deeper - 1].stack < call.stack) --deeper;
  // If the hook was jumped to, the function's frame is the outermost of those that are gone.
  if (call.hook_site != call.call_site) {
    for (size_t at = deeper; at-- > 0;) {
      if (is_call(at)) return {at, true};
    }
  }
  for (size_t at = deeper; at < frames.size(); ++at) {
    if (is_call(at)) return {at, true};
  }
  // It began while tracing was off, or was filtered out.
  while (deeper < frames.size() && call.hook_site != call.call_site &&
         frames[deeper].call_site == static_cast<uint32_t>(call.call_site)) {
    ++deeper;
  }
  return {spare_interrupted(frames, deeper), false};
}

}  // namespace shmtrace::lib
