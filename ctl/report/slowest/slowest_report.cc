// Sums what happens inside each open candidate, and keeps a copy only of those that end among the slowest.
#include "ctl/report/slowest/slowest_report.h"

#include <algorithm>

#include "trace/model/sample.h"

namespace shmtrace::ctl {
namespace {

trace::Selection for_instances(const trace::Selection& selection) {
  trace::Selection own;
  own.patterns = selection.patterns;
  own.tids = selection.tids;
  if (selection.within.empty()) own.filter = selection.filter;
  return own;
}

// Of two that are equally long, the earlier ranks higher.
bool is_slower(const Instance& a, const Instance& b) {
  return std::pair(a.duration(), b.slice.begin) > std::pair(b.duration(), a.slice.begin);
}

}  // namespace

trace::Selection SlowestReport::to_read(trace::Selection selection) {
  selection.patterns.clear();
  selection.tids.clear();
  if (selection.within.empty()) {
    selection.filter.clear();
    selection.min_duration = 0;
  }
  selection.with_switches = true;
  selection.is_needed = LockReport::changes_holders;
  return selection;
}

SlowestReport::SlowestReport(const trace::SelectedReader& reader, const trace::Selection& selection,
                             size_t count)
    : locks(reader, [this](trace::Origin waiter, const auto& lock, uint64_t ns,
                           const auto& holders) { add_wait(waiter, lock, ns, holders); }),
      reader_(reader),
      criteria_(for_instances(selection), "span or function"),
      count_(count),
      min_duration_(selection.within.empty() ? selection.min_duration : 0),
      has_patterns_(!selection.patterns.empty()) {}

void SlowestReport::add(const trace::Record& record) {
  const auto* event = std::get_if<trace::Event>(&record);
  if (event == nullptr) [[unlikely]] {
    const auto& gap = std::get<trace::Gap>(record);
    (gap.lost_samples() ? lost_samples : lost) += gap.count;
    locks.add(record);
    now_ = std::max(now_, gap.begin);
    return tree_.cut(gap);
  }
  now_ = event->time;
  if (event->type->role != trace::Role::kNone) [[unlikely]] {
    if (trace::is_switch(*event->type)) return add_switch(*event);
    has_samples |= event->type->role == trace::Role::kProfiling;
    if (trace::is_stack_sample(*event->type)) return add_sample(*event);
    if (trace::is_note(*event->type)) criteria_.learn(*event);
    if (event->type->role == trace::Role::kFlow) legs_.pass(*event);
    has_locks |= trace::is_of_lock(*event->type);
    locks.add(record);
  }
  if (const trace::CallTree::Slice* slice = tree_.add(*event)) {
    end(*slice, event);
  } else if (trace::is_begin(event->type->kind)) {
    begin(*event);
  }
}

void SlowestReport::finish() {
  now_ = reader_.end_time(now_);
  tree_.finish();
  std::sort_heap(instances.begin(), instances.end(), is_slower);
}

void SlowestReport::add_switch(const trace::Event& event) {
  const ThreadKey key{reader_.recording(), event.origin.pid, event.origin.tid};
  if (event.type->role == trace::Role::kThreadExit) {
    clocks_.erase(key);
  } else {
    clocks_[key].add_switch(event.type->role, event.time);
  }
}

void SlowestReport::add_sample(const trace::Event& event) {
  const auto image = images_.find({reader_.recording(), event.origin.pid});
  if (image == images_.end()) return;
  const trace::Sample sample = trace::sample_of(event);
  tree_.for_each_open({event.origin.pid, event.origin.tid, image->second}, [&](uint64_t tag) {
    if (tag == 0) return;
    Candidate& candidate = candidates_[tag - 1];
    (sample.is_off_cpu ? candidate.slept : candidate.ran)[sample.stack] += {1, sample.duration_ns};
  });
}

const trace::CpuClock* SlowestReport::clock_of(const trace::Event& event) const {
  if (clocks_.empty()) return nullptr;
  const auto found = clocks_.find({reader_.recording(), event.origin.pid, event.origin.tid});
  return found != clocks_.end() ? &found->second : nullptr;
}

// Without -e the instances are the program's own spans, or its calls if it has no spans. Otherwise `main`
// would always be the slowest.
bool SlowestReport::may_rank(const trace::EventClass& type) {
  if (has_patterns_) return true;
  if (!trace::is_programs_own(type)) return false;
  if (trace::is_call(type.kind)) return !has_spans_;
  if (!std::exchange(has_spans_, true)) instances.clear();
  return true;
}

void SlowestReport::begin(const trace::Event& event) {
  if (!criteria_.has_thread(event.origin) || !may_rank(*event.type)) return;
  const trace::Criteria::Verdict& verdict = criteria_.verdict(*event.type);
  if (!verdict.is_judged_by_end && !criteria_.passes_filter(event, verdict)) return;
  if (spare_tags_.empty()) {
    candidates_.emplace_back();
    spare_tags_.push_back(candidates_.size());
  }
  const uint64_t tag = spare_tags_.back();
  spare_tags_.pop_back();
  tree_.set_tag(tag);
  if (!event.values.empty() && !trace::is_call(event.type->kind)) tree_.keep_fields(event);
  Candidate& candidate = candidates_[tag - 1];
  candidate.children.clear();
  if (!candidate.locks.empty()) candidate.locks.clear();
  if (!candidate.ran.empty()) candidate.ran.clear();
  if (!candidate.slept.empty()) candidate.slept.clear();
  if (std::exchange(last_image_, trace::image_of(event.origin)) != last_image_)
    images_[{reader_.recording(), event.origin.pid}] = event.origin.image;
  candidate.legs.clear();
  if (trace::is_async(*event.type)) legs_.begin(tag, event);
  candidate.stall_ns = 0;
  candidate.is_clipped = reader_.is_context();
  candidate.is_judged_by_end = verdict.is_judged_by_end;
  const trace::CpuClock* clock = clock_of(event);
  candidate.off_at_begin = clock != nullptr ? clock->off_until(event.time) : trace::OffCpu{};
}

void SlowestReport::add_wait(trace::Origin waiter, const LockReport::Key& lock, uint64_t ns,
                             const LockReport::Holders& holders) {
  tree_.for_each_open(waiter, [&](uint64_t tag) {
    if (tag == 0) return;
    Contents::LockWaits& waits = candidates_[tag - 1].locks[lock];
    ++waits.waits;
    waits.wait_ns += ns;
    for (const auto& [holder, held_ns] : holders) waits.holders[holder] += held_ns;
  });
}

void SlowestReport::add_to_parents(const trace::CallTree::Slice& slice, const trace::Event* ending) {
  const uint64_t duration = slice.end - slice.begin;
  const trace::Role role = ending != nullptr ? ending->type->role : trace::Role::kNone;
  if (role == trace::Role::kStall) {
    tree_.for_each_open(slice.origin, [&](uint64_t tag) {
      if (tag != 0) candidates_[tag - 1].stall_ns += duration;
    });
  } else if (role != trace::Role::kLockWait && slice.parent_tag != 0) {
    std::vector<Contents::Child>& children = candidates_[slice.parent_tag - 1].children;
    auto child = std::ranges::find(children, slice.subject, &Contents::Child::subject);
    if (child == children.end()) child = children.insert(child, {slice.subject});
    ++child->calls;
    child->total_ns += duration;
  }
}

// A slice that hangs has no later event, so it is measured up to the moment when it is given up.
void SlowestReport::end_unseen(trace::CallTree::Slice slice) {
  const uint64_t silence = now_ - std::min(now_, slice.end);
  slice.end += silence;
  if (!slice.is_async && std::exchange(silent_parent_, slice.parent_tag) != slice.tag)
    slice.self_ns += silence;
  end(slice, nullptr);
}

void SlowestReport::end(const trace::CallTree::Slice& slice, const trace::Event* ending) {
  add_to_parents(slice, ending);
  if (!legs_.empty() && !slice.is_async) legs_.end_slice(slice);
  if (slice.tag == 0) return;
  spare_tags_.push_back(slice.tag);
  Candidate& candidate = candidates_[slice.tag - 1];
  if (slice.is_async) candidate.legs = legs_.end(slice.tag, ending);
  if (unpaired_.add(slice) && slice.unpaired != trace::Unpaired::kNeverEnded) return;
  if (candidate.is_judged_by_end &&
      (ending == nullptr || !criteria_.passes_filter(*ending, criteria_.verdict(*ending->type))))
    return;
  const uint64_t duration = slice.end - slice.begin;
  if (duration >= min_duration_ && (instances.size() < count_ || duration > instances.front().duration()))
    rank(slice, ending, candidate);
}

void SlowestReport::rank(const trace::CallTree::Slice& slice, const trace::Event* ending,
                         const Candidate& candidate) {
  const bool is_function = tree_.subject(slice.subject).is_function;
  if (is_function && has_spans_) return;
  if (instances.size() == count_) {
    std::pop_heap(instances.begin(), instances.end(), is_slower);
    instances.pop_back();
  }
  Instance& instance = instances.emplace_back();
  static_cast<Contents&>(instance) = candidate;
  instance.slice = slice;
  instance.slice.beginning = nullptr;
  if (slice.beginning != nullptr) instance.beginning.assign(*slice.beginning);
  if (ending != nullptr) {
    instance.has_end = true;
    if (!is_function) instance.ending.assign(*ending);
    instance.is_clipped |= reader_.is_context();
    // A span that has left its thread has no one state.
    const bool stayed = !slice.is_async && ending->type->role != trace::Role::kTimedEnd;
    if (const trace::CpuClock* clock = stayed ? clock_of(*ending) : nullptr) {
      const trace::OffCpu off = clock->off_until(slice.end);
      const trace::OffCpu& earlier = candidate.off_at_begin;
      instance.off = {off.preempted_ns - std::min(off.preempted_ns, earlier.preempted_ns),
                      off.asleep_ns - std::min(off.asleep_ns, earlier.asleep_ns)};
    }
  }
  std::push_heap(instances.begin(), instances.end(), is_slower);
}

}  // namespace shmtrace::ctl
