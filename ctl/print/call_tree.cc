#include "ctl/print/call_tree.h"

#include <algorithm>

#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

using collector::Event;
using shm::MarkerKind;

// Spans that never end must not use up memory, or the time to search past them.
constexpr size_t kMaxOpenSpans = 4096;
// So many threads keep their memory while they have nothing open.
constexpr size_t kKeptThreads = 256;

}  // namespace

CallTree::Thread* CallTree::find_thread(collector::Origin origin, bool create) {
  if (const auto found = threads_.find(origin); found != threads_.end()) return current_ = &found->second;
  if (!create) return nullptr;
  if (threads_.size() >= sweep_at_) {
    std::erase_if(threads_, [](const auto& entry) { return entry.second.stack.empty(); });
    sweep_at_ = 2 * threads_.size() + kKeptThreads;
  }
  current_ = &threads_[origin];
  current_->origin = origin;
  return current_;
}

inline uint32_t CallTree::subject_of(const collector::EventClass& type) {
  Recent& recent = recent_[shm::hash_index(reinterpret_cast<uintptr_t>(&type), 10)];
  if (recent.type == &type) [[likely]]
    return recent.subject;
  const auto [known, is_new_class] = by_class_.try_emplace(&type);
  if (is_new_class) {
    const auto [entry, is_new] = numbers_.try_emplace({type.name, collector::is_call(type.kind)},
                                                      static_cast<uint32_t>(numbers_.size()));
    if (is_new) subjects_.push_back(&entry->first);
    known->second = entry->second;
  }
  recent = {&type, known->second};
  return recent.subject;
}

const CallTree::Stay* CallTree::add(const Event& event) {
  const MarkerKind kind = event.type->kind;
  const bool begins = kind == MarkerKind::kBegin || kind == MarkerKind::kEntry;
  Thread* thread =
      current_ != nullptr && current_->origin == event.origin ? current_ : find_thread(event.origin, begins);
  depth_ = thread != nullptr ? thread->stack.size() : 0;
  // Our own notes are dated by other things than what the thread was doing.
  if (thread == nullptr || (kind == MarkerKind::kEvent && event.type->name.starts_with("shmtrace:")))
    return nullptr;
  const uint64_t time = std::max(event.time, thread->last_time);
  if (depth_ != 0) thread->stack.back().self_ns += time - thread->last_time;
  thread->last_time = time;
  if (begins) begin(*thread, event);
  return kind == MarkerKind::kEnd || kind == MarkerKind::kExit ? end(*thread, event) : nullptr;
}

inline void CallTree::begin(Thread& thread, const Event& event) {
  const uint32_t subject = subject_of(*event.type);
  const bool is_function = event.type->kind == MarkerKind::kEntry;
  if (!is_function && thread.spans++ == kMaxOpenSpans) {
    for (size_t at = 0; thread.spans > kMaxOpenSpans / 2;)
      thread.stack[at].is_function ? static_cast<void>(++at) : on_unseen_end_(close(thread, at, true));
  }
  if (subject >= thread.open_by_subject.size()) thread.open_by_subject.resize(subjects_.size());
  ++thread.open_by_subject[subject];
  depth_ = thread.stack.size();
  thread.stack.push_back({subject, is_function, is_function && !event.values.empty(), thread.last_time, 0});
}

inline const CallTree::Stay* CallTree::end(Thread& thread, const Event& event) {
  const uint32_t subject = subject_of(*event.type);
  if (subject >= thread.open_by_subject.size() || thread.open_by_subject[subject] == 0) return nullptr;
  const bool is_function = event.type->kind == MarkerKind::kExit;
  const bool guessed = is_function && !event.values.empty();
  size_t index = thread.stack.size() - 1;
  for (; thread.stack[index].subject != subject; --index) {
    // A span may outlast the call that began it, unless that was left by a jump. A call cannot outlast its
    // caller.
    if (is_function && (guessed || thread.stack[index].is_function))
      on_unseen_end_(close(thread, index, true));
  }
  depth_ = index;
  return &close(thread, index, guessed);
}

inline const CallTree::Stay& CallTree::close(Thread& thread, size_t index, bool guessed) {
  const Open open = thread.stack[index];
  index + 1 == thread.stack.size()
      ? thread.stack.pop_back()
      : static_cast<void>(thread.stack.erase(thread.stack.begin() + static_cast<ptrdiff_t>(index)));
  thread.spans -= open.is_function ? 0 : 1;
  const bool outermost = --thread.open_by_subject[open.subject] == 0;
  return stay_ = {thread.origin, open.subject, index,   open.begin,    thread.last_time,
                  open.self_ns,  outermost,    guessed, open.inherited};
}

void CallTree::close_all(Thread& thread) {
  while (!thread.stack.empty()) on_unseen_end_(close(thread, thread.stack.size() - 1, true));
}

void CallTree::cut(const collector::Gap& gap) {
  // These take nothing from the middle of a thread's own events.
  if (gap.cause == "vfork" || gap.cause == "nesting" || gap.cause == "module_history") return;
  // With tid 0, it may be any of the image's threads.
  const collector::Origin origin = gap.origin;
  for (auto at = threads_.lower_bound({origin.pid, origin.tid, 0});
       at != threads_.end() && at->first.pid == origin.pid; ++at) {
    if (origin.tid != 0 && at->first.tid != origin.tid) break;
    if (at->first.image == origin.image) close_all(at->second);
  }
}

void CallTree::finish() {
  for (auto& [origin, thread] : threads_) close_all(thread);
}

}  // namespace shmtrace::ctl
