// Pushes and pops a thread's calls, and decides which sessions record each.
#include "lib/functions/call_stack.h"

#include <sys/mman.h>

#include "lib/core/event_path.h"
#include "lib/functions/stack_switches.h"
#include "lib/functions/verdicts.h"
#include "shm/pool.h"

namespace shmtrace::lib {

constinit shmtrace_site function_site{.flag = offsetof(shmtrace_site, unregistered),
                                      .unregistered = 1,
                                      .kind = uint8_t(shm::MarkerKind::kEntry),
                                      .field_count = 0,
                                      .level = 0,
                                      .name = 0,
                                      .format = 0,
                                      .source = 0,
                                      .labels = 0,
                                      .types = {},
                                      .record = 0,
                                      .step = 0,
                                      .name_hash = 0,
                                      .traits = 0};

namespace {

using shm::CallFrame;
using shm::CallWord;
using shm::Verdict;

constexpr size_t kMaxInherited = 4096;

struct SavedCalls {
  bool in_child;
  uint32_t count;
  CallFrame frames[kMaxInherited];
};
constinit thread_local SavedCalls* saved_calls [[gnu::tls_model("initial-exec")]] = nullptr;

struct WordField {
  uint64_t word;
  static size_t measure() { return sizeof word; }
  void write(char* out) const { shm::put(out, word); }
};

template <class Visit>
void for_each_ring(unsigned rings, Visit visit) {
  for (; rings != 0; rings &= rings - 1)
    visit(static_cast<unsigned>(std::countr_zero(rings)), static_cast<uint8_t>(rings & -rings));
}

const shm::FunctionSettings& settings_of(unsigned ring) {
  return process.segment.header().functions[ring].settings;
}

// A writer's call stack, for the duration of one hook. The caller has entered the writer.
class CallStack {
 public:
  CallStack(Writer& writer, shm::Route route)
      : writer_(writer), calls_(writer.calls), route_(route), depth_(frames_of(writer).size()) {
    if (is_own() && this_thread.calls_key == kCallsStale) {
      end_down_to(0, CallWord::kGuessed | CallWord::kCutOff);
      calls_.overflow = 0;
      remember_guessed_end(nullptr);
    }
    for_each_ring(route.rings(), [&](unsigned ring, uint8_t bit) { catch_up(ring, bit); });
    if (saved_calls != nullptr && saved_calls->in_child && is_own()) inherit();
  }

  ~CallStack() {
    if (is_own()) prepare_fast_hooks(writer_, route_);
  }
  CallStack(const CallStack&) = delete;
  CallStack& operator=(const CallStack&) = delete;

  void enter(Call call) {
    if (!plainly_nests(frames(), call)) {
      const size_t running = frames_around(frames(), call);
      if (running < depth_) {
        calls_.overflow = 0;
        remember_guessed_end(&frames().back());
      }
      end_down_to(running, CallWord::kGuessed);
    }
    if (calls_.overflow != 0) return overflow(1);
    push({call.function,
          call.stack,
          0,
          static_cast<uint32_t>(call.call_site),
          static_cast<uint32_t>(call.hook_site),
          {}});
  }

  void exit(const Call& call) {
    if (calls_.overflow != 0) {
      const bool is_deeper =
          depth_ == 0 || call.stack < frames().back().stack + (call.is_tail_call() ? 1 : 0);
      if (is_deeper) return overflow(-1);
      calls_.overflow = 0;
    }
    if (plainly_ends(frames(), call)) return pop(0);
    if (is_skipped(call.function)) return;
    const Ending ending = find_ending(frames(), call);
    if (!ending.found && !has_roots()) check_for_late_return(call);
    const size_t kept = ending.running + (ending.found ? 1 : 0);
    if (kept < depth_) remember_guessed_end(&frames().back());
    end_down_to(kept, CallWord::kGuessed);
    if (ending.found) pop(0);
  }

  // Returns whether the call's exit is wanted.
  bool enter_patched(const CallFrame& frame, bool is_tail_call) {
    // Unless this is a tail call, a frame in the same place was left by a jump. The next word up may be
    // the stack pointer of an instrumented caller.
    end_left_calls(is_tail_call ? frame.stack : frame.stack + 1);
    if (calls_.overflow != 0) {
      if (!is_tail_call) overflow(1);
      return !is_tail_call;
    }
    if (is_tail_call) end_down_to(frames_kept_by_tail_call(frames(), frame), 0);
    const uint32_t before = depth_;
    push(frame);
    return depth_ != before || calls_.overflow != 0;
  }

  // Ends the call at `stack`, and those that it went on to by tail calls. See shmtrace_patched_exit().
  void exit_patched(uint64_t stack, uint64_t stub) {
    if (calls_.overflow != 0 && (depth_ == 0 || stack < frames().back().stack)) return overflow(-1);
    calls_.overflow = 0;
    if (depth_ == 0 || frames().back().stack != stack) end_left_calls(stack);
    while (depth_ != 0 && frames().back().stack == stack &&
           (stub == 0 || frames().back().call_site == static_cast<uint32_t>(stub))) {
      pop(0);
    }
  }

  void push(CallFrame frame) {
    if (is_skipped(frame.function)) return;
    if (depth_ == calls_.capacity && !grow()) return overflow(1);
    unsigned due = 0;
    for_each_ring(route_.rings(), [&](unsigned ring, uint8_t bit) {
      const Verdict verdict = verdict_on(frame.function, ring);
      if (verdict == Verdict::kUnknown || calls_.rings[ring].unjudged != 0) {
        frame.rings.unjudged |= bit;
        ++calls_.rings[ring].unjudged;
      } else if (settings_of(ring).filters() && !select(frame, ring, bit, verdict)) {
        return;
      }
      frame.rings.pending |= bit;
      if (settings_of(ring).min_ns == 0) due |= bit;
    });
    if (frame.rings.pending != 0) frame.ticks = now();
    calls_.frames[depth_++] = frame;
    publish_depth();
    for_each_ring(due, [&](unsigned ring, uint8_t bit) { write_entry(depth_ - 1, ring, bit); });
  }

  void end_innermost() {
    if (depth_ != 0) pop(0);
  }

  void end_down_to(size_t depth, uint64_t flags) {
    while (depth_ > depth) pop(flags);
  }

  void end_left_calls(uint64_t stack) {
    const size_t running = frames_down_to(frames(), stack);
    if (running < depth_) calls_.overflow = 0;
    end_down_to(running, CallWord::kGuessed);
  }

 private:
  using RingState = Writer::Calls::Ring;

  // Pairs with the load in a tool that reads the frames, such as `inspect`.
  void publish_depth() { writer_.slot->call_depth.store(depth_, std::memory_order_release); }

  // False in a signal handler that interrupted an event, and so has a writer and a call stack of its own.
  bool is_own() const { return &writer_ == this_thread.writer; }
  CallFrames frames() const { return {calls_.frames, depth_}; }
  uint64_t now() { return now_ != 0 ? now_ : now_ = shm::read_ticks(process.clock); }

  Verdict verdict_on(uint64_t function, unsigned ring) const {
    return settings_of(ring).has_tables != 0
               ? judge(writer_, function & CallWord::kAddress, ring, calls_.rings[ring].session)
               : Verdict::kPlain;
  }

  // The number of selected calls that are open. A handler with a writer of its own also counts the thread's.
  uint32_t level_of(unsigned ring) const {
    const Writer* own = this_thread.writer;
    const bool shared =
        !is_own() && own != nullptr && own->calls.rings[ring].session == calls_.rings[ring].session;
    return calls_.rings[ring].level + (shared ? own->calls.rings[ring].level : 0);
  }

  // With --only, a function has a frame or none depending on who called it.
  bool has_roots() const {
    bool any = false;
    for_each_ring(route_.rings(), [&](unsigned ring, uint8_t) { any |= settings_of(ring).has_roots != 0; });
    return any;
  }

  // True if no session wants the call, so that it needs no frame.
  bool is_skipped(uint64_t function) const {
    bool skipped = true;
    for_each_ring(route_.rings(), [&](unsigned ring, uint8_t) {
      const Verdict verdict = verdict_on(function, ring);
      skipped &= verdict != Verdict::kUnknown && calls_.rings[ring].unjudged == 0 &&
                 !settings_of(ring).selects(verdict, level_of(ring));
    });
    return skipped;
  }

  // Brings the frames' bits for a ring up to date: clears them if another session has taken the ring, and
  // judges the unjudged ones if a table has arrived.
  void catch_up(unsigned ring, uint8_t bit) {
    RingState& state = calls_.rings[ring];
    const shm::SegmentHeader& header = process.segment.header();
    // Relaxed: write_event() acquires the session before it uses the ring.
    if (const uint64_t session = header.rings[ring].session.load(std::memory_order_relaxed);
        session != state.session) {
      state = {session, 0, 0, 0};
      for (CallFrame& frame : std::span(calls_.frames, depth_)) {
        shm::CallRings& rings = frame.rings;
        for (uint8_t* mask : {&rings.shown, &rings.pending, &rings.selected, &rings.unjudged, &rings.flagged})
          *mask &= ~bit;
      }
    }
    if (state.unjudged == 0) return;
    const uint32_t sent = header.functions[ring].tables_sent.load();
    if (std::exchange(state.tables_seen, sent) == sent) return;
    for (CallFrame& frame : std::span(calls_.frames, depth_)) {
      if ((frame.rings.unjudged & bit) == 0) continue;
      const Verdict verdict = verdict_on(frame.function, ring);
      if (verdict == Verdict::kUnknown) break;
      frame.rings.unjudged &= ~bit;
      --state.unjudged;
      if (!select(frame, ring, bit, verdict)) frame.rings.pending &= ~bit;
    }
  }

  // Marks the frame as selected if the session's patterns and depth limit allow, and returns whether they do.
  bool select(CallFrame& frame, unsigned ring, uint8_t bit, Verdict verdict) {
    if (!settings_of(ring).records(verdict, level_of(ring))) return false;
    frame.rings.selected |= bit;
    ++calls_.rings[ring].level;
    return true;
  }

  // Ends the innermost call. `flags` are CallWord's, for its exit record.
  void pop(uint64_t flags) {
    CallFrame& frame = calls_.frames[depth_ - 1];
    for_each_ring(frame.rings.pending & route_.rings(), [&](unsigned ring, uint8_t bit) {
      const shm::FunctionSettings& settings = settings_of(ring);
      const uint64_t least = process.clock == shm::ClockKind::kCounter ? settings.min_ticks : settings.min_ns;
      if ((flags & CallWord::kCutOff) != 0 || now() - frame.ticks < least) return;
      // It has lasted --min-duration. So have the calls around it, whose entries must come first.
      size_t first = depth_ - 1;
      while (first > 0 && (calls_.frames[first - 1].rings.shown & bit) == 0) --first;
      for (; first < depth_; ++first) {
        if ((calls_.frames[first].rings.pending & bit) != 0) write_entry(first, ring, bit);
      }
    });
    for_each_ring(frame.rings.shown & route_.rings(), [&](unsigned ring, uint8_t bit) {
      const uint64_t unjudged = (frame.rings.flagged & bit) != 0 ? CallWord::kUnjudged : 0;
      write(ring, shm::kScopeEnd, now(), (frame.function & CallWord::kAddress) | flags | unjudged);
    });
    for_each_ring(frame.rings.selected, [&](unsigned ring, uint8_t) { --calls_.rings[ring].level; });
    for_each_ring(frame.rings.unjudged, [&](unsigned ring, uint8_t) { --calls_.rings[ring].unjudged; });
    frame.rings = {};
    --depth_;
    publish_depth();
  }

  void write_entry(size_t index, unsigned ring, uint8_t bit) {
    CallFrame& frame = calls_.frames[index];
    uint64_t word = frame.function;
    if ((frame.rings.unjudged & bit) != 0) {
      frame.rings.flagged |= bit;
      word |= CallWord::kUnjudged;
      if (index == 0 || (calls_.frames[index - 1].rings.unjudged & bit) == 0) {
        word |= CallWord::kHasLevel | uint64_t{std::min(level_of(ring), shm::kMaxDepthLimit)}
                                          << CallWord::kLevelShift;
      }
    }
    frame.rings.pending &= ~bit;
    frame.rings.shown |= bit;
    write(ring, 0, frame.ticks, word);
  }

  // With --min-duration, an entry is written long after its time. A writer's timestamps must not go back, so
  // such a session's calls use a second writer.
  void write(unsigned ring, uint32_t end, uint64_t ticks, uint64_t word) {
    Writer* writer = settings_of(ring).min_ns != 0 ? delayed_writer(writer_) : &writer_;
    WordField field{word};
    write_event(writer, shm::LossCause::kNoMemory, function_site, function_site.record | end, 1U << ring,
                ticks, field);
  }

  // Counts an entry (1) or exit (-1) as lost, because there is no room for its frame.
  void overflow(int step) {
    calls_.overflow += step;
    const auto cause =
        calls_.capacity == shm::kMaxCallDepth ? shm::LossCause::kNesting : shm::LossCause::kNoMemory;
    for_each_ring(route_.rings(), [&](unsigned ring, uint8_t) { count_unnumbered(ring, cause); });
  }

  // Moves the frames to twice the room. The old ones stay intact, since a tool may be reading them.
  bool grow() {
    if (calls_.capacity == shm::kMaxCallDepth || shm::monotonic_ns() < calls_.no_growth_until_ns)
      return false;
    const shm::SignalBlock signals;
    const uint64_t size = shm::round_up(std::max<uint64_t>(2 * sizeof(CallFrame) * calls_.capacity, 1), 4096);
    const uint64_t offset =
        shm::take_data(process.segment, size, process.backing.window(shm::Part::kData).end);
    if (offset == 0 || !process.backing.back(offset, size)) {
      calls_.no_growth_until_ns = shm::monotonic_ns() + shm::kSecond;
      return false;
    }
    auto* frames = reinterpret_cast<CallFrame*>(process.segment.base() + offset);
    std::copy_n(calls_.frames, depth_, frames);
    calls_.frames = frames;
    calls_.capacity = static_cast<uint32_t>(std::min<uint64_t>(size / sizeof(CallFrame), shm::kMaxCallDepth));
    writer_.slot->calls.store(offset, std::memory_order_release);  // Pairs with that tool's load.
    return true;
  }

  // In a fork child: pushes the calls that were open in the parent.
  void inherit() {
    SavedCalls* saved = std::exchange(saved_calls, nullptr);
    for (const CallFrame& frame : std::span(saved->frames, saved->count)) {
      if (calls_.overflow == 0)
        push({frame.function | CallWord::kInherited, frame.stack, 0, frame.call_site, frame.hook_site, {}});
    }
    shm::sys(SYS_munmap, saved, sizeof *saved);
  }

  Writer& writer_;
  Writer::Calls& calls_;
  const shm::Route route_;
  uint32_t depth_;
  uint64_t now_ = 0;
};

// Registers the hooks' marker at first use. False if the process is not traced, and during that registration:
// the runtime may call a libc function that the program has replaced with an instrumented one.
bool is_ready() {
  if (attached() && !is_unregistered(function_site)) [[likely]]
    return true;
  if (std::exchange(this_thread.setting_up_hooks, true)) return false;
  if (is_unregistered(function_site)) {
    const intptr_t name =
        reinterpret_cast<intptr_t>(shm::kFunctionMarker.data()) - reinterpret_cast<intptr_t>(&function_site);
    // Relaxed: threads that race here store the same value.
    __atomic_store_n(&function_site.name, static_cast<int32_t>(name), __ATOMIC_RELAXED);
    shmtrace_register_site(&function_site);
  }
  const bool ready = tracing();
  this_thread.setting_up_hooks = false;
  return ready;
}

bool has_open_calls() {
  const Writer* writer = this_thread.writer;
  return writer != nullptr && writer->slot != nullptr && !frames_of(*writer).empty();
}

template <class Work>
void with_call_stack(uint64_t mark, Work work) {
  if (!is_ready()) return;
  const shm::Route route = route_of(function_site);
  if (route.rings() == 0) return;
  shm::LossCause cause{};
  Writer* writer = enter_writer(mark, cause);
  if (writer == nullptr)
    return for_each_ring(route.rings(), [&](unsigned ring, uint8_t) { count_unnumbered(ring, cause); });
  {
    CallStack stack(*writer, route);
    work(stack);
  }
  writer->leave();
}

}  // namespace

void enter_call(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack) {
  with_call_stack(stack, [&](CallStack& calls) { calls.enter({function, call_site, hook_site, stack}); });
}

void exit_call(uint64_t function, uint64_t call_site, uint64_t hook_site, uint64_t stack) {
  with_call_stack(stack, [&](CallStack& calls) { calls.exit({function, call_site, hook_site, stack}); });
}

bool enter_patched_call(const CallFrame& frame, bool is_tail_call) {
  bool wanted = false;
  with_call_stack(stack_mark(), [&](CallStack& calls) { wanted = calls.enter_patched(frame, is_tail_call); });
  return wanted;
}

void exit_patched_call(uint64_t stack, uint64_t stub) {
  with_call_stack(stack_mark(), [&](CallStack& calls) { calls.exit_patched(stack, stub); });
}

void push_call(const CallFrame& frame, uint64_t mark) {
  with_call_stack(mark, [&](CallStack& calls) { calls.push(frame); });
}

void pop_call(uint64_t mark) {
  with_call_stack(mark, [](CallStack& calls) { calls.end_innermost(); });
}

void end_calls_below(uint64_t stack) {
  if (has_open_calls()) with_call_stack(stack_mark(), [&](CallStack& calls) { calls.end_left_calls(stack); });
}

void end_own_calls() {
  if (!has_open_calls()) return;
  with_call_stack(stack_mark(), [](CallStack& calls) { calls.end_down_to(0, CallWord::kGuessed); });
}

// The child needs a private copy: the frames are in the parent's segment, where they go on changing.
void save_calls_before_fork() {
  const Writer* writer = this_thread.writer;
  if (saved_calls != nullptr || writer == nullptr || writer->slot == nullptr ||
      this_thread.calls_key == kCallsStale)
    return;
  const CallFrames frames = frames_of(*writer);
  if (frames.empty()) return;
  auto* saved = reinterpret_cast<SavedCalls*>(
      shm::map_memory(nullptr, sizeof(SavedCalls), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS));
  if (saved == nullptr) return;
  saved->count = static_cast<uint32_t>(std::min(frames.size(), kMaxInherited));
  std::copy(frames.end() - saved->count, frames.end(), saved->frames);
  saved_calls = saved;
}

void drop_saved_calls_in_parent() {
  if (saved_calls != nullptr && !saved_calls->in_child)
    shm::sys(SYS_munmap, std::exchange(saved_calls, nullptr), sizeof(SavedCalls));
}

void keep_saved_calls_in_child() {
  if (saved_calls != nullptr) saved_calls->in_child = true;
}

}  // namespace shmtrace::lib
