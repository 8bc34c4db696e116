// Logs what each thread does, and copies from the logs when a slice ends among the slowest. begin() and end()
// run for every span and call.
#include "ctl/report/html/waterfalls.h"

#include <algorithm>
#include <set>

#include "ctl/print/field_format.h"

namespace shmtrace::ctl::html {
namespace {

constexpr size_t kSlowestSpans = 5;
constexpr size_t kSlowestCalls = 3;
constexpr size_t kMostRankedFunctions = 2000;
constexpr size_t kMostTexts = 100'000;
// A trace does not record the end of a thread. Past this many, those with nothing open are forgotten.
constexpr size_t kMostThreads = 16'384;

/// If both ends have a field, the beginning's counts.
std::string fields_text(const trace::Event* beginning, const trace::Event* ending) {
  std::string text;
  std::set<std::string_view> names;
  for (const trace::Event* event : {beginning, ending}) {
    if (event == nullptr || event->type->role == trace::Role::kTimedEnd) continue;
    for (size_t i = 0; i + (trace::has_stack(*event->type) ? 1 : 0) < event->values.size(); ++i) {
      const trace::FieldClass& field = event->type->fields[i];
      if (names.insert(field.name).second)
        append_field_text(text.append(text.empty() ? "" : " ").append(field.name) += '=', field,
                          event->values[i]);
    }
  }
  return text;
}

}  // namespace

template <class IsOver>
void Waterfalls::retire(std::map<ThreadKey, ThreadLog>::iterator from,
                        std::map<ThreadKey, ThreadLog>::iterator to, IsOver is_over) {
  while (from != to) {
    const auto thread = from++;
    if (!thread->second.open.empty() || !is_over(thread->second)) continue;
    on_retire_(thread->second);
    recent_[uint8_t(thread->second.tid)] = {};
    threads_.erase(thread);
  }
}

ThreadLog& Waterfalls::find_thread(trace::Origin origin) {
  if (threads_.size() >= std::max(sweep_at_, kMostThreads)) {
    retire(threads_.begin(), threads_.end(),
           [](const ThreadLog& thread) { return !thread.clock.has_switched(); });
    sweep_at_ = 2 * threads_.size();
  }
  ThreadLog& thread = threads_[{reader_.recording(), origin.pid, origin.tid}];
  thread.recording = reader_.recording();
  thread.pid = origin.pid;
  thread.tid = origin.tid;
  return thread;
}

void Waterfalls::end_image(const trace::Event& note) {
  const uint32_t recording = reader_.recording();
  retire(threads_.lower_bound({recording, note.origin.pid, 0}),
         threads_.upper_bound({recording, note.origin.pid, INT32_MAX}),
         [](const ThreadLog& thread) { return !thread.clock.has_switched(); });
}

void Waterfalls::rename(const trace::Event& note) {
  const auto last = threads_.upper_bound({reader_.recording(), note.origin.pid, INT32_MAX});
  for (auto at = threads_.lower_bound({reader_.recording(), note.origin.pid, 0}); at != last; ++at)
    at->second.flame_root = 0;
}

void Waterfalls::add_switch(const trace::Event& event) {
  ThreadLog& thread = thread_of(event.origin);
  const trace::Role role = event.type->role;
  if (!thread.clock.has_switched()) thread.first_switch = event.time;
  if (thread.clock.is_off()) thread.add({thread.last_switch, event.time, 0, thread.tid, 0, thread.off_kind});
  thread.clock.add_switch(role, thread.last_switch = event.time);
  thread.off_kind = role == trace::Role::kPreempt ? Bar::Kind::kPreempted : Bar::Kind::kAsleep;
  thread.switches += thread.clock.is_off() && !reader_.is_context() ? 1 : 0;
  if (role != trace::Role::kThreadExit) return;
  const auto ended = threads_.find({thread.recording, thread.pid, thread.tid});
  retire(ended, std::next(ended), [](const ThreadLog& /*thread*/) { return true; });
}

uint32_t Waterfalls::text_id(const std::string& text) {
  const auto [entry, is_new] = text_ids_.try_emplace(
      texts_.size() < kMostTexts || text_ids_.contains(text) ? text : "(other)", texts_.size() + 1);
  if (is_new) texts_.push_back(&entry->first);
  return entry->second;
}

void Waterfalls::begin(ThreadLog& thread, uint32_t tag, uint32_t subject, const trace::Event& event) {
  if (tag >= candidates_.size()) candidates_.resize(tag + 1);
  Candidate& candidate = candidates_[tag];
  candidate.begin = event.time;
  if (event.type->role != trace::Role::kAsyncBegin) [[likely]] {
    candidate.thread = &thread;
    candidate.at_begin = thread.delays_until(event.time);
    thread.open.push_back({event.time, tag, subject});
    return;
  }
  candidate.thread = nullptr;
  candidate.bars.clear();
  candidate.is_whole = true;
  async_by_id_.emplace(AsyncKey{trace::image_of(event.origin), event.values[0].bits}, tag);
  join(tag, event);
}

void Waterfalls::pass_flow(const trace::Event& flow) {
  for (auto [at, last] = async_by_id_.equal_range({trace::image_of(flow.origin), flow.values[0].bits});
       at != last; ++at)
    join(at->second, flow);
}

// As in `report --slowest`, a thread works on an async span during the innermost slice around one of its
// events.
void Waterfalls::join(uint32_t async, const trace::Event& event) {
  const ThreadLog& thread = thread_of(event.origin);
  if (thread.open.empty()) return;
  const uint32_t tag = thread.open.back().tag;
  candidates_[async].partners.insert(tag);
  candidates_[tag].partners.insert(async);
}

void Waterfalls::add_leg(Candidate& async, const ThreadLog& thread, uint32_t tag, uint64_t end) {
  const auto open = std::ranges::find(thread.open.rbegin(), thread.open.rend(), tag, &ThreadLog::Open::tag);
  const auto depth = uint32_t(thread.open.rend() - open - 1);
  const uint64_t from = std::max(open->begin, async.begin);
  const size_t first = async.bars.size();
  async.bars.push_back({from, std::max(from, end), open->subject, thread.tid, depth});
  async.is_whole &= thread.copy_since(from, depth, async.bars);
  for (Bar& bar : std::span(async.bars).subspan(first))
    bar.depth = bar.kind == Bar::Kind::kSlice ? bar.depth - depth + 1 : 0;
  async.is_whole &= fit_bars(async.bars, async.begin, std::max(from, end));
}

void Waterfalls::end_async(const trace::CallTree::Slice& slice, const trace::Event* ending) {
  const auto tag = uint32_t(slice.tag);
  if (ending != nullptr) join(tag, *ending);
  auto entry = async_by_id_.lower_bound({trace::image_of(slice.origin), slice.id});
  while (entry->second != tag) ++entry;
  async_by_id_.erase(entry);
  Waterfall* ranked = slice.unpaired == trace::CallTree::Unpaired::kNo ? rank(slice, ending, false) : nullptr;
  Candidate& async = candidates_[tag];
  for (const uint32_t partner : async.partners) {
    if (ranked != nullptr) add_leg(async, *candidates_[partner].thread, partner, slice.end);
    candidates_[partner].partners.erase(tag);
  }
  async.partners.clear();
  if (ranked == nullptr) return;
  ranked->bars = std::move(async.bars);
  ranked->is_whole = async.is_whole;
  name_threads(*ranked);
}

const ThreadLog::Delays* Waterfalls::end(const trace::CallTree::Slice& slice, const trace::Event* ending,
                                         bool is_function) {
  if (slice.is_async) [[unlikely]] {
    end_async(slice, ending);
    return nullptr;
  }
  const auto tag = uint32_t(slice.tag);
  Candidate& candidate = candidates_[tag];
  ThreadLog& thread = *candidate.thread;
  for (const uint32_t async : candidate.partners) {
    add_leg(candidates_[async], thread, tag, slice.end);
    candidates_[async].partners.erase(tag);
  }
  if (!candidate.partners.empty()) candidate.partners.clear();

  const trace::Role role = ending != nullptr ? ending->type->role : trace::Role::kNone;
  const bool has_stayed = role != trace::Role::kTimedEnd;
  const bool has_cpu = thread.clock.has_switched() && has_stayed && ending != nullptr;
  const ThreadLog::Delays now = thread.delays_until(slice.end);
  const ThreadLog::Delays& then = candidate.at_begin;
  delays_ = {now.off.since(then.off, slice.end - slice.begin), now.lock_wait_ns - then.lock_wait_ns,
             now.stall_ns - then.stall_ns};
  const bool is_wait = role == trace::Role::kLockWait || role == trace::Role::kConditionWait;
  if (Waterfall* ranked = is_wait ? nullptr : rank(slice, ending, is_function)) [[unlikely]] {
    ranked->left_thread = !has_stayed;
    if (has_stayed) {
      ranked->has_cpu = has_cpu;
      ranked->delays = delays_;
      ranked->is_whole = thread.copy_since(slice.begin, uint32_t(slice.depth), ranked->bars);
      ranked->is_whole &= fit_bars(ranked->bars, slice.begin, slice.end);
      for (Bar& bar : ranked->bars) bar.depth -= bar.kind == Bar::Kind::kSlice ? uint32_t(slice.depth) : 0;
    }
    ranked->recording = thread.recording;
    name_threads(*ranked);
  }

  thread.open.back().tag == tag
      ? thread.open.pop_back()
      : void(thread.open.erase(std::ranges::find(thread.open, tag, &ThreadLog::Open::tag)));
  // A wait for a lock has a bar of its own kind.
  if (role != trace::Role::kLockWait && has_stayed)
    thread.add({slice.begin, slice.end, slice.subject, thread.tid, uint32_t(slice.depth)});
  if (thread.open.empty()) thread.bars.clear();
  return has_cpu ? &delays_ : nullptr;
}

Waterfall* Waterfalls::rank(const trace::CallTree::Slice& slice, const trace::Event* ending,
                            bool is_function) {
  Ranking& ranking = ranking_of(slice.subject);
  if (slice.end - slice.begin <= ranking.to_beat || slice.inherited) [[likely]]
    return nullptr;
  if (is_function && ranking.slowest.empty() && ++ranked_functions_ > kMostRankedFunctions) {
    ranking.to_beat = UINT64_MAX;
    return nullptr;
  }
  std::vector<Waterfall>& slowest = ranking.slowest;
  const size_t most = is_function ? kSlowestCalls : kSlowestSpans;
  if (slowest.size() == most) slowest.pop_back();
  const auto place =
      std::ranges::upper_bound(slowest, slice.end - slice.begin, std::greater<>(), &Waterfall::duration);
  Waterfall& added = *slowest.emplace(place);
  added.slice = slice;
  added.slice.beginning = nullptr;
  added.recording = reader_.recording();
  if (!is_function) added.fields = fields_text(slice.beginning, ending);
  if (slowest.size() == most) ranking.to_beat = slowest.back().duration();
  return &added;
}

void Waterfalls::name_threads(Waterfall& waterfall) const {
  waterfall.threads[waterfall.slice.origin.tid];
  for (const Bar& bar : waterfall.bars) waterfall.threads[bar.tid];
  for (auto& [tid, name] : waterfall.threads) {
    std::string known = processes_.thread_name(waterfall.recording, waterfall.slice.origin.pid, tid);
    if (!known.empty()) name = std::move(known);
  }
}

// A thread may have got its name after its slowest slice.
void Waterfalls::finish() {
  retire(threads_.begin(), threads_.end(), [](const ThreadLog& /*thread*/) { return true; });
  for (Ranking& ranking : rankings_) {
    for (Waterfall& waterfall : ranking.slowest) name_threads(waterfall);
  }
}

}  // namespace shmtrace::ctl::html
