// Opens a leg at each event of an async span, and closes it when the slice around that event ends.
#include "ctl/report/slowest/legs.h"

#include <algorithm>

namespace shmtrace::ctl {

uint64_t time_queued(const std::vector<Leg>& legs, uint64_t begin, uint64_t end) {
  uint64_t queued = 0;
  for (const Leg& leg : legs) {
    queued += leg.begin - std::min(leg.begin, begin);
    begin = std::max(begin, leg.end);
  }
  return queued + end - std::min(end, begin);
}

void Legs::begin(uint64_t number, const trace::Event& event) {
  spans_[number] = {by_id_.emplace(Id{event.origin.pid, event.origin.image, event.values[0].bits}, number),
                    event.time,
                    {},
                    {}};
  add_leg(number, event);
}

void Legs::pass(const trace::Event& flow) {
  for (auto [at, last] = by_id_.equal_range({flow.origin.pid, flow.origin.image, flow.values[0].bits});
       at != last; ++at)
    add_leg(at->second, flow);
}

void Legs::add_leg(uint64_t number, const trace::Event& event) {
  Span& span = spans_.at(number);
  const auto around = tree_.innermost_running(event.origin);
  if (!around) return span.legs.push_back({event.origin.tid, event.time, event.time});
  const SliceKey key{event.origin, around->begin};
  if (std::ranges::any_of(span.open, [&](const auto& open) { return open.first->first == key; })) return;
  span.open.emplace_back(waiting_.emplace(key, number), span.legs.size());
  span.legs.push_back({event.origin.tid, std::max(around->begin, span.begin), event.time, around->subject});
}

void Legs::end_slice(const trace::CallTree::Slice& slice) {
  auto [at, last] = waiting_.equal_range({slice.origin, slice.begin});
  for (; at != last; at = waiting_.erase(at)) {
    Span& span = spans_.at(at->second);
    const auto open = std::ranges::find(span.open, at, &std::pair<Waiting::iterator, size_t>::first);
    Leg& leg = span.legs[open->second];
    if (tree_.suspended().contains(slice.subject)) {
      // The slice has turned out to be a coroutine's, which its thread may not have been running.
      leg = {leg.tid, leg.end, leg.end};
    } else {
      leg.end = slice.end;
    }
    span.open.erase(open);
  }
}

std::vector<Leg> Legs::end(uint64_t number, const trace::Event* ending) {
  if (ending != nullptr) add_leg(number, *ending);
  Span span = std::move(spans_.extract(number).mapped());
  by_id_.erase(span.id);
  for (const auto& [waiting, leg] : span.open) {
    waiting_.erase(waiting);
    if (ending != nullptr) span.legs[leg].end = ending->time;
  }
  std::ranges::stable_sort(span.legs, {}, &Leg::begin);
  return std::move(span.legs);
}

}  // namespace shmtrace::ctl
