// Decides, record by record, what a selection keeps, holds back or adds as context.
#include "trace/query/selector.h"

#include <fmt/core.h>
#include <stdexcept>
#include <utility>

#include "base/units.h"
#include "trace/query/moment.h"

namespace shmtrace::trace {

using shm::MarkerKind;

Selector::Selector(const Selection& selection, Feed& feed, bool clip)
    : criteria_(selection),
      feed_(feed),
      clip_(clip),
      from_(selection.from.empty() ? 0 : parse_moment("--from", selection.from, feed.reader())),
      to_(selection.to.empty() ? UINT64_MAX : parse_moment("--to", selection.to, feed.reader())),
      min_duration_(selection.min_duration),
      waits_for_durations_(feed.follows() && min_duration_ != 0),
      lookahead_(selection, feed, from_),
      tree_([this](const CallTree::Slice& slice) {
        if (note_end(slice) && ending_at_edge_) end_at_edge(slice);
      }) {
  feed_.return_when_quiet();
  if (from_ > to_)
    throw std::invalid_argument(
        fmt::format("--from is later than --to: {} and {}", format_moment(from_), format_moment(to_)));
}

const Record* Selector::next() {
  while (queue_.empty() && waiting_ == nullptr) {
    const bool is_done = phase_ == Phase::kAfter && open_.empty();
    if (const Record* record = is_done ? nullptr : feed_.next()) {
      waiting_ = choose(*record);
    } else if (!is_done && feed_.is_live()) {
      advance_to(feed_.quiet_until());
    } else {
      feed_.stop();
      return nullptr;
    }
  }
  if (queue_.empty()) {
    is_context_ = waiting_is_context_;
    recording_ = feed_.reader().recording();
    return std::exchange(waiting_, nullptr);
  }
  given_.clear();
  given_.splice(given_.end(), queue_, queue_.begin());
  is_context_ = given_.front().is_context;
  recording_ = given_.front().recording;
  record_ = given_.front().event;
  return &record_;
}

const Record* Selector::choose(const Record& record) {
  const auto* event = std::get_if<Event>(&record);
  advance_to(time_of(record));
  waiting_is_context_ = false;
  if (event == nullptr) return takes(std::get<Gap>(record)) ? &record : nullptr;
  const bool is_inside_kept = phase_ == Phase::kWithin && open_.contains(event->origin);
  if (takes(*event)) return &record;
  if (!is_inside_kept) return nullptr;
  // A slice that never ends is measured up to its thread's last event, selected or not. So a nameless event
  // stands in for this one.
  waiting_is_context_ = true;
  stand_in_ = Event{event->origin, event->time, &stand_in_class_, {}};
  return &stand_in_;
}

void Selector::advance_to(uint64_t time) {
  now_ = std::max(now_, time);
  if (phase_ == Phase::kBefore && time >= from_) {
    phase_ = Phase::kWithin;
    queue_ = in_force_.take(from_);
    reached_window_ = time <= to_ || !open_.empty() || !queue_.empty();
  }
  if (phase_ != Phase::kWithin) return;
  for (; !held_.empty(); held_.erase(held_.begin())) {
    Deferred& begin = held_.begin()->second;
    if (waits_for_durations_ && now_ - begin.event.time < min_duration_) break;
    if (clip_) begin.event.time = std::max(begin.event.time, from_);
    queue_.push_back(std::move(begin));
  }
  if (time <= to_) return;
  phase_ = Phase::kAfter;
  if (!feed_.follows()) return;
  // With --follow we cannot wait to see which threads outlive --to, so all open slices end here.
  ending_at_edge_ = true;
  tree_.finish();
}

bool Selector::takes(const Gap& gap) {
  tree_.cut(gap);
  if (phase_ == Phase::kBefore) in_force_.cut(gap, feed_.reader().recording());
  return phase_ != Phase::kAfter && gap.end >= from_ &&
         (gap.origin.pid == 0 || criteria_.has_process(gap.origin)) &&
         (gap.origin.tid == 0 || criteria_.has_thread(gap.origin));
}

bool Selector::takes(const Event& event) {
  const MarkerKind kind = event.type->kind;
  const bool begins = is_begin(kind);
  const uint64_t number = begins ? beginnings_++ : 0;
  if (!criteria_.has_process(event.origin)) return false;
  const Criteria::Verdict& verdict = criteria_.verdict(*event.type);
  const bool has_thread = criteria_.has_thread(event.origin);
  if (verdict.is_note) {
    tree_.add(event);
    criteria_.learn(event);
    if (phase_ == Phase::kBefore && ends_image(*event.type))
      in_force_.end_image(event.origin, feed_.reader().recording());
    waiting_is_context_ = phase_ != Phase::kWithin || !has_thread || !criteria_.passes_filter(event, verdict);
    return phase_ != Phase::kAfter;
  }
  if (!has_thread) return false;
  if (phase_ == Phase::kAfter) {
    // Only now is it known that the thread outlived --to.
    ending_at_edge_ = true;
    tree_.end_all(event.origin);
    ending_at_edge_ = false;
    return false;
  }
  if (begins) return takes_begin(event, number, verdict);
  const bool passes = criteria_.passes_filter(event, verdict);
  if (const CallTree::Slice* slice = tree_.add(event)) return takes_end(event, *slice, passes);
  if (phase_ == Phase::kBefore && clip_) in_force_.add(event, passes, feed_.reader().recording());
  // An end with no beginning has no duration.
  if (min_duration_ != 0 && is_end(kind)) return false;
  return passes && phase_ == Phase::kWithin;
}

bool Selector::takes_begin(const Event& begin, uint64_t number, const Criteria::Verdict& verdict) {
  const bool early = phase_ == Phase::kBefore;
  const bool by_end = verdict.is_judged_by_end;
  const bool is_known = feed_.follows() || (min_duration_ == 0 && !early && !by_end);
  const bool kept = (by_end || criteria_.passes_filter(begin, verdict)) &&
                    (is_known || lookahead_.keeps(begin, number, by_end));
  const uint64_t tag = 2 * number + (kept ? 1 : 0);
  tree_.add(begin, tag);
  if (!kept) return false;
  ++open_[begin.origin];
  const bool is_undecided = by_end && feed_.follows();
  if (!early && !waits_for_durations_ && !is_undecided) return true;
  (is_undecided ? undecided_ : held_).try_emplace(tag, begin, early, feed_.reader().recording());
  return false;
}

bool Selector::takes_end(const Event& end, const CallTree::Slice& slice, bool passes) {
  if (passes && phase_ == Phase::kWithin && end.time - slice.begin >= min_duration_) {
    if (const auto begin = undecided_.extract(slice.tag)) queue_.push_back(std::move(begin.mapped()));
  }
  return note_end(slice);
}

bool Selector::note_end(const CallTree::Slice& slice) {
  if (slice.tag % 2 == 0) return false;
  if (const auto open = open_.find(slice.origin); --open->second == 0) open_.erase(open);
  return held_.erase(slice.tag) + undecided_.erase(slice.tag) == 0;
}

void Selector::end_at_edge(const CallTree::Slice& slice) {
  const CallTree::Subject& subject = tree_.subject(slice.subject);
  EventClass type;
  type.name = subject.name;
  type.kind = subject.is_function ? MarkerKind::kExit : MarkerKind::kEnd;
  TraceReader& reader = feed_.reader();
  const Event end{slice.origin, to_, &reader.intern(std::move(type)), {}, tree_.function(slice.subject)};
  queue_.emplace_back(end, true, reader.recording_of(slice.origin));
}

std::vector<std::string> Selector::misses() const {
  TraceReader& reader = feed_.reader();
  if (reached_window_ || (from_ == 0 && to_ == UINT64_MAX)) return criteria_.misses();
  const uint64_t begin = reader.begin_time();
  const uint64_t end = std::max(begin, reader.end_time());
  return {fmt::format("there is nothing between --from and --to; the trace lasts {}, from {} to {}",
                      base::format_duration(end - begin), format_moment(begin), format_moment(end))};
}

}  // namespace shmtrace::trace
