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

uint32_t& level_in(Writer& writer, shm::Route route) {
  return writer.calls.rings[std::countr_zero(route.bits) % shm::kMaxRings].level;
}

[[gnu::always_inline]] inline Writer* enter_idle_writer(uint64_t stack) {
  Writer* writer = this_thread.writer;
  if (writer == nullptr || writer->busy.load(std::memory_order_relaxed) != 0) [[unlikely]]
    return nullptr;
  return writer->enter_if_ours(stack) ? writer : nullptr;
}

// Returns the time, or 0 if the general path is needed.
[[gnu::always_inline]] inline uint64_t append_call(Writer& writer, shm::Route route, uint32_t end,
                                                   uint64_t function) {
  if (writer.route_key != route.bits + 1) [[unlikely]]
    return 0;
  return try_append(writer, function_site.record | end, sizeof function, [&](Writer&, char* out, size_t) {
    shm::put(out, function);
    return step_for(sizeof function);
  });
}

// These two need none of the hook's arguments, which so need not be kept while the event is written.
[[gnu::noinline]] void push_generally(Writer& writer, const CallFrame& prepared) {
  const CallFrame frame{prepared.function, prepared.stack, 0, prepared.call_site, prepared.hook_site, {}};
  const uint64_t mark = writer.busy.load(std::memory_order_relaxed);
  writer.leave();
  push_call(frame, mark);
}

[[gnu::noinline]] void pop_generally(Writer& writer) {
  const uint64_t mark = writer.busy.load(std::memory_order_relaxed);
  writer.leave();
  pop_call(mark);
}

// Finishes the new frame, makes it count and leaves the writer.
template <bool kFiltered>
[[gnu::always_inline]] inline void push(Writer& writer, shm::Route route, CallFrame& frame) {
  if (kFiltered && level_in(writer, route) >= writer.calls.depth_limit) {
    frame.ticks = 0;
    frame.rings = std::bit_cast<shm::CallRings>(kSelected * route.rings());
  } else if (kFiltered && writer.calls.min_ticks != 0) {
    frame.ticks = shm::read_counter();
    frame.rings = std::bit_cast<shm::CallRings>((kSelected | kPending) * route.rings());
  } else {
    frame.rings = std::bit_cast<shm::CallRings>(((kFiltered ? kSelected : 0) | kShown) * route.rings());
    const uint64_t ticks = append_call(writer, route, 0, frame.function);
    if (ticks == 0) [[unlikely]]
      return push_generally(writer, frame);
    frame.ticks = ticks;
  }
  if (kFiltered) ++level_in(writer, route);
  writer.slot->call_depth.store(writer.slot->call_depth.load(std::memory_order_relaxed) + 1,
                                std::memory_order_release);
  writer.leave();
}

// How hard to look for the caller. Each is tried when the one before it fails.
enum class Search : uint8_t { kDirectCall, kInlined, kAny };

template <bool kFiltered, Search kSearch = Search::kDirectCall>
[[gnu::noinline]] void enter(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack,
                             shm::Route route) {
  Writer* writer = enter_idle_writer(stack);
  if (writer == nullptr) [[unlikely]]
    return enter_call(function, call_site, hook_site, stack);
  const CallFrames frames(writer->calls.frames, writer->slot->call_depth.load(std::memory_order_relaxed));
  Call call{function, call_site, hook_site, stack};
  const bool nests = frames.size() < writer->calls.capacity &&
                     (kSearch == Search::kDirectCall ? frames.empty() || was_called_by(frames.back(), call)
                      : kSearch == Search::kInlined  ? plainly_nests(frames, call)
                                                     : frames_around(frames, call) == frames.size());
  if (!nests) [[unlikely]] {
    writer->leave();
    if (kSearch == Search::kAny) return enter_call(function, call_site, hook_site, stack);
    constexpr Search kNext = kSearch == Search::kDirectCall ? Search::kInlined : Search::kAny;
    return enter<kFiltered, kNext>(function, call_site, hook_site, stack, route);
  }
  CallFrame& frame = writer->calls.frames[frames.size()];
  frame.function = function;
  frame.stack = call.stack;
  frame.call_site = static_cast<uint32_t>(call_site);
  frame.hook_site = static_cast<uint32_t>(hook_site);
  push<kFiltered>(*writer, route, frame);
}

// False if the general path is needed.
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
    return pop_generally(*writer);
  if (kFiltered) --level_in(*writer, route);
  writer->slot->call_depth.store(writer->slot->call_depth.load(std::memory_order_relaxed) - 1,
                                 std::memory_order_release);
  writer->leave();
}

template <auto Unfiltered, auto Filtered, auto General>
[[gnu::always_inline]] inline void hook(uint64_t function, uint64_t call_site, uint64_t hook_site) {
  const shm::Route route{route_word(function_site).load(std::memory_order_relaxed)};
  if (route.rings() == 0) {
    this_thread.calls_key = kCallsStale;
    return;
  }
  const uint64_t mode = this_thread.calls_key - route.bits;
  if (mode == kUnfiltered) [[likely]]
    return Unfiltered(function, call_site, hook_site, stack_mark(), route);
  if (mode == kByTable) {
    const shm::Verdict verdict = verdict_cache.find(function, route.only_session());
    if (verdict == shm::Verdict::kHidden) return;
    const Writer* writer = this_thread.writer;
    if (verdict == shm::Verdict::kUnknown || writer == nullptr)
      return General(function, call_site, hook_site, stack_mark());
    if (verdict == shm::Verdict::kPlain && writer->calls.has_roots &&
        writer->calls.rings[std::countr_zero(route.bits) % shm::kMaxRings].level == 0)
      return;
  } else if (mode != kByLimits) {
    return General(function, call_site, hook_site, stack_mark());
  }
  Filtered(function, call_site, hook_site, stack_mark(), route);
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
  hook<enter<false>, enter<true>, enter_call>(number(function), number(call_site),
                                              number(__builtin_return_address(0)));
}

extern "C" [[gnu::visibility("default"), gnu::weak]] void __cyg_profile_func_exit(void* function,
                                                                                  void* call_site) {
  hook<leave<false>, leave<true>, exit_call>(number(function), number(call_site),
                                             number(__builtin_return_address(0)));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace shmtrace::lib
