// The hooks that -finstrument-functions calls at each function's entry and exit.
//
// An entry pushes a CallFrame on the thread's call stack and appends a record to its sub-buffer. An exit
// checks that the innermost frame is its own, appends a record and pops the frame.
// lib/functions/call_stack.cc can do that in every case, but slowly. This file does the common cases, on two
// paths:
//
//   quick    One session takes every call. Or the call is hidden, or too deep, and is not recorded.
//   careful  One session with any filter, and no call on the stack has been left by a jump.
//
// A path that meets anything unusual hands the call to the next one, before it has changed anything. The
// general path sets ThisThread::calls_key to the marker's route plus a mode. So one subtraction tells a hook
// both that the sessions have not changed and which path to take.
//
// A hook's cost is its number of instructions, which test/cost counts. So each step is a function of its own,
// reached by a tail call, and none saves registers that only a later one needs.

#include "lib/core/event_path.h"
#include "lib/functions/call_stack.h"
#include "lib/functions/call_steps.h"
#include "lib/functions/verdicts.h"

namespace shmtrace::lib {
namespace {

using shm::CallFrame;

[[gnu::always_inline]] inline void describe(CallFrame& frame, const Call& call) {
  frame.function = call.function;
  frame.stack = call.stack;
  frame.call_site = static_cast<uint32_t>(call.call_site);
  frame.hook_site = static_cast<uint32_t>(call.hook_site);
}

// The careful path. The caller has entered the writer, and each function here either leaves it or passes it
// on.

// Leaves the writer for the general path to enter again. Returns the stack pointer that it was entered with.
uint64_t hand_back(Writer& writer) {
  const uint64_t mark = writer.busy.load(std::memory_order_relaxed);  // This thread's own store.
  writer.leave();
  return mark;
}

// Pushes a frame that describe() has filled in, and records its entry unless a limit holds that back.
[[gnu::noinline, gnu::flatten]] void push(Writer& writer, CallFrame& frame) {
  const Writer::Calls& calls = writer.calls;
  if (*calls.level >= calls.depth_limit) {
    frame.ticks = 0;
    set_rings(frame, 0);
    return move_depth(writer, 1);
  }
  if (calls.min_ticks != 0) {
    frame.ticks = shm::read_counter();
    set_rings(frame, pending_of(calls));
  } else if (set_rings(frame, calls.shown); !append_carefully(writer, 0, frame.function, frame.ticks)) {
    const CallFrame bare{frame.function, frame.stack, 0, frame.call_site, frame.hook_site, {}};
    return push_call(bare, hand_back(writer));
  }
  finish_step(writer, 1);
}

// Pops the innermost frame. A call that has reached --min-duration goes to the general path, which writes its
// entry too.
[[gnu::noinline, gnu::flatten]] void pop(Writer& writer, const CallFrame& frame) {
  const Writer::Calls& calls = writer.calls;
  const uint64_t rings = rings_of(frame);
  if (rings == 0) return move_depth(writer, -1);
  uint64_t ticks = 0;
  const bool done =
      calls.min_ticks != 0
          ? rings == pending_of(calls) && shm::read_counter() - frame.ticks < calls.min_ticks
          : rings == calls.shown && append_carefully(writer, shm::kScopeEnd, frame.function, ticks);
  done ? finish_step(writer, -1) : pop_call(hand_back(writer));
}

[[gnu::noinline]] void enter_carefully(uint64_t function, uint64_t call_site, uint64_t hook_site,
                                       uint64_t stack, Writer& writer) {
  Call call{function, call_site, hook_site, stack};
  const CallFrames frames = own_frames(writer);
  if (frames.size() >= writer.calls.capacity ||
      (!plainly_nests(frames, call) && frames_around(frames, call) != frames.size()))
    return enter_call(function, call_site, hook_site, hand_back(writer));
  describe(writer.calls.frames[frames.size()], call);
  push(writer, writer.calls.frames[frames.size()]);
}

[[gnu::noinline]] void exit_carefully(uint64_t function, uint64_t call_site, uint64_t hook_site,
                                      uint64_t stack, Writer& writer) {
  const CallFrames frames = own_frames(writer);
  if (frames.size() > writer.calls.capacity || !plainly_ends(frames, {function, call_site, hook_site, stack}))
    return exit_call(function, call_site, hook_site, hand_back(writer));
  pop(writer, frames.back());
}

// The quick path. With kRecorded, the writer's cursor is in the session's sub-buffer. Without it, the call is
// beyond --depth, and only gets a frame.

[[gnu::noinline]] void push_far(Writer& writer, CallFrame& frame) {
  frame.ticks = append_far(writer, 0, frame.function);
  frame.ticks != 0 ? move_depth(writer, 1) : push(writer, frame);
}

[[gnu::noinline]] void pop_far(Writer& writer, const CallFrame& frame) {
  append_far(writer, shm::kScopeEnd, frame.function) != 0 ? move_depth(writer, -1) : pop(writer, frame);
}

template <bool kRecorded>
[[gnu::always_inline]] inline void push_quickly(Writer& writer, CallFrame& frame, const Call& call) {
  describe(frame, call);
  set_rings(frame, kRecorded ? writer.calls.shown : 0);
  const uint64_t ticks = kRecorded ? append_near(writer, 0, call.function) : 0;
  if (kRecorded && ticks == 0) [[unlikely]]
    return push_far(writer, frame);
  frame.ticks = ticks;
  move_depth(writer, 1);
}

template <bool kRecorded>
[[gnu::noinline]] void enter_inlined(uint64_t function, uint64_t call_site, uint64_t hook_site,
                                     uint64_t stack, Writer& writer, CallFrame& frame) {
  const Call call{function, call_site, hook_site, stack};
  if (!is_plainly_inlined(writer.calls.frames, &frame - 1, call)) [[unlikely]]
    return enter_carefully(function, call_site, hook_site, stack, writer);
  push_quickly<kRecorded>(writer, frame, call);
}

// Entry and Exit give hook() the three paths for each kind of hook.
struct Entry {
  static constexpr auto kCarefully = enter_carefully;
  static constexpr auto kGenerally = enter_call;

  template <bool kRecorded>
  [[gnu::always_inline]] static void quickly(uint64_t function, uint64_t call_site, uint64_t hook_site,
                                             uint64_t stack, Writer& writer) {
    const Call call{function, call_site, hook_site, stack};
    const uint32_t depth = writer.slot->call_depth.load(std::memory_order_relaxed);
    if (depth == 0 || depth >= writer.calls.capacity) [[unlikely]]
      return enter_carefully(function, call_site, hook_site, stack, writer);
    CallFrame* frame = writer.calls.frames + depth;
    if (!was_called_by(frame[-1], call)) [[unlikely]]
      return enter_inlined<kRecorded>(function, call_site, hook_site, stack, writer, *frame);
    push_quickly<kRecorded>(writer, *frame, call);
  }
};

struct Exit {
  static constexpr auto kCarefully = exit_carefully;
  static constexpr auto kGenerally = exit_call;

  template <bool kRecorded>
  [[gnu::always_inline]] static void quickly(uint64_t function, uint64_t call_site, uint64_t hook_site,
                                             uint64_t stack, Writer& writer) {
    const uint32_t depth = writer.slot->call_depth.load(std::memory_order_relaxed);
    if (depth < 2 || depth > writer.calls.capacity) [[unlikely]]
      return exit_carefully(function, call_site, hook_site, stack, writer);
    const CallFrame& frame = (writer.calls.frames + depth)[-1];
    if (!plainly_ends_nested(&frame, {function, call_site, hook_site, stack})) [[unlikely]]
      return exit_carefully(function, call_site, hook_site, stack, writer);
    if (rings_of(frame) != (kRecorded ? writer.calls.shown : 0)) [[unlikely]]
      return pop(writer, frame);
    if (kRecorded && append_near(writer, shm::kScopeEnd, function) == 0) [[unlikely]]
      return pop_far(writer, frame);
    move_depth(writer, -1);
  }
};

template <class Hook>
[[gnu::noinline]] void carefully(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack) {
  Writer* writer = idle_writer();
  if (writer == nullptr || !writer->enter_if_ours(stack))
    return Hook::kGenerally(function, call_site, hook_site, stack);
  Hook::kCarefully(function, call_site, hook_site, stack, *writer);
}

template <class Hook>
[[gnu::always_inline]] inline void hook(uint64_t function, uint64_t call_site) {
  const auto hook_site = []() __attribute__((always_inline)) {
    return reinterpret_cast<uint64_t>(__builtin_return_address(0));
  };
  const shm::Route route = peek_route(function_site);
  const uint64_t mode = this_thread.calls_key - route.bits;
  if (mode == kUnfiltered) [[likely]] {
    if (Writer* writer = idle_writer()) [[likely]] {
      writer->enter(stack_mark());
      // In a fork child the writer reads as zero, so this test fails there too.
      if (writer->route.bits == route.bits) [[likely]]
        return Hook::template quickly<true>(function, call_site, hook_site(), stack_mark(), *writer);
      writer->leave();
    }
  } else if (mode == kByTable) [[likely]] {
    const uint64_t verdict = verdict_cache.peek(function, this_thread.verdict_key);
    if ((verdict | this_thread.outside_roots) == uint64_t(shm::Verdict::kHidden)) [[likely]]
      return;
    if (VerdictCache::verdict_of(verdict) != shm::Verdict::kUnknown)
      return carefully<Hook>(function, call_site, hook_site(), stack_mark());
  } else if (route.rings() == 0) [[likely]] {
    // The marker is off. Calls now come and go unseen, so the frames cannot be trusted when it is next on.
    this_thread.calls_key = kCallsStale;
    return;
  } else if (mode == kTooDeep) [[likely]] {
    if (Writer* writer = idle_writer(); writer != nullptr && writer->enter_if_ours(stack_mark())) [[likely]]
      return Hook::template quickly<false>(function, call_site, hook_site(), stack_mark(), *writer);
  } else if (mode == kByLimits) {
    return carefully<Hook>(function, call_site, hook_site(), stack_mark());
  }
  Hook::kGenerally(function, call_site, hook_site(), stack_mark());
}

uint64_t number(void* address) { return reinterpret_cast<uint64_t>(address); }

}  // namespace

void prepare_fast_hooks(Writer& writer, shm::Route route) {
  const unsigned ring = std::countr_zero(route.bits) % shm::kMaxRings;
  const shm::FunctionSettings& settings = process.segment.header().functions[ring].settings;
  Writer::Calls& calls = writer.calls;
  calls.route = route.bits;
  calls.has_roots = settings.has_roots != 0;
  calls.depth_limit = settings.depth != 0 ? settings.depth : UINT32_MAX;
  calls.min_ticks = settings.min_ns != 0 ? std::max<uint64_t>(settings.min_ticks, 1) : 0;
  calls.level = &calls.rings[ring].level;
  calls.selected = settings.filters() ? kSelected * route.rings() : 0;
  calls.shown = calls.selected + kShown * route.rings();
  const bool simple = route.only_session() == calls.rings[ring].session && calls.overflow == 0 &&
                      calls.rings[ring].unjudged == 0 &&
                      (settings.min_ns == 0 || process.clock == shm::ClockKind::kCounter);
  const uint64_t mode = settings.has_tables != 0 ? kByTable : settings.filters() ? kByLimits : kUnfiltered;
  calls.usual_key = simple ? route.bits + mode : kCallsGeneral;
  calls.deep_key = simple && mode == kByLimits ? route.bits + kTooDeep : calls.usual_key;
  this_thread.verdict_key = VerdictCache::key_of(route.only_session());
  // A signal handler that sees the new calls_key must also see the settings above.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  set_level(writer, *calls.level);
}

// Weak, so that a program may have hooks of its own.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default"), gnu::weak]] void __cyg_profile_func_enter(void* function,
                                                                                   void* call_site) {
  hook<Entry>(number(function), number(call_site));
}

extern "C" [[gnu::visibility("default"), gnu::weak]] void __cyg_profile_func_exit(void* function,
                                                                                  void* call_site) {
  hook<Exit>(number(function), number(call_site));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace shmtrace::lib
