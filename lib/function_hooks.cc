// What -finstrument-functions calls. The fast path serves a thread with one session and a call stack in good
// order. lib/call_stack.cc does the rest, and says through ThisThread::calls_key when the fast path will do.
//
// Each step is a function of its own, reached by a jump, so that none saves registers that only a later one
// needs.

#include "lib/call_stack.h"
#include "lib/event_path.h"
#include "lib/verdicts.h"

namespace shmtrace::lib {
namespace {

using shm::CallFrame;

// CallRings as one word, for a route with one ring: times that ring's bit.
constexpr uint64_t kShown = uint64_t{1} << 8 * offsetof(shm::CallRings, shown);
constexpr uint64_t kPending = uint64_t{1} << 8 * offsetof(shm::CallRings, pending);
constexpr uint64_t kSelected = uint64_t{1} << 8 * offsetof(shm::CallRings, selected);

constexpr uint64_t kPlainToHidden = uint64_t(shm::Verdict::kPlain) ^ uint64_t(shm::Verdict::kHidden);

void set_level(Writer& writer, uint32_t level) {
  *writer.calls.level = level;
  this_thread.outside_roots = writer.calls.has_roots && level == 0 ? kPlainToHidden : 0;
}

void set_rings(CallFrame& frame, uint64_t rings) { shm::put(reinterpret_cast<char*>(&frame.rings), rings); }

[[gnu::always_inline]] inline Writer* enter_idle_writer(uint64_t stack) {
  Writer* writer = this_thread.writer;
  if (writer == nullptr || writer->busy.load(std::memory_order_relaxed) != 0) [[unlikely]]
    return nullptr;
  return writer->enter_if_ours(stack) ? writer : nullptr;
}

// The window is closed meanwhile, in case a signal handler jumps out of here.
bool move_window(const shm::Cursor& cursor, uint64_t function) {
  const shm::CallWindowRecord window{function + shm::ShortCall::kReach / 2, function_site.record, 0};
  constexpr uint64_t kSize = sizeof(shm::RecordHeader) + sizeof window;
  const uint64_t state = cursor.committed->load(std::memory_order_relaxed);
  if (!cursor.has_room(state, cursor.base, kSize)) return false;
  cursor.call_top = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  shm::put(cursor.start(state, shm::kCallWindowRecord, cursor.base), window);
  cursor.committed->store(state + kSize, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  cursor.call_top = window.top;
  return true;
}

// Returns the time, or 0 if there is more to it.
[[gnu::always_inline]] inline uint64_t append_call(Writer& writer, shm::Route route, uint32_t end,
                                                   uint64_t function) {
  if (writer.route_key != route.bits + 1) [[unlikely]]
    return 0;
  const uint64_t distance = writer.cursor->call_top - function;
  if (distance >= shm::ShortCall::kReach) [[unlikely]]
    return 0;
  return try_append(writer, shm::ShortCall::id(distance, end), 0,
                    [](Writer&, char*, size_t) { return step_for(0); });
}

// Returns the time, or 0 if the general path is needed.
uint64_t append_far_call(Writer& writer, shm::Route route, uint32_t end, uint64_t function) {
  const bool is_far =
      writer.route_key == route.bits + 1 && writer.cursor->call_top - function >= shm::ShortCall::kReach;
  return is_far && move_window(*writer.cursor, function) ? append_call(writer, route, end, function) : 0;
}

// Makes a frame count, or no longer count, and leaves the writer.
template <bool kFiltered>
[[gnu::always_inline]] inline void step(Writer& writer, int by) {
  if (kFiltered) set_level(writer, *writer.calls.level + by);
  writer.slot->call_depth.store(writer.slot->call_depth.load(std::memory_order_relaxed) + by,
                                std::memory_order_release);
  writer.leave();
}

// These two need none of the hook's arguments, which so need not be kept while the event is written.
template <bool kFiltered>
[[gnu::noinline]] void push_slowly(Writer& writer, shm::Route route, CallFrame& prepared) {
  prepared.ticks = append_far_call(writer, route, 0, prepared.function);
  if (prepared.ticks != 0) return step<kFiltered>(writer, 1);
  const CallFrame frame{prepared.function, prepared.stack, 0, prepared.call_site, prepared.hook_site, {}};
  const uint64_t mark = writer.busy.load(std::memory_order_relaxed);
  writer.leave();
  push_call(frame, mark);
}

template <bool kFiltered>
[[gnu::noinline]] void pop_slowly(Writer& writer, shm::Route route, const CallFrame& frame) {
  const bool is_plain =
      std::bit_cast<uint64_t>(frame.rings) == ((kFiltered ? kSelected : 0) | kShown) * route.rings() &&
      writer.calls.min_ticks == 0;
  if (is_plain && append_far_call(writer, route, shm::kScopeEnd, frame.function) != 0)
    return step<kFiltered>(writer, -1);
  const uint64_t mark = writer.busy.load(std::memory_order_relaxed);
  writer.leave();
  pop_call(mark);
}

template <bool kFiltered>
[[gnu::always_inline]] inline void push(Writer& writer, shm::Route route, CallFrame& frame,
                                        const Call& call) {
  frame.function = call.function;
  frame.stack = call.stack;
  frame.call_site = static_cast<uint32_t>(call.call_site);
  frame.hook_site = static_cast<uint32_t>(call.hook_site);
  if (kFiltered && *writer.calls.level >= writer.calls.depth_limit) {
    frame.ticks = 0;
    set_rings(frame, kSelected * route.rings());
  } else if (kFiltered && writer.calls.min_ticks != 0) {
    frame.ticks = shm::read_counter();
    set_rings(frame, (kSelected | kPending) * route.rings());
  } else {
    set_rings(frame, ((kFiltered ? kSelected : 0) | kShown) * route.rings());
    const uint64_t ticks = append_call(writer, route, 0, call.function);
    if (ticks == 0) [[unlikely]]
      return push_slowly<kFiltered>(writer, route, frame);
    frame.ticks = ticks;
  }
  step<kFiltered>(writer, 1);
}

// How hard to look for the caller. Each is tried when the one before it fails.
enum class Search : uint8_t { kDirectCall, kInlined, kAny };

template <bool kFiltered, Search kSearch>
void search(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack, shm::Route route,
            Writer& writer);

template <bool kFiltered, Search kSearch>
[[gnu::always_inline]] inline void enter_with(Writer& writer, Call call, shm::Route route) {
  const CallFrames frames(writer.calls.frames, writer.slot->call_depth.load(std::memory_order_relaxed));
  const bool nests = frames.size() < writer.calls.capacity &&
                     (kSearch == Search::kDirectCall ? frames.empty() || was_called_by(frames.back(), call)
                      : kSearch == Search::kInlined  ? !frames.empty() && is_plainly_inlined(frames, call)
                                                     : frames_around(frames, call) == frames.size());
  if (nests) [[likely]]
    return push<kFiltered>(writer, route, writer.calls.frames[frames.size()], call);
  if constexpr (kSearch == Search::kAny) {
    const uint64_t stack = writer.busy.load(std::memory_order_relaxed);
    writer.leave();
    enter_call(call.function, call.call_site, call.hook_site, stack);
  } else {
    constexpr Search kNext = kSearch == Search::kDirectCall ? Search::kInlined : Search::kAny;
    search<kFiltered, kNext>(call.function, call.call_site, call.hook_site, call.stack, route, writer);
  }
}

template <bool kFiltered, Search kSearch>
[[gnu::noinline]] void search(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack,
                              shm::Route route, Writer& writer) {
  enter_with<kFiltered, kSearch>(writer, {function, call_site, hook_site, stack}, route);
}

template <bool kFiltered>
[[gnu::noinline]] void enter(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack,
                             shm::Route route) {
  Writer* writer = enter_idle_writer(stack);
  if (writer == nullptr) [[unlikely]]
    return enter_call(function, call_site, hook_site, stack);
  enter_with<kFiltered, Search::kDirectCall>(*writer, {function, call_site, hook_site, stack}, route);
}

// False if there is more to it.
template <bool kFiltered>
[[gnu::always_inline]] inline bool end(Writer& writer, shm::Route route, const CallFrame& frame) {
  const auto rings = std::bit_cast<uint64_t>(frame.rings);
  if (!kFiltered)
    return rings == kShown * route.rings() && append_call(writer, route, shm::kScopeEnd, frame.function) != 0;
  if (rings == kSelected * route.rings()) return true;
  if (writer.calls.min_ticks != 0)
    return rings == (kSelected | kPending) * route.rings() &&
           shm::read_counter() - frame.ticks < writer.calls.min_ticks;
  return rings == (kSelected | kShown) * route.rings() &&
         append_call(writer, route, shm::kScopeEnd, frame.function) != 0;
}

template <bool kFiltered>
[[gnu::noinline]] void leave(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack,
                             shm::Route route) {
  Writer* writer = enter_idle_writer(stack);
  if (writer == nullptr) [[unlikely]]
    return exit_call(function, call_site, hook_site, stack);
  const CallFrames frames(writer->calls.frames, writer->slot->call_depth.load(std::memory_order_relaxed));
  if (frames.size() > writer->calls.capacity ||
      !plainly_ends(frames, {function, call_site, hook_site, stack})) [[unlikely]] {
    writer->leave();
    return exit_call(function, call_site, hook_site, stack);
  }
  if (!end<kFiltered>(*writer, route, frames.back())) [[unlikely]]
    return pop_slowly<kFiltered>(*writer, route, frames.back());
  step<kFiltered>(*writer, -1);
}

// A call that is filtered out by name runs straight through, with no jump.
template <auto Unfiltered, auto Filtered, auto General>
[[gnu::always_inline]] inline void hook(uint64_t function, uint64_t call_site) {
  const auto hook_site = []() __attribute__((always_inline)) {
    return reinterpret_cast<uint64_t>(__builtin_return_address(0));
  };
  const shm::Route route{route_word(function_site).load(std::memory_order_relaxed)};
  const uint64_t mode = this_thread.calls_key - route.bits;
  if (mode == kByTable) [[likely]] {
    const uint64_t verdict = verdict_cache.peek(function, this_thread.verdict_key);
    if ((verdict | this_thread.outside_roots) == uint64_t(shm::Verdict::kHidden)) [[likely]]
      return;
    if (VerdictCache::verdict_of(verdict) != shm::Verdict::kUnknown)
      return Filtered(function, call_site, hook_site(), stack_mark(), route);
  } else if (mode == kUnfiltered) {
    return Unfiltered(function, call_site, hook_site(), stack_mark(), route);
  } else if (route.rings() == 0) [[likely]] {
    this_thread.calls_key = kCallsStale;
    return;
  } else if (mode == kByLimits) {
    return Filtered(function, call_site, hook_site(), stack_mark(), route);
  }
  General(function, call_site, hook_site(), stack_mark());
}

uint64_t number(void* address) { return reinterpret_cast<uint64_t>(address); }

}  // namespace

void prepare_fast_hooks(Writer& writer, shm::Route route) {
  const unsigned ring = std::countr_zero(route.bits) % shm::kMaxRings;
  const shm::FunctionSettings& settings = process.segment.header().functions[ring].settings;
  Writer::Calls& calls = writer.calls;
  calls.has_roots = settings.has_roots != 0;
  calls.depth_limit = settings.depth != 0 ? settings.depth : UINT32_MAX;
  calls.min_ticks = settings.min_ns != 0 ? std::max<uint64_t>(settings.min_ticks, 1) : 0;
  calls.level = &calls.rings[ring].level;
  set_level(writer, *calls.level);
  this_thread.verdict_key = VerdictCache::key_of(route.only_session());
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const bool simple = route.only_session() == calls.rings[ring].session && calls.overflow == 0 &&
                      calls.rings[ring].unjudged == 0 &&
                      (settings.min_ns == 0 || process.clock == shm::ClockKind::kCounter);
  const uint64_t mode = settings.has_tables != 0 ? kByTable : settings.filters() ? kByLimits : kUnfiltered;
  this_thread.calls_key = simple ? route.bits + mode : kCallsGeneral;
}

// Weak, so that a program may have its own.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default"), gnu::weak]] void __cyg_profile_func_enter(void* function,
                                                                                   void* call_site) {
  hook<enter<false>, enter<true>, enter_call>(number(function), number(call_site));
}

extern "C" [[gnu::visibility("default"), gnu::weak]] void __cyg_profile_func_exit(void* function,
                                                                                  void* call_site) {
  hook<leave<false>, leave<true>, exit_call>(number(function), number(call_site));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace shmtrace::lib
