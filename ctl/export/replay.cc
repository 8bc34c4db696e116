#include "ctl/export/replay.h"

#include <algorithm>
#include <utility>

#include "ctl/export/process_table.h"
#include "trace/model/call_tree.h"
#include "trace/model/fields.h"

namespace shmtrace::ctl {
namespace {

using shm::MarkerKind;
using trace::Event;
using trace::Gap;
using Process = ExportedProcess;
using Thread = ExportedThread;

/// The state that a scheduler's event enters, which is empty for an exit.
std::optional<std::string_view> state_after(const Event& event) {
  if (!trace::is_switch(*event.type)) return {};
  const trace::Role role = event.type->role;
  if (role == trace::Role::kRun) return "Running";
  if (role == trace::Role::kPreempt) return "Runnable";
  return role == trace::Role::kSleep ? "Sleeping" : "";
}

/// A timeline has these in its tracks' names, or has no use for them.
bool is_bookkeeping(trace::Role role) {
  using enum trace::Role;
  return role == kThreadName || role == kModule || role == kStatedumpStart || role == kStatedumpEnd;
}

class Replay {
 public:
  Replay(trace::SelectedReader& reader, Exporter& exporter)
      : reader_(reader),
        exporter_(exporter),
        table_(reader, [this](Process& process) { forget(process); }),
        tree_([this](const trace::CallTree::Slice& slice) {
          close(cutting_->threads.at(slice.origin.tid), slice.depth, {now_, nullptr, kUnseen});
        }) {}

  ReplayTotals run() {
    while (const trace::Record* record = reader_.next()) {
      if (const auto* event = std::get_if<Event>(record)) [[likely]] {
        event->time >= now_ ? add(*event) : add_late(*event);
      } else {
        add(std::get<Gap>(*record));
      }
    }
    now_ = reader_.end_time(now_);
    table_.forget_all();
    return totals_;
  }

 private:
  // The tree gets the shown pid, which is unique and outlasts an exec.
  static trace::Origin key_of(const Process& process, int32_t tid) { return {process.shown_pid, tid, 1}; }

  // Only a damaged trace goes back in time, but a CTF stream may not.
  void add_late(Event event) {
    event.time = now_;
    add(event);
  }

  void add(const Event& event) {
    now_ = event.time;
    const bool is_context = reader_.is_context();
    const std::optional<std::string_view> state = state_after(event);
    Thread& thread =
        state ? table_.thread_of(event.origin.pid, event.origin.tid) : table_.thread_of(event.origin);
    std::optional<uint64_t> duration;
    const bool is_note = trace::is_note(*event.type);
    if (state) {
      enter_state(thread, *state, now_);
      if (state->empty()) end_thread(thread);
    } else if (is_note) {
      add_note(thread, event, is_context);
    } else {
      duration = add_own(thread, event, is_context);
    }
    if (is_context) return;
    totals_.events += trace::is_counted(*event.type) ? 1 : 0;
    exporter_.record(thread, event, reader_.info(), duration);
  }

  std::optional<uint64_t> add_own(Thread& thread, const Event& event, bool is_context) {
    show(thread);
    thread.last_time = now_;
    cutting_ = thread.process;
    const trace::CallTree::Slice* slice =
        tree_.add({key_of(*thread.process, thread.tid), now_, event.type, event.values});
    const MarkerKind kind = event.type->kind;
    const Edge edge{now_, &event, is_context ? kClipped : ""};
    if (slice != nullptr) close(thread, slice->depth, edge);
    while (thread.depth < thread.slices.size()) open_next(thread, {now_, nullptr, kSplit});
    if (slice != nullptr) return slice->end - slice->begin;

    if (trace::is_begin(kind)) {
      thread.slices.push_back({event.type, event.function, now_});
      open_next(thread, edge);
    } else if (trace::is_counter(event)) {
      const auto [entry, is_new] = thread.process->counter_tracks.try_emplace(event.type->name, tracks_ + 1);
      if (is_new) exporter_.introduce_counter(*thread.process, ++tracks_, event.type->name);
      exporter_.counter(thread, entry->second, event);
    } else if (!is_context) {
      exporter_.instant(thread, event, trace::is_end(kind));
    }
    return {};
  }

  void open_next(Thread& thread, const Edge& edge) {
    exporter_.begin(thread, thread.slices[thread.depth], edge);
    ++thread.depth;
  }

  // Slices inside it stop too. add_own() resumes them once the event has closed all that it will.
  void close(Thread& thread, size_t index, const Edge& edge) {
    while (thread.depth > index) {
      const size_t last = --thread.depth;
      exporter_.end(thread, thread.slices[last], last == index ? edge : Edge{now_, nullptr, kSplit});
    }
    thread.slices.erase(thread.slices.begin() + ptrdiff_t(index));
  }

  /// Ends the slices of a thread, or with tid 0 of all.
  void cut(Process& process, int32_t tid, const std::string& cause) {
    cutting_ = &process;
    tree_.cut({key_of(process, tid), now_, now_, 1, cause});
  }

  void add_note(Thread& thread, const Event& note, bool is_context) {
    const trace::Role role = note.type->role;
    Process& process = *thread.process;
    const bool starts = role == trace::Role::kProcessStart;
    if (starts) process.name = trace::text_of(note, "name");
    if (role == trace::Role::kThreadName) thread.own_name = trace::text_of(note, "name");
    if (thread.is_shown && (starts || role == trace::Role::kThreadName)) exporter_.introduce(thread);
    const bool ends = role == trace::Role::kProcessEnd;
    if (trace::ends_image(*note.type)) {
      cut(process, 0, "exit");
      if (ends) process.end_time = now_;
      if (!ends) thread.own_name.clear();
      table_.retire(process, ends ? Process::Life::kEnded : Process::Life::kBetweenImages);
    }
    exporter_.note(thread, note);
    if (is_context || is_bookkeeping(role)) return;
    show(thread);
    exporter_.instant(thread, note, false);
  }

  void add(const Gap& gap) {
    now_ = std::max(now_, gap.begin);
    totals_.lost += gap.count;
    const bool is_sched = gap.lost_switches();
    Thread& thread =
        is_sched ? table_.thread_of(gap.origin.pid, gap.origin.tid) : table_.thread_of(gap.origin);
    const auto end_states = [&](Process& process) {
      for (auto& [tid, each] : process.threads) enter_state(each, "", now_);
    };
    if (!is_sched) {
      cut(*thread.process, thread.tid, gap.cause);
    } else if (gap.origin.pid == 0) {
      table_.for_each_process(end_states);
    } else if (thread.tid == 0) {
      end_states(*thread.process);
    } else {
      enter_state(thread, "", now_);
    }
    exporter_.gap(thread, gap, reader_.info());

    // Gaps that overlap need a track each.
    auto& tracks = thread.gap_tracks;
    auto free =
        std::find_if(tracks.begin(), tracks.end(), [&](auto track) { return track.busy_until <= now_; });
    if (free == tracks.end()) free = tracks.insert(free, {add_track(thread, "lost events"), 0});
    free->busy_until = std::max(now_, gap.end);
    exporter_.interval(thread, {free->track, trace::kGapName, now_, free->busy_until, &gap});
  }

  void end_thread(Thread& thread) {
    Process& process = *thread.process;
    cut(process, thread.tid, "exit");
    // Of a process without the runtime, there is no other word.
    if (thread.tid == process.pid && process.images.empty()) table_.retire(process, Process::Life::kEnded);
  }

  void enter_state(Thread& thread, std::string_view state, uint64_t time) {
    if (!thread.state.empty()) {
      if (thread.state_track == 0) thread.state_track = add_track(thread, "state");
      exporter_.interval(
          thread, {thread.state_track, thread.state, thread.state_since, std::max(time, thread.state_since)});
    }
    thread.state = state;
    thread.state_since = time;
  }

  uint32_t add_track(Thread& thread, const std::string& purpose) {
    show(thread);
    const std::string whose = thread.name() + (thread.name().empty() ? "" : " ") + std::to_string(thread.tid);
    exporter_.introduce_track(thread, ++tracks_, thread.tid == 0 ? purpose : whose + " " + purpose);
    return tracks_;
  }

  // Not sooner, so that what the selection leaves out has no empty track.
  void show(Thread& thread) {
    if (thread.is_shown) return;
    if (!std::exchange(thread.process->is_shown, true)) exporter_.introduce(*thread.process);
    thread.is_shown = true;
    exporter_.introduce(thread);
  }

  void forget(Process& process) {
    cut(process, 0, "exit");
    for (auto& [tid, thread] : process.threads) enter_state(thread, "", std::min(now_, process.end_time));
    exporter_.forget(process);
  }

  trace::SelectedReader& reader_;
  Exporter& exporter_;
  ProcessTable table_;
  trace::CallTree tree_;
  Process* cutting_ = nullptr;  ///< Whose slices the tree may end.
  uint64_t now_ = 0;
  uint32_t tracks_ = 0;
  ReplayTotals totals_;
};

}  // namespace

ReplayTotals replay(trace::SelectedReader& reader, Exporter& exporter) {
  return Replay(reader, exporter).run();
}

}  // namespace shmtrace::ctl
