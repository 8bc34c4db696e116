// Pairs the ends of spans and calls with their beginnings in a writer's runs, and restates those that are
// open.
#include "trace/ctf/open_slices.h"

#include <algorithm>
#include <stdexcept>

#include "trace/ctf/format.h"

namespace shmtrace::trace {
namespace {

// Spans that never end must not make each chunk larger than the last.
constexpr size_t kMostRestatedBytes = size_t{4} << 20;

uint64_t key_of_call(const char* payload) { return uint64_t{get<uint32_t>(payload)} << 1 | 1; }
bool is_key_of_call(uint64_t key) { return (key & 1) != 0; }

}  // namespace

inline const OpenSlices::Class& OpenSlices::class_of(uint32_t id) {
  while (id >= known_classes_.size()) [[unlikely]] {
      const EventClass& type = classes_.type(uint32_t(known_classes_.size()));
      const Effect effect = is_note(type)                  ? Effect::kNote
                            : is_async(type)               ? Effect::kAsync
                            : type.role == Role::kTimedEnd ? Effect::kEndsByDuration
                            : is_begin(type.kind)          ? Effect::kBegins
                            : is_end(type.kind)            ? Effect::kEnds
                                                           : Effect::kNone;
      known_classes_.push_back(
          {effect, is_call(type.kind), names_.try_emplace(type.name, uint32_t(names_.size())).first->second});
    }
  return known_classes_[id];
}

void OpenSlices::follow(Origin origin, uint64_t time, std::string_view run) {
  bool is_first = true;
  for (const char *at = run.data(), *end = at + run.size(); at != end;) {
    uint32_t id = 0;
    const char* payload = get_event_header(at, end, id, time);
    at = payload == nullptr ? nullptr : classes_.payload_end(id, payload, end);
    if (at == nullptr || at > end) throw std::logic_error("a packed event does not match its class");
    const Class& type = class_of(id);
    if (type.effect == Effect::kNote) [[unlikely]] {
      follow_note(origin, time, classes_.type(id));
      continue;
    }
    if (std::exchange(is_first, false)) [[unlikely]] {
      if (const auto thread = threads_.find(origin); thread != threads_.end())
        restate(origin, thread->second, time - 1);
    }
    if (type.effect == Effect::kNone) continue;
    const Key key = type.is_call ? key_of_call(payload + classes_.context_size(id)) : Key{type.name} << 1;
    if (type.effect == Effect::kBegins) {
      fresh_.push_back({key, time, id, {payload, size_t(at - payload)}});
    } else if (type.effect == Effect::kAsync) [[unlikely]] {
      async_.follow(origin, time, id, type.name, {payload, size_t(at - payload)});
    } else if (type.effect == Effect::kEndsByDuration) [[unlikely]] {
      keep_fresh(origin);
      end_by_time(origin, key, time - std::min(get<uint64_t>(payload + classes_.context_size(id)), time));
    } else if (!fresh_.empty() && fresh_.back().key == key) [[likely]] {
      fresh_.pop_back();
    } else {
      keep_fresh(origin);
      end_older(origin, key, type.is_call && classes_.type(id).fields.size() > 1);
    }
  }
  keep_fresh(origin);
}

template <class Visit>
void OpenSlices::for_each_thread(Origin image, Visit visit) {
  for (auto at = threads_.lower_bound({image.pid, 0, 0});
       at != threads_.end() && at->first.pid == image.pid;) {
    const auto thread = at++;  // `visit` may erase it.
    if (thread->first.image == image.image) visit(thread);
  }
}

void OpenSlices::follow_note(Origin origin, uint64_t time, const EventClass& type) {
  if (type.role == Role::kProcessStart) {
    async_.describe(origin, time);
    for_each_thread(origin, [&](Threads::iterator thread) {
      thread->second.described_at = time;
      described_.push_back(thread->first);
    });
  } else if (ends_image(type)) {
    async_.forget(origin, UINT64_MAX);
    for_each_thread(origin, [&](Threads::iterator thread) {
      restate(thread->first, thread->second, thread->second.described_at);
      threads_.erase(thread);
    });
  }
}

void OpenSlices::remember_numbers(const Slice<std::string>& slice) {
  if (is_key_of_call(slice.key)) {
    const auto number = get<uint32_t>(slice.payload.data() + classes_.context_size(slice.class_id));
    functions_.try_emplace(number, classes_.function(number));
  } else if (has_stack(classes_.type(slice.class_id))) {
    const auto number = get<uint32_t>(&slice.payload[slice.payload.size() - sizeof(uint32_t)]);
    if (!stacks_.contains(number)) stacks_[number] = classes_.frames(number);
  }
}

void OpenSlices::keep_fresh(Origin origin) {
  if (fresh_.empty()) return;
  Thread& thread = threads_[origin];
  for (const Slice<std::string_view>& slice : fresh_) {
    thread.open.push_back({slice.key, slice.time, slice.class_id, std::string(slice.payload)});
    ++thread.open_by_key[slice.key];
    remember_numbers(thread.open.back());
  }
  fresh_.clear();
}

void OpenSlices::end_older(Origin origin, Key key, bool guessed) {
  const auto found = threads_.find(origin);
  if (found == threads_.end() || !found->second.open_by_key.contains(key)) return;
  Thread& thread = found->second;
  for (auto slice = thread.open.end();;) {
    const Key inner = (--slice)->key;
    // A span may outlast the call that began it, unless that was left by a jump. A call cannot outlast its
    // caller.
    if (inner != key && !(is_key_of_call(key) && (guessed || is_key_of_call(inner)))) continue;
    if (--thread.open_by_key[inner] == 0) thread.open_by_key.erase(inner);
    slice = thread.open.erase(slice);
    if (inner == key) break;
  }
  if (thread.open.empty()) threads_.erase(found);
}

// A coroutine's span may end out of order or on another thread, so its end says when it began.
void OpenSlices::end_by_time(Origin image, Key key, uint64_t began) {
  auto owner = threads_.end();
  size_t index = 0;
  uint64_t least_error = UINT64_MAX;
  for_each_thread(image, [&](Threads::iterator thread) {
    if (!thread->second.open_by_key.contains(key)) return;
    const std::vector<Slice<std::string>>& open = thread->second.open;
    for (size_t at = 0; at < open.size(); ++at) {
      const uint64_t error = std::max(open[at].time, began) - std::min(open[at].time, began);
      if (open[at].key != key || error >= least_error) continue;
      owner = thread;
      index = at;
      least_error = error;
    }
  });
  if (owner == threads_.end()) return;
  Thread& thread = owner->second;
  if (--thread.open_by_key[key] == 0) thread.open_by_key.erase(key);
  thread.open.erase(thread.open.begin() + ptrdiff_t(index));
  if (thread.open.empty()) threads_.erase(owner);
}

void OpenSlices::forget(const Gap& gap) {
  const Origin origin = gap.origin;
  async_.forget(origin, gap.end);
  if (origin.tid != 0) {
    threads_.erase(origin);
  } else {
    for_each_thread(origin, [&](Threads::iterator thread) { threads_.erase(thread); });
  }
}

// Keeps the threads that have begun something most lately, as far as they fit.
void OpenSlices::drop_least_recent() {
  std::vector<Threads::iterator> by_time;
  for (auto thread = threads_.begin(); thread != threads_.end(); ++thread) by_time.push_back(thread);
  std::ranges::sort(by_time, std::greater(),
                    [](Threads::iterator thread) { return thread->second.open.back().time; });
  size_t room = kMostRestatedBytes;
  for (const Threads::iterator thread : by_time) {
    size_t size = 0;
    for (const Slice<std::string>& slice : thread->second.open)
      size += kCompactHeaderBytes + sizeof(Origin) + slice.payload.size();
    if (size <= room) {
      room -= size;
    } else {
      threads_.erase(thread);
    }
  }
}

void OpenSlices::begin_chunk() {
  async_.begin_chunk();
  drop_least_recent();
  const auto old_functions = std::exchange(functions_, {});
  const auto old_stacks = std::exchange(stacks_, {});
  for (auto& [origin, thread] : threads_) {
    thread.due = true;
    thread.described_at = UINT64_MAX;
    // With --min-duration, entries arrive later than the spans that began inside them.
    std::ranges::stable_sort(thread.open, {}, &Slice<std::string>::time);
    thread.open_by_key.clear();
    for (Slice<std::string>& slice : thread.open) {
      char* payload = slice.payload.data() + classes_.context_size(slice.class_id);
      if (is_key_of_call(slice.key)) {
        put(payload, classes_.declare(old_functions.at(get<uint32_t>(payload))));
        slice.key = key_of_call(payload);
      } else if (has_stack(classes_.type(slice.class_id))) {
        char* stack = slice.payload.data() + slice.payload.size() - sizeof(uint32_t);
        std::vector<uint32_t> frames;
        for (const FunctionInfo& frame : old_stacks.at(get<uint32_t>(stack)))
          frames.push_back(classes_.declare(frame));
        put(stack, classes_.declare_stack(frames));
      }
      remember_numbers(slice);
      ++thread.open_by_key[slice.key];
    }
  }
}

void OpenSlices::restate(Origin origin, Thread& thread, uint64_t time) {
  // Readers know a process's first chunk by its description.
  if (!std::exchange(thread.due, false) || thread.described_at == UINT64_MAX) return;
  for (const Slice<std::string>& slice : thread.open)
    out_.add(origin, classes_.restated_class(slice.class_id), time, slice.payload);
}

void OpenSlices::restate_idle_threads() {
  async_.restate();
  for (const Origin origin : std::exchange(described_, {})) {
    if (const auto thread = threads_.find(origin); thread != threads_.end())
      restate(origin, thread->second, thread->second.described_at);
  }
}

}  // namespace shmtrace::trace
