#include "ctl/select/selector.h"

#include <stdexcept>
#include <utility>

#include "collector/cli/units.h"
#include "ctl/select/moment.h"

namespace shmtrace::ctl {

using collector::Event;
using collector::Gap;
using collector::Record;
using shm::MarkerKind;

Selector::Copy::Copy(const Event& original, bool is_context, uint32_t recording)
    : event(original),
      values(original.values.begin(), original.values.end()),
      is_context(is_context),
      recording(recording) {
  size_t size = 1;  // So that an empty string does not turn null.
  for (const shm::FieldValue& value : values) size += value.size;
  bytes.resize(size);
  char* at = bytes.data();
  for (shm::FieldValue& value : values) {
    if (value.data != nullptr) at = std::copy_n(std::exchange(value.data, at), value.size, at);
  }
  event.values = values;
}

Selector::Selector(const Selection& selection, Feed& feed, bool clip)
    : criteria_(selection),
      feed_(feed),
      clip_(clip),
      from_(selection.from.empty() ? 0 : parse_moment("--from", selection.from, feed.reader())),
      to_(selection.to.empty() ? UINT64_MAX : parse_moment("--to", selection.to, feed.reader())),
      min_duration_(selection.min_duration),
      waits_for_ends_(feed.follows() && min_duration_ != 0),
      lookahead_(feed, min_duration_, from_),
      tree_([this](const CallTree::Stay& stay) { ending_at_edge_ ? end_at_edge(stay) : note_end(stay); }) {
  if (from_ > to_)
    throw std::invalid_argument("--from is later than --to: " + format_moment(from_) + " and " +
                                format_moment(to_));
}

const Record* Selector::next() {
  while (queue_.empty() && waiting_ == nullptr) {
    const Record* record = phase_ == Phase::kAfter && open_ == 0 ? nullptr : feed_.next();
    if (record == nullptr) {
      feed_.stop();
      return nullptr;
    }
    waiting_is_context_ = false;
    if (takes(*record)) waiting_ = record;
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

bool Selector::takes(const Record& record) {
  const auto* event = std::get_if<Event>(&record);
  advance_to(event != nullptr ? event->time : std::get<Gap>(record).begin);
  return event != nullptr ? takes(*event) : takes(std::get<Gap>(record));
}

void Selector::advance_to(uint64_t time) {
  if (phase_ == Phase::kBefore && time >= from_) {
    phase_ = Phase::kWithin;
    reached_window_ = time <= to_ || open_ != 0;
    for (; !waits_for_ends_ && !held_.empty(); held_.erase(held_.begin())) {
      Copy& begin = queue_.emplace_back(std::move(held_.begin()->second));
      if (clip_) begin.event.time = from_;
    }
  }
  if (phase_ != Phase::kWithin || time <= to_) return;
  phase_ = Phase::kAfter;
  if (!feed_.follows()) return;
  // There is no waiting to see which threads go on.
  ending_at_edge_ = !waits_for_ends_;
  tree_.finish();
}

bool Selector::takes(const Gap& gap) {
  tree_.cut(gap);
  return phase_ != Phase::kAfter && gap.end >= from_ &&
         (gap.origin.pid == 0 || criteria_.has_process(gap.origin)) &&
         (gap.origin.tid == 0 || criteria_.has_thread(gap.origin));
}

bool Selector::takes(const Event& event) {
  const MarkerKind kind = event.type->kind;
  const bool begins = kind == MarkerKind::kBegin || kind == MarkerKind::kEntry;
  const uint64_t number = begins ? beginnings_++ : 0;
  if (!criteria_.has_process(event.origin)) return false;
  const Criteria::Verdict& verdict = criteria_.verdict(*event.type);
  const bool has_thread = criteria_.has_thread(event.origin);
  if (verdict.is_note) {
    tree_.add(event);
    criteria_.learn(event);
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
  const bool passes = criteria_.passes_filter(event, verdict);
  if (begins) return takes_begin(event, number, passes);
  if (const CallTree::Stay* stay = tree_.add(event)) return takes_end(event, *stay);
  // An end with no beginning has no duration.
  if (min_duration_ != 0 && (kind == MarkerKind::kEnd || kind == MarkerKind::kExit)) return false;
  return passes && phase_ == Phase::kWithin;
}

bool Selector::takes_begin(const Event& begin, uint64_t number, bool passes) {
  const bool early = phase_ == Phase::kBefore;
  const bool kept =
      passes && (feed_.follows() || (min_duration_ == 0 && !early) || lookahead_.lasts(begin, number));
  const uint64_t tag = 2 * number + (kept ? 1 : 0);
  tree_.add(begin, tag);
  if (!kept) return false;
  ++open_;
  if (!early && !waits_for_ends_) return true;
  held_.try_emplace(tag, begin, early, feed_.reader().recording());
  return false;
}

bool Selector::takes_end(const Event& end, const CallTree::Stay& stay) {
  const bool kept = stay.tag % 2 != 0 && phase_ == Phase::kWithin &&
                    (!waits_for_ends_ || end.time - stay.begin >= min_duration_);
  if (kept && waits_for_ends_) queue_.push_back(std::move(held_.at(stay.tag)));
  note_end(stay);
  return kept;
}

void Selector::note_end(const CallTree::Stay& stay) {
  if (stay.tag % 2 == 0) return;
  --open_;
  held_.erase(stay.tag);
}

void Selector::end_at_edge(const CallTree::Stay& stay) {
  note_end(stay);
  if (stay.tag % 2 == 0) return;
  const CallTree::Subject& subject = tree_.subject(stay.subject);
  collector::EventClass type;
  type.name = subject.name;
  type.kind = subject.is_function ? MarkerKind::kExit : MarkerKind::kEnd;
  collector::TraceReader& reader = feed_.reader();
  const Event end{stay.origin, to_, &reader.intern(std::move(type)), {}, tree_.function(stay.subject)};
  queue_.emplace_back(end, true, reader.recording_of(stay.origin));
}

std::vector<std::string> Selector::misses() const {
  collector::TraceReader& reader = feed_.reader();
  if (reached_window_ || (from_ == 0 && to_ == UINT64_MAX)) return criteria_.misses();
  const uint64_t begin = reader.begin_time();
  const uint64_t end = std::max(begin, reader.end_time());
  return {"there is nothing between --from and --to; the trace lasts " +
          collector::format_duration(end - begin) + ", from " + format_moment(begin) + " to " +
          format_moment(end)};
}

}  // namespace shmtrace::ctl
