// Turns records into a Visitor's calls: nested slices, scheduling states, counters and gaps.
#include "trace/query/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "trace/model/call_tree.h"
#include "trace/model/fields.h"
#include "trace/model/process_table.h"

namespace shmtrace::trace {
namespace {

using shm::MarkerKind;

constexpr const char* kStateTrack = "state";
constexpr const char* kSampleTrack = "samples";
constexpr const char* kDeepTrack = "deeper";
constexpr const char* kGapTrack = "lost events";

/// The state that a scheduler's event enters, which is empty for an exit.
std::optional<std::string_view> state_after(const Event& event) {
  if (!is_switch(*event.type)) return {};
  const Role role = event.type->role;
  if (role == Role::kRun) return "Running";
  if (role == Role::kPreempt) return "Runnable";
  return role == Role::kSleep ? "Sleeping" : "";
}

/// Whether a note is left off timelines: it only names a track, or is of no use there.
bool is_bookkeeping(Role role) {
  using enum Role;
  return role == kThreadName || role == kModule || role == kStatedumpStart || role == kStatedumpEnd ||
         role == kUnpatched || role == kProfiling;
}

/// One NaN or infinity would leave a viewer with no scale for the whole track.
bool can_be_plotted(const Event& counter) {
  const shm::FieldType type = counter.type->fields[0].type;
  const uint64_t bits = counter.values[0].bits;
  if (type == shm::FieldType::kF32) return std::isfinite(std::bit_cast<float>(uint32_t(bits)));
  return type != shm::FieldType::kF64 || std::isfinite(std::bit_cast<double>(bits));
}

/// Stands for a process as a whole.
Thread thread_zero(Process& process) {
  Thread whole;
  whole.process = &process;
  return whole;
}

// A span is set aside when other spans have split it this often. Otherwise N spans that overlap would be
// drawn in N^2 parts.
constexpr uint32_t kMostCrossings = 2;
// Perfetto pairs the slices of a track wrongly, and says nothing, once 255 are open on it.
constexpr size_t kDepthOfTrack = 250;

class Replay {
 public:
  Replay(SelectedReader& reader, Visitor& visitor, const std::function<bool()>& is_uncounted)
      : reader_(reader),
        visitor_(visitor),
        is_uncounted_(is_uncounted),
        table_(reader, [this](Process& process) { forget(process); }),
        tree_([this](const CallTree::Slice& slice) {
          if (slice.is_async) return end_async(*cutting_, slice, {now_, nullptr, kUnseen, &slice});
          close(cutting_->threads.at(slice.origin.tid), slice.depth, {now_, nullptr, kUnseen, &slice});
        }) {}

  ReplayTotals run() {
    while (const Record* record = reader_.next()) {
      if (const auto* event = std::get_if<Event>(record)) [[likely]] {
        event->time >= now_ ? add(*event) : add_late(*event);
      } else {
        add(std::get<Gap>(*record));
      }
    }
    now_ = reader_.end_time(now_);
    visitor_.run_out();
    table_.forget_all();
    return totals_;
  }

 private:
  // The tree's key for a thread. It has the shown pid, which is unique and stays the same across an exec.
  static Origin key_of(const Process& process, int32_t tid) { return {process.shown_pid, tid, 1}; }

  bool counts() const { return !is_uncounted_ || !is_uncounted_(); }

  // Time goes backwards only in a damaged trace. Such an event is moved up, since formats such as CTF forbid
  // it.
  void add_late(Event event) {
    event.time = now_;
    add(event);
  }

  void add(const Event& event) {
    now_ = event.time;
    const bool is_context = reader_.is_context();
    const std::optional<std::string_view> state = state_after(event);
    Thread& thread = is_of_kernel(*event.type) ? table_.thread_of(event.origin.pid, event.origin.tid)
                     : is_note(*event.type)    ? table_.thread_of_note(event)
                                               : table_.thread_of(event.origin);
    const CallTree::Slice* ended = nullptr;
    if (state) {
      thread.clock.add_switch(event.type->role, now_);
      enter_state(thread, *state, now_);
      if (state->empty()) end_thread(thread);
    } else if (is_stack_sample(*event.type)) {
      if (is_context) return;
      add_sample(thread, event);
    } else if (is_note(*event.type)) {
      add_note(thread, event, is_context);
    } else {
      ended = add_own(thread, event, is_context);
    }
    if (is_context) return;
    totals_.events += is_counted(*event.type) && counts() ? 1 : 0;
    visitor_.record(thread, event, reader_.info(), ended);
  }

  // Returns the slice that the event ends, or null.
  const CallTree::Slice* add_own(Thread& thread, const Event& event, bool is_context) {
    show(thread);
    thread.last_time = now_;
    cutting_ = thread.process;
    const CallTree::Slice* slice =
        tree_.add({key_of(*thread.process, thread.tid), now_, event.type, event.values, nullptr, event.stack,
                   event.moved_from, event.verdict});
    const MarkerKind kind = event.type->kind;
    const Edge edge{now_, &event, is_context ? kClipped : "", slice};
    if (slice != nullptr && slice->is_async) {
      end_async(*thread.process, *slice, edge, &thread);
    } else if (slice != nullptr) {
      // A coroutine's span may end on another thread than the one that has it open.
      Thread& owner =
          slice->origin.tid == thread.tid ? thread : thread.process->threads.at(slice->origin.tid);
      owner.last_time = now_;
      close(owner, slice->depth, edge);
      resume(owner);
    }
    resume(thread);
    if (slice != nullptr) return slice;

    if (is_begin(kind) && needs_fields_) tree_.keep_fields(event);
    if (event.type->role == Role::kAsyncBegin) {
      begin_async(thread, event, edge);
    } else if (is_begin(kind)) {
      thread.slices.emplace_back() = {event.type, event.function, now_};
      open_next(thread, edge);
    } else if (is_counter(event) && can_be_plotted(event)) {
      const auto [entry, is_new] = thread.process->counter_tracks.try_emplace(event.type->name, tracks_ + 1);
      if (is_new) visitor_.introduce_counter(*thread.process, ++tracks_, event.type->name);
      visitor_.counter(thread, entry->second, event);
    } else if (!is_context) {
      visitor_.instant(thread, event, is_end(kind));
    }
    return nullptr;
  }

  void resume(Thread& thread) {
    if (thread.depth < thread.slices.size()) [[unlikely]]
      resume_split(thread);
  }

  [[gnu::noinline]] void resume_split(Thread& thread) {
    while (thread.depth < thread.slices.size()) {
      OpenSlice& slice = thread.slices[thread.depth];
      if (slice.crossings < kMostCrossings) {
        open_next(thread, {now_, nullptr, kSplit});
        continue;
      }
      if (slice.aside_track == 0) {
        slice.aside_track = take_track(*thread.process, *slice.type);
        visitor_.begin_aside(thread, slice, slice.aside_track, {now_, nullptr, kSplit});
      }
      ++thread.depth;
    }
  }

  // Spans of one name share as few tracks as their overlaps allow.
  uint32_t take_track(Process& process, const EventClass& type) {
    std::vector<uint32_t>& free = process.free_async_tracks[type.name];
    if (free.empty()) {
      visitor_.introduce_track(thread_zero(process), ++tracks_, type.name);
      return tracks_;
    }
    const uint32_t track = free.back();
    free.pop_back();
    return track;
  }

  // An async span's tag is its track.
  void begin_async(Thread& thread, const Event& event, const Edge& edge) {
    const uint32_t track = take_track(*thread.process, *event.type);
    tree_.set_tag(track);
    async_classes_[track] = event.type;
    visitor_.begin_async(thread, track, *event.type, edge);
  }

  void end_async(Process& process, const CallTree::Slice& slice, const Edge& edge, Thread* thread = nullptr) {
    const auto track = uint32_t(slice.tag);
    const EventClass& type = *async_classes_.extract(track).mapped();
    Thread whole = thread_zero(process);
    visitor_.end_async(thread != nullptr ? *thread : whole, track, type, edge);
    process.free_async_tracks[type.name].push_back(track);
  }

  void open_next(Thread& thread, const Edge& edge) {
    OpenSlice& slice = thread.slices[thread.depth];
    const size_t level = thread.drawn++ / kDepthOfTrack;
    if (level > thread.deep_tracks.size()) thread.deep_tracks.push_back(add_track(thread, kDeepTrack));
    slice.track = level == 0 ? 0 : thread.deep_tracks[level - 1];
    visitor_.begin(thread, slice, edge);
    ++thread.depth;
  }

  // Ends the slice at `index`. The slices inside it are ended too, as split, and add_own() begins them again.
  void close(Thread& thread, size_t index, const Edge& edge) {
    OpenSlice& ended = thread.slices[index];
    if (ended.aside_track != 0) {
      visitor_.end_aside(thread, ended, ended.aside_track, edge);
      thread.process->free_async_tracks[ended.type->name].push_back(ended.aside_track);
      if (thread.depth > index) --thread.depth;
    }
    while (ended.aside_track == 0 && thread.depth > index) {
      OpenSlice& slice = thread.slices[--thread.depth];
      if (slice.aside_track != 0) continue;
      --thread.drawn;
      visitor_.end(thread, slice, &slice == &ended ? edge : Edge{now_, nullptr, kSplit});
      // Calls are not counted: they split a span only as often as they were deep when it began.
      const bool is_crossed = !is_call(ended.type->kind) && !is_call(slice.type->kind);
      if (is_crossed && is_programs_own(*slice.type)) ++slice.crossings;
    }
    visitor_.complete(thread, ended, edge);
    thread.slices.erase(thread.slices.begin() + ptrdiff_t(index));
  }

  /// Ends the slices of a thread, or with tid 0 of all, at a gap or else at their exit.
  void cut(Process& process, int32_t tid, const Gap* gap = nullptr) {
    cutting_ = &process;
    gap == nullptr ? tree_.end_all(key_of(process, tid))
                   : tree_.cut({key_of(process, tid), now_, gap->end, gap->count, gap->cause});
  }

  void add_note(Thread& thread, const Event& note, bool is_context) {
    const Role role = note.type->role;
    if (ends_image(*note.type)) cut(*thread.process, 0);
    table_.add_note(note);
    if (thread.is_shown && (role == Role::kProcessStart || role == Role::kThreadName)) reintroduce(thread);
    visitor_.note(thread, note);
    if (is_context || is_bookkeeping(role)) return;
    show(thread);
    visitor_.instant(thread, note, false);
  }

  void add(const Gap& gap) {
    now_ = std::max(now_, gap.begin);
    totals_.lost += counts() ? gap.count : 0;
    const bool is_sched = gap.lost_switches();
    Thread& thread = is_sched || gap.lost_samples() ? table_.thread_of(gap.origin.pid, gap.origin.tid)
                                                    : table_.thread_of(gap.origin);
    const auto end_states = [&](Process& process) {
      for (auto& [tid, each] : process.threads) enter_state(each, "", now_);
    };
    if (!is_sched) {
      cut(*thread.process, thread.tid, &gap);
    } else if (gap.origin.pid == 0) {
      table_.for_each_process(end_states);
    } else if (thread.tid == 0) {
      end_states(*thread.process);
    } else {
      enter_state(thread, "", now_);
    }
    visitor_.gap(thread, gap, reader_.info());

    // Gaps that overlap need a track each.
    auto& tracks = thread.gap_tracks;
    auto free =
        std::find_if(tracks.begin(), tracks.end(), [&](auto track) { return track.busy_until <= now_; });
    if (free == tracks.end()) free = tracks.insert(free, {add_track(thread, kGapTrack), 0});
    free->busy_until = std::max(now_, gap.end);
    visitor_.interval(thread, {free->track, kGapName, now_, free->busy_until, &gap});
  }

  // Its interval has the name of the innermost function, and gives way to the thread's previous sample.
  void add_sample(Thread& thread, const Event& event) {
    const Sample sample = sample_of(event);
    if (thread.sample_track == 0) thread.sample_track = add_track(thread, kSampleTrack);
    const auto is_function = [](const FunctionInfo* frame) {
      return frame->name != shm::names::kKernelFrame;
    };
    const auto frame = std::ranges::find_if(*sample.stack, is_function);
    const std::string_view name =
        frame != sample.stack->end() ? std::string_view((*frame)->name) : event.type->name;
    const uint64_t begin =
        std::max(std::exchange(thread.sampled_until, now_), now_ - std::min(now_, sample.duration_ns));
    visitor_.interval(thread, {thread.sample_track, name, begin, now_, nullptr, &sample});
    visitor_.sample(thread, event, sample);
  }

  void end_thread(Thread& thread) {
    Process& process = *thread.process;
    cut(process, thread.tid);
    // A process without the runtime has no notes, so its main thread's exit is the only sign of its end.
    if (thread.tid == process.pid && process.images.empty()) table_.retire(process, Process::Life::kEnded);
  }

  void enter_state(Thread& thread, std::string_view state, uint64_t time) {
    if (!thread.state.empty()) {
      if (thread.state_track == 0) thread.state_track = add_track(thread, kStateTrack);
      visitor_.interval(
          thread, {thread.state_track, thread.state, thread.state_since, std::max(time, thread.state_since)});
    }
    thread.state = state;
    thread.state_since = time;
  }

  uint32_t add_track(Thread& thread, const char* purpose) {
    show(thread);
    name_track(thread, ++tracks_, purpose);
    return tracks_;
  }

  void name_track(const Thread& thread, uint32_t track, const char* purpose) {
    const std::string name =
        fmt::format("{}{}{} {}", thread.name(), thread.name().empty() ? "" : " ", thread.tid, purpose);
    visitor_.introduce_track(thread, track, thread.tid == 0 ? purpose : name);
  }

  void reintroduce(Thread& thread) {
    visitor_.introduce(thread);
    if (thread.tid == 0 || std::exchange(thread.shown_name, thread.name()) == thread.name()) return;
    if (thread.state_track != 0) name_track(thread, thread.state_track, kStateTrack);
    if (thread.sample_track != 0) name_track(thread, thread.sample_track, kSampleTrack);
    for (const uint32_t track : thread.deep_tracks) name_track(thread, track, kDeepTrack);
    for (const Thread::GapTrack& gaps : thread.gap_tracks) name_track(thread, gaps.track, kGapTrack);
  }

  // Introduces a thread at its first use, so that threads that the selection leaves out get no empty track.
  void show(Thread& thread) {
    if (thread.is_shown) return;
    if (!std::exchange(thread.process->is_shown, true)) visitor_.introduce(*thread.process);
    thread.is_shown = true;
    thread.shown_name = thread.name();
    visitor_.introduce(thread);
  }

  void forget(Process& process) {
    cut(process, 0);
    for (auto& [tid, thread] : process.threads) {
      enter_state(thread, "", std::min(now_, process.end_time));
      // A thread with no name of its own has its process's, which may have changed.
      if (thread.is_shown && thread.shown_name != thread.name()) reintroduce(thread);
    }
    visitor_.forget(process);
  }

  SelectedReader& reader_;
  Visitor& visitor_;
  const std::function<bool()>& is_uncounted_;
  bool needs_fields_ = visitor_.needs_fields();
  ProcessTable table_;
  CallTree tree_;
  Process* cutting_ = nullptr;  ///< The process whose slices the tree may be about to end.
  uint64_t now_ = 0;
  uint32_t tracks_ = 0;
  std::map<uint32_t, const EventClass*> async_classes_;  ///< Of the open async spans, by track.
  ReplayTotals totals_;
};

}  // namespace

ReplayTotals replay(SelectedReader& reader, Visitor& visitor, const std::function<bool()>& is_uncounted) {
  return Replay(reader, visitor, is_uncounted).run();
}

}  // namespace shmtrace::trace
