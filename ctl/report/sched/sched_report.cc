// Joins context switches to the slices of their threads.
#include "ctl/report/sched/sched_report.h"

#include "ctl/report/analysis.h"

namespace shmtrace::ctl {

void SchedReport::Thread::advance(uint64_t time) {
  if (first == 0) first = time;
  latest = time;
}

void SchedReport::add_thread(const ThreadKey& key, const Thread& thread) {
  const auto [recording, pid, tid] = key;
  if (thread.clock.has_switched())
    threads.push_back({processes_.thread_name(recording, pid, tid), "thread", pid, tid, thread.switches,
                       thread.latest - thread.first, 0, thread.clock.off_until(thread.latest)});
}

void SchedReport::end_slices(Thread& thread, uint64_t time) {
  if (thread.origin.tid == 0) return;
  static const trace::EventClass nameless;
  thread.advance(time);
  thread.off_at_last_event = thread.clock.off_until(time);
  tree_.add({thread.origin, time, &nameless, {}});
  tree_.end_all(thread.origin);
  thread.origin = {};
}

void SchedReport::end_image(const trace::Event& note, uint32_t recording) {
  const auto last = threads_.upper_bound({recording, note.origin.pid, INT32_MAX});
  for (auto at = threads_.lower_bound({recording, note.origin.pid, 0}); at != last; ++at) {
    if (at->second.origin.image == note.origin.image) end_slices(at->second, note.time);
  }
}

void SchedReport::add_switch(const trace::Event& event, const ThreadKey& key, bool is_context) {
  const trace::Role role = event.type->role;
  Thread& thread = threads_[key];
  thread.advance(event.time);
  thread.clock.add_switch(role, event.time);
  thread.switches += thread.clock.is_off() && !is_context ? 1 : 0;
  if (role != trace::Role::kThreadExit) return;
  end_slices(thread, event.time);
  add_thread(key, thread);
  // Its id may be used again.
  threads_.erase(key);
}

// Every slice ends at its thread's last event so far, so `off_at_last_event` holds the sums at its end.
void SchedReport::add_slice(const trace::CallTree::Slice& slice) {
  const Begun& begun = begun_[slice.tag];
  spare_tags_.push_back(slice.tag);
  // An async span is on no one thread, so it has no state.
  if (slice.is_async) return;
  if (slice.subject >= subjects.size()) subjects.resize(slice.subject + 1);
  SchedRow& row = subjects[slice.subject];
  row.calls += slice.inherited ? 0 : 1;
  row.self_ns += slice.self_ns;
  if (!slice.outermost) return;
  row.total_ns += slice.end - slice.begin;
  const OffCpu& now = threads_[begun.thread].off_at_last_event;
  for (const auto part : {&OffCpu::preempted_ns, &OffCpu::asleep_ns})
    row.off.*part += now.*part - std::min(now.*part, begun.off.*part);
}

uint64_t SchedReport::add_own(const trace::Event& event, const ThreadKey& key) {
  Thread& thread = threads_[key];
  thread.origin = event.origin;
  thread.advance(event.time);
  thread.off_at_last_event = thread.clock.off_until(event.time);
  if (!trace::is_begin(event.type->kind)) return 0;
  if (spare_tags_.empty()) {
    spare_tags_.push_back(begun_.size());
    begun_.emplace_back();
  }
  const uint64_t tag = spare_tags_.back();
  spare_tags_.pop_back();
  begun_[tag] = {key, thread.off_at_last_event};
  return tag;
}

void SchedReport::add(const trace::Record& record) {
  if (const auto* gap = std::get_if<trace::Gap>(&record)) {
    lost += gap->lost_samples() ? 0 : gap->count;
    return tree_.cut(*gap);
  }
  const auto& event = std::get<trace::Event>(record);
  const ThreadKey key{reader_.recording(), event.origin.pid, event.origin.tid};
  now_ = event.time;
  if (trace::is_switch(*event.type)) return add_switch(event, key, reader_.is_context());
  if (trace::is_stack_sample(*event.type)) return;
  const bool is_note = trace::is_note(*event.type);
  if (is_note) processes_.add_note(event);
  if (trace::ends_image(*event.type)) end_image(event, reader_.recording());
  if (const trace::CallTree::Slice* slice = tree_.add(event, is_note ? 0 : add_own(event, key)))
    add_slice(*slice);
}

void SchedReport::finish() {
  const uint64_t time = reader_.end_time(now_);
  for (auto& [key, thread] : threads_) {
    end_slices(thread, time);
    thread.advance(time);
    add_thread(key, thread);
  }
  tree_.finish();
  for (uint32_t number = 0; number < subjects.size(); ++number) {
    subjects[number].name = tree_.subject(number).name;
    subjects[number].kind = kind_of(tree_.subject(number));
  }
  std::erase_if(subjects, [](const SchedRow& row) { return row.calls == 0 && row.total_ns == 0; });
}

}  // namespace shmtrace::ctl
