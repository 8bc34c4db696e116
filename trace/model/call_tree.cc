// Keeps each thread's stack of open slices. add() runs for every event of a report, so its helpers are
// inlined.
#include "trace/model/call_tree.h"

#include <algorithm>
#include <utility>

#include "shm/text.h"

namespace shmtrace::trace {
namespace {

using shm::MarkerKind;

// Threads with nothing open are swept out once the table has doubled and grown by this many more.
constexpr size_t kKeptThreads = 256;

// Past this many async spans in all, the older half count as never ended.
constexpr size_t kMaxOpenAsync = 1'000'000;
constexpr uint64_t kTimedEndErrorNs = 10'000;

// The end of a probed call that an exception or a jump left, which was noticed only later.
bool is_unwound_probe(const EventClass& end) {
  return end.fields[0].type == shm::FieldType::kBool && end.fields[0].name == "unwound" &&
         end.name.starts_with("probe:");
}

}  // namespace

CallTree::Thread* CallTree::find_thread(Origin origin, bool create) {
  Thread*& recent = recent_threads_[uint8_t(origin.tid)];
  if (const auto found = threads_.find(origin); found != threads_.end()) return recent = &found->second;
  if (!create) return nullptr;
  if (threads_.size() >= sweep_at_) {
    std::erase_if(threads_, [](const auto& entry) { return entry.second.stack.empty(); });
    sweep_at_ = 2 * threads_.size() + kKeptThreads;
    recent_threads_ = {};
  }
  recent = &threads_[origin];
  recent->origin = origin;
  return recent;
}

[[gnu::noinline]] uint32_t CallTree::find_subject(const Event& event) {
  const EventClass& type = *event.type;
  const auto [known, is_new_class] = by_class_.try_emplace(&type);
  if (!is_new_class) return known->second;
  const auto [entry, is_new] =
      numbers_.try_emplace({type.name, is_call(type.kind)}, static_cast<uint32_t>(numbers_.size()));
  if (is_new) {
    subjects_.push_back(&entry->first);
    functions_.push_back(event.function);
  }
  return known->second = entry->second;
}

[[gnu::always_inline]] inline uint32_t CallTree::subject_of(const Event& event) {
  Recent& recent = recent_[shm::hash_index(reinterpret_cast<uintptr_t>(event.type), 10)];
  if (recent.type != event.type) [[unlikely]]
    recent = {event.type, find_subject(event)};
  return recent.subject;
}

const CallTree::Slice* CallTree::add(const Event& event, uint64_t tag) {
  const MarkerKind kind = event.type->kind;
  const bool begins = is_begin(kind);
  // A note's time comes from the collector, not from its thread, so it must not advance the thread's clock.
  const bool is_note = trace::is_note(*event.type);
  if (is_note && ends_image(*event.type)) {
    end_all({event.origin.pid, 0, event.origin.image});
    gap_ends_.erase({event.origin.pid, 0, event.origin.image});
  }
  Thread* thread = recent_threads_[uint8_t(event.origin.tid)];
  if (thread == nullptr || thread->origin != event.origin) [[unlikely]]
    thread = find_thread(event.origin, begins);
  depth_ = thread != nullptr ? thread->stack.size() : 0;
  if (is_note) return nullptr;
  const bool crosses = crosses_threads(*event.type);
  if (thread == nullptr) return crosses ? add_across(event, tag) : nullptr;
  const uint64_t time = std::max(event.time, thread->last_time);
  if (depth_ != 0) thread->stack.back().self_ns += time - thread->last_time;
  thread->last_time = time;
  if (crosses) [[unlikely]]
    return add_across(event, tag);
  if (begins) begin(*thread, event, tag);
  return is_end(kind) ? end(*thread, event) : nullptr;
}

[[gnu::noinline]] void CallTree::drop_old_spans(Thread& thread) {
  for (size_t at = 0; thread.spans > kMaxOpenSpans / 2;)
    thread.stack[at].is_function ? static_cast<void>(++at) : on_unseen_end_(close(thread, at, true));
}

[[gnu::always_inline]] inline void CallTree::begin(Thread& thread, const Event& event, uint64_t tag) {
  const uint32_t subject = subject_of(event);
  const bool is_function = event.type->kind == MarkerKind::kEntry;
  if (!is_function && thread.spans++ == kMaxOpenSpans) drop_old_spans(thread);
  if (subject >= thread.open_by_subject.size()) thread.open_by_subject.resize(subjects_.size());
  ++thread.open_by_subject[subject];
  depth_ = thread.stack.size();
  // Filled in place: copying from a temporary that was just written stalls on store forwarding.
  Open& open = thread.stack.emplace_back();
  open.subject = subject;
  open.is_function = is_function;
  open.inherited = event.type->restated || (is_function && !event.values.empty());
  open.begin = event.time;
  open.true_begin = event.moved_from != 0 ? event.moved_from : event.time;
  open.tag = tag;
  begun_ = &open;
  begun_on_ = &thread;
}

void CallTree::release_copy(const Open& open) {
  slice_.beginning = copies_[open.copy - 1].get();
  spare_copies_.push_back(open.copy);
}

void CallTree::keep_fields(const Event& beginning) {
  if (spare_copies_.empty()) {
    copies_.push_back(std::make_unique<EventCopy>());
    spare_copies_.push_back(uint32_t(copies_.size()));
  }
  const uint32_t copy = begun_->copy = spare_copies_.back();
  spare_copies_.pop_back();
  copies_[copy - 1]->assign(beginning);
}

[[gnu::always_inline]] inline const CallTree::Slice* CallTree::end(Thread& thread, const Event& event) {
  const uint32_t subject = subject_of(event);
  if (subject >= thread.open_by_subject.size() || thread.open_by_subject[subject] == 0) return nullptr;
  const bool is_function = event.type->kind == MarkerKind::kExit;
  const bool guessed = !event.values.empty() && (is_function || is_unwound_probe(*event.type));
  size_t index = thread.stack.size() - 1;
  for (; thread.stack[index].subject != subject; --index) {
    // A span may outlast the call that began it, unless that was left by a jump. A call cannot outlast its
    // caller.
    if (is_function && (guessed || thread.stack[index].is_function))
      on_unseen_end_(close(thread, index, true));
  }
  depth_ = index;
  if (!is_function && index + 1 != thread.stack.size()) [[unlikely]]
    thread.last_crossed = {subject, thread.last_time};
  return &close(thread, index, guessed);
}

[[gnu::always_inline]] inline const CallTree::Slice& CallTree::close(Thread& thread, size_t index,
                                                                     bool guessed) {
  const Open& open = thread.stack[index];
  thread.spans -= open.is_function ? 0 : 1;
  const bool outermost = --thread.open_by_subject[open.subject] == 0;
  slice_ = {thread.origin,
            open.subject,
            index,
            open.begin,
            thread.last_time,
            open.self_ns,
            outermost,
            guessed,
            open.inherited,
            open.tag,
            index != 0 ? thread.stack[index - 1].tag : 0};
  if (open.copy != 0) release_copy(open);
  index + 1 == thread.stack.size()
      ? thread.stack.pop_back()
      : static_cast<void>(thread.stack.erase(thread.stack.begin() + static_cast<ptrdiff_t>(index)));
  return slice_;
}

const CallTree::Slice* CallTree::add_across(const Event& event, uint64_t tag) {
  const uint32_t subject = subject_of(event);
  if (event.type->role == Role::kTimedEnd) return end_timed(event, subject);
  last_key_ = {event.origin.pid, event.origin.image, subject, event.values[0].bits};
  if (event.type->role == Role::kAsyncEnd) return pair_async(event, last_key_);
  begin_async(event, last_key_, tag);
  return nullptr;
}

const CallTree::Slice* CallTree::pair_async(const Event& end, AsyncKey key) {
  verdict_ = end.verdict;
  if (const auto shared = shared_ids_.find(key); shared != shared_ids_.end()) {
    if (--shared->second == 0 || verdict_ == Unpaired::kNo) shared_ids_.erase(shared);
    verdict_ = verdict_.value_or(Unpaired::kIdReused);
  }
  const auto open = async_.find(key);
  if (open == async_.end() || open->second.begin > end.time) {
    if (verdict_ == Unpaired::kNo) verdict_.reset();
    return nullptr;
  }
  verdict_ = open->second.doubt = verdict_.value_or(open->second.doubt);
  const Slice& slice = close_async(open, end.time, Unpaired::kNo);
  if (slice.unpaired == Unpaired::kNo) return &slice;
  on_unseen_end_(slice);
  return nullptr;
}

void CallTree::begin_async(const Event& event, AsyncKey key, uint64_t tag) {
  if (const auto earlier = async_.find(key); earlier != async_.end()) {
    on_unseen_end_(close_async(earlier, event.time, Unpaired::kIdReused));
    if (shared_ids_.size() == kMaxOpenAsync) shared_ids_.clear();
    shared_ids_.try_emplace(key, 1);
  }
  Unpaired doubt = Unpaired::kNo;
  if (const auto shared = shared_ids_.find(key); shared != shared_ids_.end()) {
    ++shared->second;
    doubt = Unpaired::kIdReused;
  } else if (const auto gap = gap_ends_.find({key.pid, 0, key.image});
             gap != gap_ends_.end() && event.time < gap->second) {
    doubt = Unpaired::kGap;
  }
  if (async_.size() == kMaxOpenAsync) {
    std::vector<AsyncSpans::iterator> oldest;
    for (auto open = async_.begin(); open != async_.end(); ++open) oldest.push_back(open);
    std::ranges::stable_sort(oldest, {}, [](AsyncSpans::iterator open) { return open->second.begin; });
    oldest.resize(kMaxOpenAsync / 2);
    for (const auto open : oldest) on_unseen_end_(close_async(open, event.time, Unpaired::kNeverEnded));
  }
  const Open open{.subject = key.subject,
                  .is_function = false,
                  .inherited = event.type->restated,
                  .copy = 0,
                  .begin = event.time,
                  .true_begin = event.time,
                  .self_ns = 0,
                  .tag = tag};
  begun_ = &(async_[key] = {open, event.origin.tid, doubt});
  begun_on_ = nullptr;
}

const CallTree::Slice& CallTree::close_async(AsyncSpans::iterator open, uint64_t time, Unpaired reason) {
  const auto& [key, span] = *open;
  if (reason <= Unpaired::kNeverEnded && span.doubt != Unpaired::kNo) reason = span.doubt;
  slice_ = {.origin = {key.pid, span.tid, key.image},
            .subject = key.subject,
            .begin = span.begin,
            .end = std::max(time, span.begin),
            .outermost = true,
            .guessed = reason != Unpaired::kNo,
            .inherited = span.inherited,
            .tag = span.tag,
            .is_async = true,
            .unpaired = reason,
            .id = key.id};
  if (span.copy != 0) release_copy(span);
  async_.erase(open);
  return slice_;
}

void CallTree::end_async(Origin image, Unpaired reason) {
  auto open = async_.lower_bound({image.pid, image.image, 0, 0});
  while (open != async_.end() && open->first.pid == image.pid && open->first.image == image.image)
    on_unseen_end_(close_async(open++, 0, reason));
  shared_ids_.erase(shared_ids_.lower_bound({image.pid, image.image, 0, 0}),
                    shared_ids_.upper_bound({image.pid, image.image, UINT32_MAX, UINT64_MAX}));
}

// Any thread may have lost the end of an async span, and then a beginning with the same id. That takes two
// events.
void CallTree::cut_async(const Gap& gap) {
  end_async(gap.origin, Unpaired::kGap);
  if (gap.count == 1) return;
  uint64_t& end = gap_ends_[{gap.origin.pid, 0, gap.origin.image}];
  end = std::max(end, gap.end);
}

// Finds, on any thread of the image, the open span of this subject that began nearest to when the end says.
const CallTree::Slice* CallTree::end_timed(const Event& event, uint32_t subject) {
  const uint64_t duration = std::min(event.values[0].bits, event.time);
  const uint64_t began = event.time - duration;
  // The collector converts the beginning's ticks twice, and may have corrected its clock in between.
  uint64_t least_error = kTimedEndErrorNs + duration / 10'000;
  Thread* owner = nullptr;
  size_t index = 0;
  for (auto at = threads_.lower_bound({event.origin.pid, 0, 0});
       at != threads_.end() && at->first.pid == event.origin.pid; ++at) {
    Thread& thread = at->second;
    if (thread.origin.image != event.origin.image) continue;
    // A restated beginning has lost its time, so any of them will do unless a better match is found.
    for (size_t i = 0; owner == nullptr && i < thread.stack.size() && thread.stack[i].inherited; ++i) {
      if (thread.stack[i].subject != subject || thread.stack[i].true_begin < began) continue;
      owner = &thread;
      index = i;
    }
    const auto is_early = [&](const Open& open) { return open.true_begin + least_error < began; };
    for (auto open = std::ranges::partition_point(thread.stack, is_early);
         open != thread.stack.end() && open->true_begin <= began + least_error; ++open) {
      const uint64_t error = std::max(open->true_begin, began) - std::min(open->true_begin, began);
      if (open->subject != subject || error > least_error) continue;
      least_error = error;
      owner = &thread;
      index = size_t(open - thread.stack.begin());
    }
  }
  if (owner == nullptr) return nullptr;
  if (event.time > owner->last_time)
    owner->stack.back().self_ns += event.time - std::exchange(owner->last_time, event.time);
  const bool is_own = owner->origin == event.origin;
  const bool is_nested = is_own && index + 1 == owner->stack.size();
  // Of two coroutines that end in the order in which they began, the first has a plain end.
  const auto [crossed, crossed_at] = owner->last_crossed;
  const bool has_outlived = owner->stack[index].true_begin < crossed_at;
  if (has_outlived) suspended_.insert(crossed);
  if (has_outlived || !is_nested) suspended_.insert(subject);
  if (is_own) depth_ = index;
  close(*owner, index, false);
  // Coroutines overlap without being inside each other.
  slice_.outermost |= !is_nested;
  return &slice_;
}

std::optional<CallTree::Running> CallTree::innermost_running(Origin origin) const {
  // Below a few suspended spans there are only more of them, perhaps thousands.
  constexpr size_t kMostPassedOver = 16;
  const auto thread = threads_.find(origin);
  if (thread == threads_.end()) return std::nullopt;
  const std::vector<Open>& stack = thread->second.stack;
  for (size_t above = 0; above < std::min(stack.size(), kMostPassedOver); ++above) {
    const Open& open = stack[stack.size() - 1 - above];
    if (!suspended_.contains(open.subject)) return Running{open.subject, open.begin};
  }
  return std::nullopt;
}

std::vector<uint32_t> CallTree::open_spans(Origin origin, size_t most) const {
  std::vector<uint32_t> spans;
  const auto thread = threads_.find(origin);
  if (thread == threads_.end()) return spans;
  const std::vector<Open>& stack = thread->second.stack;
  for (auto open = stack.rbegin(); open != stack.rend() && most-- > 0; ++open) {
    if (!open->is_function) spans.push_back(open->subject);
  }
  return spans;
}

void CallTree::close_all(Thread& thread) {
  while (!thread.stack.empty()) on_unseen_end_(close(thread, thread.stack.size() - 1, true));
}

void CallTree::cut(const Gap& gap) {
  if (!gap.breaks_pairs()) return;
  cut_async(gap);
  end_all(gap.origin);
}

void CallTree::end_all(Origin origin) {
  if (origin.tid == 0) end_async(origin, Unpaired::kNeverEnded);
  for (auto at = threads_.lower_bound({origin.pid, origin.tid, 0});
       at != threads_.end() && at->first.pid == origin.pid; ++at) {
    if (origin.tid != 0 && at->first.tid != origin.tid) break;
    if (at->first.image == origin.image) close_all(at->second);
  }
}

void CallTree::finish() {
  while (!async_.empty()) on_unseen_end_(close_async(async_.begin(), 0, Unpaired::kNeverEnded));
  for (auto& [origin, thread] : threads_) close_all(thread);
}

}  // namespace shmtrace::trace
