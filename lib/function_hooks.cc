// What -finstrument-functions calls. The fast path serves a thread with one session and a call stack in good
// order: it records every call, or turns away those that the session's patterns do. lib/call_stack.cc does
// the rest.

#include "lib/call_stack.h"
#include "lib/event_path.h"
#include "lib/verdicts.h"

namespace shmtrace::lib {
namespace {

constexpr uint64_t kStep = step_for(sizeof(uint64_t));

[[gnu::always_inline]] inline bool is_turned_away(uint64_t function, shm::Route route) {
  const shm::Verdict verdict = verdict_cache.find(function, route.only_session());
  if (verdict == shm::Verdict::kHidden) return true;
  const Writer* writer = this_thread.writer;
  return verdict == shm::Verdict::kPlain && writer != nullptr && writer->calls.awaits_root;
}

template <class Nests>
[[gnu::always_inline]] inline bool try_enter(Call& call, Nests nests) {
  size_t depth = 0;
  const auto fill = [&](Writer& writer, char* out, size_t) {
    depth = writer.slot->call_depth.load(std::memory_order_relaxed);
    shm::put(out, call.function);
    return depth < writer.calls.capacity && nests(CallFrames(writer.calls.frames, depth), call) ? kStep : 0;
  };
  return try_record(function_site, function_site.record, sizeof call.function, fill,
                    [&](Writer& writer, uint8_t rings, uint64_t ticks) {
                      writer.calls.frames[depth] = {call.function,
                                                    call.stack,
                                                    ticks,
                                                    static_cast<uint32_t>(call.call_site),
                                                    static_cast<uint32_t>(call.hook_site),
                                                    {rings, 0, 0, 0, 0, {}}};
                      writer.slot->call_depth.store(static_cast<uint32_t>(depth + 1),
                                                    std::memory_order_release);
                    });
}

// For a callback, a function with arguments on the stack and the like, whose caller takes more finding.
[[gnu::noinline]] void enter_with_care(uint64_t function, uint64_t call_site, uint64_t hook_site,
                                       uint64_t stack) {
  Call call{function, call_site, hook_site, stack};
  if (!try_enter(call, [](CallFrames frames, Call& entering) {
        return frames_around(frames, entering) == frames.size();
      })) {
    enter_call(function, call_site, hook_site, stack);
  }
}

[[gnu::always_inline]] inline bool try_exit(const Call& call) {
  size_t depth = 0;
  const auto fill = [&](Writer& writer, char* out, size_t) {
    depth = writer.slot->call_depth.load(std::memory_order_relaxed);
    shm::put(out, call.function);
    const bool plain =
        depth <= writer.calls.capacity && plainly_ends(CallFrames(writer.calls.frames, depth), call) &&
        shm::get<uint64_t>(reinterpret_cast<const char*>(&writer.calls.frames[depth - 1].rings)) ==
            static_cast<uint8_t>(writer.route_key - 1);
    return plain ? kStep : 0;
  };
  return try_record(function_site, function_site.record | shm::kScopeEnd, sizeof call.function, fill,
                    [&](Writer& writer, uint8_t, uint64_t) {
                      writer.slot->call_depth.store(static_cast<uint32_t>(depth - 1),
                                                    std::memory_order_release);
                    });
}

// Apart from the hooks, so that a call that is off or turned away does not save the registers that these
// need.
[[gnu::noinline]] void enter_unfiltered(uint64_t function, uint64_t call_site, uint64_t hook_site,
                                        uint64_t stack) {
  Call call{function, call_site, hook_site, stack};
  if (!try_enter(call,
                 [](CallFrames frames, const Call& entering) { return plainly_nests(frames, entering); })) {
    enter_with_care(function, call_site, hook_site, stack);
  }
}

[[gnu::noinline]] void exit_unfiltered(uint64_t function, uint64_t call_site, uint64_t hook_site,
                                       uint64_t stack) {
  if (!try_exit({function, call_site, hook_site, stack})) exit_call(function, call_site, hook_site, stack);
}

template <auto Unfiltered, auto General>
[[gnu::always_inline]] inline void hook(void* function, void* call_site, void* hook_site) {
  const shm::Route route{route_word(function_site).load(std::memory_order_relaxed)};
  if (route.rings() == 0) {
    this_thread.calls_key = kCallsStale;
    return;
  }
  const auto address = reinterpret_cast<uint64_t>(function);
  const uint64_t mode = this_thread.calls_key - route.bits;
  if (mode == kByTable && is_turned_away(address, route)) return;
  if (mode == kUnfiltered)
    return Unfiltered(address, reinterpret_cast<uint64_t>(call_site), reinterpret_cast<uint64_t>(hook_site),
                      stack_mark());
  General(address, reinterpret_cast<uint64_t>(call_site), reinterpret_cast<uint64_t>(hook_site),
          stack_mark());
}

}  // namespace

// Weak, so that a program may have its own.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default"), gnu::weak]] void __cyg_profile_func_enter(void* function,
                                                                                   void* call_site) {
  hook<enter_unfiltered, enter_call>(function, call_site, __builtin_return_address(0));
}

extern "C" [[gnu::visibility("default"), gnu::weak]] void __cyg_profile_func_exit(void* function,
                                                                                  void* call_site) {
  hook<exit_unfiltered, exit_call>(function, call_site, __builtin_return_address(0));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace shmtrace::lib
