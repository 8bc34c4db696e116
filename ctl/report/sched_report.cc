#include "ctl/report/sched_report.h"

namespace shmtrace::ctl {

void SchedReport::Thread::advance(uint64_t time) {
  if (first == 0) first = since = time;
  if (state != nullptr) off.*state += time - since;
  since = time;
}

void SchedReport::add_thread(const ThreadKey& key, const Thread& thread) {
  const auto [recording, pid, tid] = key;
  if (thread.followed)
    threads.push_back({roster_.thread_name(pid, tid), "thread", pid, tid, thread.switches,
                       thread.since - thread.first, 0, thread.off});
}

void SchedReport::end_slices(Thread& thread, uint64_t time) {
  if (thread.origin.tid == 0) return;
  static const trace::EventClass nameless;
  thread.advance(time);
  thread.off_at_last_event = thread.off;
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
  thread.followed = true;
  thread.state = role == trace::Role::kPreempt ? &OffCpu::preempted_ns
                 : role == trace::Role::kSleep ? &OffCpu::asleep_ns
                                               : nullptr;
  thread.switches += thread.state != nullptr && !is_context ? 1 : 0;
  if (role != trace::Role::kThreadExit) return;
  end_slices(thread, event.time);
  add_thread(key, thread);
  // Its id may be used again.
  threads_.erase(key);
}

// A slice ends at an event of its thread's, seen or guessed.
void SchedReport::add_slice(const trace::CallTree::Slice& slice) {
  const Begun& begun = begun_[slice.tag];
  spare_tags_.push_back(slice.tag);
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

SchedReport::SchedReport(trace::SelectedReader& reader) {
  uint64_t time = 0;
  while (const trace::Record* record = reader.next()) {
    if (const auto* gap = std::get_if<trace::Gap>(record)) {
      lost += gap->count;
      tree_.cut(*gap);
      continue;
    }
    const auto& event = std::get<trace::Event>(*record);
    const ThreadKey key{reader.recording(), event.origin.pid, event.origin.tid};
    time = event.time;
    uint64_t tag = 0;
    if (trace::is_switch(*event.type)) {
      add_switch(event, key, reader.is_context());
      continue;
    }
    if (!roster_.add(event)) {
      Thread& thread = threads_[key];
      thread.origin = event.origin;
      thread.advance(event.time);
      thread.off_at_last_event = thread.off;
      if (trace::is_begin(event.type->kind)) {
        if (spare_tags_.empty()) {
          spare_tags_.push_back(begun_.size());
          begun_.emplace_back();
        }
        tag = spare_tags_.back();
        spare_tags_.pop_back();
        begun_[tag] = {key, thread.off};
      }
    } else if (trace::ends_image(*event.type)) {
      end_image(event, reader.recording());
    }
    if (const trace::CallTree::Slice* slice = tree_.add(event, tag)) add_slice(*slice);
  }
  time = reader.end_time(time);
  for (auto& [key, thread] : threads_) {
    end_slices(thread, time);
    thread.advance(time);
    add_thread(key, thread);
  }
  tree_.finish();
  for (uint32_t number = 0; number < subjects.size(); ++number) {
    subjects[number].name = tree_.subject(number).name;
    subjects[number].kind = tree_.subject(number).is_function ? "function" : "span";
  }
  std::erase_if(subjects, [](const SchedRow& row) { return row.calls == 0 && row.total_ns == 0; });
}

}  // namespace shmtrace::ctl
