// Decides, record by record, what a selection keeps, holds back or adds as context.
#include "trace/query/selector.h"

#include <fmt/core.h>
#include <stdexcept>
#include <utility>

#include "base/printable.h"
#include "base/units.h"
#include "trace/query/moment.h"

namespace shmtrace::trace {

using shm::MarkerKind;

Selector::Selector(const Selection& selection, Feed& feed, bool clip)
    : criteria_(Containers::contents(selection)),
      depth_(selection.depth),
      needs_all_threads_(selection.is_needed != nullptr),
      feed_(feed),
      clip_(clip),
      from_(selection.from.empty() ? 0 : parse_moment("--from", selection.from, feed.reader())),
      to_(selection.to.empty() ? UINT64_MAX : parse_moment("--to", selection.to, feed.reader())),
      min_duration_(selection.min_duration),
      waits_for_durations_(feed.follows() && min_duration_ != 0),
      lookahead_(Containers::choosing(selection), feed, from_),
      tree_([this](const CallTree::Slice& slice) {
        gave_unpaired_ = note_end(slice);
        if (gave_unpaired_ && ending_at_edge_) end_at_edge(slice);
      }) {
  if (!selection.within.empty()) containers_.emplace(selection);
  if (containers_ && waits_for_durations_)
    throw std::invalid_argument(
        "--follow cannot tell in time how long a span of --within lasts; drop --follow or --min-duration");
  feed_.return_when_quiet();
  if (from_ > to_)
    throw std::invalid_argument(
        fmt::format("--from is later than --to: {} and {}", format_moment(from_), format_moment(to_)));
  if (from_ != 0) feed_.skip_to(from_);
}

const Record* Selector::next() {
  while (queue_.empty() && waiting_ == nullptr) {
    const bool is_done = phase_ == Phase::kAfter && open_.empty() && open_async_ == 0;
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
  gave_unpaired_ = false;
  if (takes(*event)) {
    if (event->type->role != Role::kAsyncEnd) return &record;
    std::get<Event>(stand_in_ = record).verdict = tree_.verdict();
    return &stand_in_;
  }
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
    reached_window_ = time <= to_ || !open_.empty() || open_async_ != 0 || !queue_.empty();
  }
  if (phase_ != Phase::kWithin) return;
  for (; !held_.empty(); held_.erase(held_.begin())) {
    Deferred& begin = held_.begin()->second;
    if (waits_for_durations_ && now_ - begin.event.time < min_duration_) break;
    if (clip_ && begin.event.time < from_) begin.event.moved_from = std::exchange(begin.event.time, from_);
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
  const bool may_cut_async = open_async_ != 0;
  tree_.cut(gap);
  if (phase_ == Phase::kBefore) in_force_.cut(gap, feed_.reader().recording());
  return phase_ != Phase::kAfter && gap.end >= from_ &&
         (gap.origin.pid == 0 || criteria_.has_process(gap.origin)) &&
         (gap.origin.tid == 0 || needs_all_threads_ || may_cut_async || criteria_.has_thread(gap.origin));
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
    if (containers_) containers_->criteria().learn(event);
    if (phase_ == Phase::kBefore && ends_image(*event.type))
      in_force_.end_image(event.origin, feed_.reader().recording());
    waiting_is_context_ = phase_ != Phase::kWithin || !has_thread ||
                          !criteria_.passes_filter(event, verdict) ||
                          (containers_ && !containers_->holds(event));
    return phase_ != Phase::kAfter;
  }
  if (phase_ == Phase::kAfter && open_async_ != 0) {
    ending_at_edge_ = true;
    tree_.end_async(event.origin, CallTree::Unpaired::kNo);
    ending_at_edge_ = false;
  }
  if (!has_thread && (begins || is_end(kind))) return takes_from_other_thread(event, number);
  if (!has_thread) return verdict.is_needed && takes_other(event, verdict, false);
  if (phase_ == Phase::kAfter) {
    // Only now is it known that the thread outlived --to.
    ending_at_edge_ = true;
    tree_.end_all(event.origin);
    ending_at_edge_ = false;
    return false;
  }
  if (begins) return takes_begin(event, number, verdict);
  if (containers_ && is_end(kind))
    containers_->criteria().verdict(*event.type);  // Its fields may be the filter's.
  if (const CallTree::Slice* slice = tree_.add(event))
    return takes_end(event, *slice, criteria_.passes_filter(event, verdict));
  if (gave_unpaired_ && event.type->role == Role::kAsyncEnd) return true;
  // An end with no beginning has no duration.
  if (min_duration_ != 0 && is_end(kind)) return false;
  return takes_other(event, verdict, true);
}

// A span belongs to the thread that began it, wherever it ends. The tree needs the other threads' spans too:
// they may reuse its id, and their ends must not be taken for its own.
bool Selector::takes_from_other_thread(const Event& event, uint64_t number) {
  if (phase_ == Phase::kAfter) return false;
  const CallTree::Slice* slice = tree_.add(event, kPerNumber * number);
  if (slice == nullptr) return gave_unpaired_ && event.type->role == Role::kAsyncEnd;
  const bool is_kept = (slice->tag & kKept) != 0;
  return takes_end(event, *slice, is_kept && criteria_.passes_filter(event, criteria_.verdict(*event.type)));
}

bool Selector::takes_other(const Event& event, const Criteria::Verdict& verdict, bool has_thread) {
  const bool passes = has_thread && criteria_.passes_filter(event, verdict);
  const bool is_selected = passes && (!containers_ || verdict.is_always_taken || containers_->holds(event));
  // A timeline needs the switches between containers too, or a thread would seem to stay in its last state.
  const bool is_given = is_selected || verdict.is_needed || (passes && is_switch(*event.type));
  if (phase_ == Phase::kBefore && clip_) in_force_.add(event, is_given, feed_.reader().recording());
  waiting_is_context_ = !is_selected;
  return is_given && phase_ == Phase::kWithin;
}

bool Selector::passes_whole(const Event& begin, uint64_t number, Criteria& criteria) {
  const Criteria::Verdict& verdict = criteria.verdict(*begin.type);
  const bool by_end = verdict.is_judged_by_end;
  if (by_end && containers_ && feed_.follows()) {
    throw std::invalid_argument(fmt::format(
        "with --follow and --within, the filter must use fields of the beginning of '{}'", begin.type->name));
  }
  const bool is_known = feed_.follows() || (min_duration_ == 0 && phase_ != Phase::kBefore && !by_end);
  return (by_end || criteria.passes_filter(begin, verdict)) &&
         (is_known || lookahead_.keeps(begin, number, by_end));
}

bool Selector::takes_begin(const Event& begin, uint64_t number, const Criteria::Verdict& verdict) {
  const bool is_container = containers_ && passes_whole(begin, number, containers_->criteria());
  const bool is_async_span = is_async(*begin.type);
  if (is_container)
    is_async_span ? containers_->enter_async(begin.origin, begin.values[0].bits)
                  : containers_->enter(begin.origin);
  bool kept =
      containers_ ? verdict.fits_filter && containers_->holds(begin) : passes_whole(begin, number, criteria_);
  // Stalls and waits for locks explain the slice around them, so --depth leaves them in.
  if (kept && depth_ != 0 && begin.type->role == Role::kNone) {
    const auto open = open_.find(begin.origin);
    kept = open == open_.end() || open->second < depth_;
  }
  const uint64_t tag = kPerNumber * number + (kept ? kKept : 0) + (is_container ? kContainer : 0);
  tree_.add(begin, tag);
  if (is_container) container_subjects_.insert(tree_.begun_subject());
  if (!kept) return false;
  ++(is_async_span ? open_async_ : open_[begin.origin]);
  const bool early = phase_ == Phase::kBefore;
  const bool is_undecided = verdict.is_judged_by_end && feed_.follows();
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
  if ((slice.tag & kContainer) != 0)
    slice.is_async ? containers_->leave_async(slice.origin, slice.id) : containers_->leave(slice.origin);
  if ((slice.tag & kKept) == 0) return false;
  if (slice.is_async) {
    --open_async_;
  } else if (const auto open = open_.find(slice.origin); --open->second == 0) {
    open_.erase(open);
  }
  return held_.erase(slice.tag) + undecided_.erase(slice.tag) == 0;
}

void Selector::end_at_edge(const CallTree::Slice& slice) {
  const CallTree::Subject& subject = tree_.subject(slice.subject);
  EventClass type;
  type.name = subject.name;
  type.kind = subject.is_function ? MarkerKind::kExit : MarkerKind::kEnd;
  if (slice.is_async) {
    type.role = Role::kAsyncEnd;
    type.fields = {{"id", shm::FieldType::kU64}};
  }
  const shm::FieldValue id{.bits = slice.id};
  TraceReader& reader = feed_.reader();
  Event end{slice.origin,
            to_,
            &reader.intern(std::move(type)),
            {&id, slice.is_async ? 1U : 0U},
            tree_.function(slice.subject)};
  if (slice.is_async) end.verdict = slice.unpaired == Unpaired::kNeverEnded ? Unpaired::kNo : slice.unpaired;
  queue_.emplace_back(end, true, reader.recording_of(slice.origin));
}

std::vector<std::string> Selector::unmet_criteria() const {
  const std::vector<std::string> misses = criteria_.misses();
  return misses.empty() && containers_ ? containers_->criteria().misses() : misses;
}

void Selector::look_at_skipped() {
  skipped_ = feed_.reader().again();
  for (const Record* record = nullptr; (record = skipped_->next()) != nullptr && time_of(*record) < from_;) {
    const auto* event = std::get_if<Event>(record);
    if (event == nullptr || !criteria_.has_process(event->origin)) continue;
    criteria_.verdict(*event->type);
    const bool is_edge = is_begin(event->type->kind) || is_end(event->type->kind);
    if (criteria_.has_thread(event->origin) && containers_ && is_edge)
      containers_->criteria().verdict(*event->type);
  }
}

std::vector<std::string> Selector::misses() {
  TraceReader& reader = feed_.reader();
  if (reached_window_ || (from_ == 0 && to_ == UINT64_MAX)) {
    // What matched only before the window is no mistake.
    if (feed_.has_skipped() && !unmet_criteria().empty()) look_at_skipped();
    std::vector<std::string> messages = unmet_criteria();
    for (const uint32_t subject : container_subjects_) {
      if (!tree_.suspended().contains(subject)) continue;
      messages.push_back(
          fmt::format("--within: spans of '{}' were suspended, as in coroutines, so they take in whatever "
                      "else their threads did meanwhile",
                      base::printable(tree_.subject(subject).name)));
    }
    return messages;
  }
  const uint64_t begin = reader.begin_time();
  const uint64_t end = std::max(begin, reader.end_time());
  return {fmt::format("there is nothing between --from and --to; the trace lasts {}, from {} to {}",
                      base::format_duration(end - begin), format_moment(begin), format_moment(end))};
}

}  // namespace shmtrace::trace
