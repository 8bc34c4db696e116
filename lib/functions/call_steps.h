// The steps that the fast paths of function tracing are made of, for a writer that the caller has entered.
//
// The functions are static, since patched_hooks.cc needs copies that use no vector register.
#pragma once

#include "lib/core/event_path.h"
#include "lib/functions/call_stack.h"

namespace shmtrace::lib {

// The fast paths treat a frame's CallRings as one word. Multiplied by a ring's bit, each of these sets that
// bit in one member.
inline constexpr uint64_t kShown = uint64_t{1} << 8 * offsetof(shm::CallRings, shown);
inline constexpr uint64_t kPending = uint64_t{1} << 8 * offsetof(shm::CallRings, pending);
inline constexpr uint64_t kSelected = uint64_t{1} << 8 * offsetof(shm::CallRings, selected);

// Or-ed into a Verdict, this turns kPlain into kHidden.
inline constexpr uint64_t kPlainToHidden = uint64_t(shm::Verdict::kPlain) ^ uint64_t(shm::Verdict::kHidden);

// The level is the number of selected calls that are open. It decides what --only and --depth let through.
static inline void set_level(Writer& writer, uint32_t level) {
  const Writer::Calls& calls = writer.calls;
  *calls.level = level;
  this_thread.outside_roots = calls.has_roots && level == 0 ? kPlainToHidden : 0;
  this_thread.calls_key = level >= calls.depth_limit ? calls.deep_key : calls.usual_key;
}

// The CallRings of a call whose entry --min-duration holds back.
static inline uint64_t pending_of(const Writer::Calls& calls) {
  return calls.selected + calls.selected / kSelected * kPending;
}
static inline uint64_t rings_of(const shm::CallFrame& frame) { return std::bit_cast<uint64_t>(frame.rings); }
static inline void set_rings(shm::CallFrame& frame, uint64_t rings) {
  shm::put(reinterpret_cast<char*>(&frame.rings), rings);
}

// A record is short if its function is within the window, a range of addresses that an earlier record gave.
// This centres the window on `function`. It is closed meanwhile, in case a signal handler jumps out of here.
[[gnu::noinline, gnu::flatten, maybe_unused]] static void move_window(Writer& writer, uint64_t function) {
  const shm::Cursor& cursor = writer.cursor;
  const shm::CallWindowRecord window{function + shm::ShortCall::kReach / 2, function_site.record, 0};
  static_assert(sizeof window <= kSureRoom);
  constexpr uint64_t kSize = sizeof(shm::RecordHeader) + sizeof window;
  const uint64_t state = cursor.committed->load(std::memory_order_relaxed);  // Only this thread stores it.
  if (static_cast<uint32_t>(state) > cursor.limit || (cursor.window | writer.cpu_window) == 0) return;
  writer.call_top = 0;
  writer.calls.far_calls = 1;
  // The two fences keep these steps in order for a signal handler.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  shm::put(cursor.start(state, shm::kCallWindowRecord, cursor.base), window);
  // Pairs with the acquire of `committed` in the collector's RingReader.
  cursor.committed->store(state + kSize, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  writer.call_top = window.top;
}

// Appends a short record. Returns the timestamp, or 0 if nothing was written and a slower path must run.
[[gnu::always_inline]] static inline uint64_t append_near(Writer& writer, uint32_t end, uint64_t function) {
  const uint64_t distance = writer.call_top - function;
  if (distance >= shm::ShortCall::kReach) [[unlikely]]
    return 0;
  return try_append(writer, shm::ShortCall::id(distance, end), 0,
                    [](Writer&, char*, size_t) { return step_for(0); });
}

// The same with the whole address, for a function outside the window. After 255 of those the count wraps to
// 0, and the careful path moves the window.
[[gnu::always_inline]] static inline uint64_t append_far(Writer& writer, uint32_t end, uint64_t function) {
  if (writer.calls.far_calls == 0) return 0;
  ++writer.calls.far_calls;
  return try_append(writer, function_site.record | end, 0, [&](Writer&, char* out, size_t) {
    shm::put(out, function);
    return step_for(sizeof function);
  });
}

// Publishes a push or a pop, and leaves the writer. Only this thread stores the depth. The release pairs with
// the load in a tool that reads the frames, such as `inspect`.
[[gnu::always_inline]] static inline void move_depth(Writer& writer, int by) {
  std::atomic<uint32_t>& depth = writer.slot->call_depth;
  depth.store(depth.load(std::memory_order_relaxed) + by, std::memory_order_release);
  writer.leave();
}

// Appends a record of either length, if the cursor is in the only session's sub-buffer.
static inline bool append_carefully(Writer& writer, uint32_t end, uint64_t function, uint64_t& ticks) {
  if (writer.route.bits != writer.calls.route) return false;
  if (writer.calls.far_calls == 0 && writer.call_top - function >= shm::ShortCall::kReach)
    move_window(writer, function);
  ticks = append_near(writer, end, function);
  if (ticks == 0) ticks = append_far(writer, end, function);
  return ticks != 0;
}

// Finishes the push or pop of a selected call.
static inline void finish_step(Writer& writer, int by) {
  if (writer.calls.selected != 0) set_level(writer, *writer.calls.level + by);
  move_depth(writer, by);
}

static inline CallFrames own_frames(const Writer& writer) {
  return {writer.calls.frames, writer.slot->call_depth.load(std::memory_order_relaxed)};
}

}  // namespace shmtrace::lib
