// Numbers the events of snapshots by their ranges, and drops the copies.
#include "trace/ctf/joined_snapshots.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "shm/text.h"

namespace shmtrace::trace {
namespace {

/// Each snapshot converts ticks to time on its own, so two timestamps of one event may be this far apart.
constexpr uint64_t kMostSkewNs = 10'000;
/// An event waits no longer than this for its predecessor, which a damaged trace may lack.
constexpr uint64_t kLongestHoldNs = 10 * kMostSkewNs;

}  // namespace

std::vector<size_t> group_by_common_events(std::span<const std::vector<EventRange>> traces) {
  std::vector<std::tuple<std::pair<uint64_t, uint32_t>, uint64_t, uint64_t, size_t>> held;
  for (size_t trace = 0; trace < traces.size(); ++trace) {
    for (const EventRange& range : traces[trace]) {
      if (range.cause.empty())
        held.emplace_back(std::pair(range.ring, range.writer), range.first, range.first + range.count, trace);
    }
  }
  std::ranges::sort(held);
  std::vector<size_t> groups(traces.size());
  std::iota(groups.begin(), groups.end(), 0);
  uint64_t reach = 0;
  for (size_t i = 0; i < held.size(); ++i) {
    const auto& [writer, first, end, trace] = held[i];
    const bool overlaps = i != 0 && writer == std::get<0>(held[i - 1]) && first < reach;
    reach = overlaps ? std::max(reach, end) : end;
    if (!overlaps) continue;
    const size_t one = groups[trace];
    const size_t other = groups[std::get<3>(held[i - 1])];
    if (one != other) std::ranges::replace(groups, std::max(one, other), std::min(one, other));
  }
  return groups;
}

void JoinedSnapshots::add_part(size_t part, std::vector<EventRange> ranges) {
  std::map<Origin, Thread>& threads = parts_[part];
  for (EventRange& range : ranges) {
    Writer& writer =
        writers_[{range.ring, range.writer, range.writer == EventRange::kNoWriter ? range.cause : ""}];
    if (!range.cause.empty()) {
      writer.lost.emplace_back(part, std::move(range));
      continue;
    }
    const uint64_t end = range.first + range.count;
    Writer::Stretch& stretch = writer.held[range.first];
    if (end > stretch.end_number) stretch = {end, range.begin, range.end};
    Thread& thread = threads[range.origin];
    if (range.times.empty()) thread.usual.push_back({&writer, range.first, end});
    for (uint64_t number = range.first; const uint64_t time : range.times) {
      thread.by_time.emplace(time, Numbers{&writer, number, number + 1});
      ++number;
    }
  }
}

void JoinedSnapshots::find_gaps() {
  for (auto& [key, writer] : writers_) {
    for (auto at = writer.held.begin(); at != writer.held.end();) {
      const auto after = std::next(at);
      if (after == writer.held.end() || after->first > at->second.end_number) {
        at = after;
        continue;
      }
      if (after->second.end_number > at->second.end_number)
        at->second = {after->second.end_number, at->second.begin, after->second.end};
      writer.held.erase(after);
    }
    find_gaps_of(writer);
  }
}

// Makes a gap of each part of a writer's lost ranges that no snapshot holds and no earlier gap covers. The
// gap's times are narrowed to the held events on either side.
void JoinedSnapshots::find_gaps_of(Writer& writer) {
  std::ranges::sort(writer.lost, {},
                    [](const auto& lost) { return std::pair(lost.second.first, lost.second.count); });
  uint64_t number = 0;
  uint64_t time = 0;
  auto held = writer.held.begin();
  for (const auto& [part, range] : writer.lost) {
    const uint64_t end = range.first + range.count;
    for (number = std::max(number, range.first); number < end;) {
      if (held != writer.held.end() && held->first <= number) {
        number = std::max(number, held->second.end_number);
        time = (held++)->second.end;
        continue;
      }
      const bool is_cut = held != writer.held.end() && held->first < end;
      const uint64_t begin = std::max(time, range.begin);
      const uint64_t count = (is_cut ? held->first : end) - number;
      time = std::max(begin, is_cut ? held->second.begin : range.end);
      gaps_.emplace(begin, std::pair(part, Gap{range.origin, begin, time, count, range.cause}));
      number += count;
    }
  }
  writer.lost.clear();
}

uint64_t JoinedSnapshots::Writer::awaited() const {
  const auto after = held.upper_bound(next);
  const bool is_held = after != held.begin() && next < std::prev(after)->second.end_number;
  return is_held || after == held.end() ? next : after->first;
}

bool JoinedSnapshots::holds_back(const Record& record, size_t part) {
  now_ = std::max(now_, time_of(record));
  const auto threads = parts_.find(part);
  if (&record == &given_ || threads == parts_.end()) return false;
  const auto* event = std::get_if<Event>(&record);
  if (const auto* gap = std::get_if<Gap>(&record))
    return !(gap->lost_switches() || gap->lost_samples()) ||
           is_repeated_from_kernel(gap->origin, gap->begin, part);
  if (is_of_kernel(*event->type)) return is_repeated_from_kernel(event->origin, event->time, part);
  if (!is_counted(*event->type) || event->type->restated) return is_repeated_note(*event, part);

  Thread& thread = threads->second[event->origin];
  Numbers numbers{};
  if (const auto listed = thread.by_time.lower_bound(event->time);
      listed != thread.by_time.end() && listed->first == event->time) {
    numbers = thread.by_time.extract(listed).mapped();
  } else if (!thread.usual.empty()) {
    numbers = thread.usual.front();
    if (++thread.usual.front().next == numbers.end) thread.usual.pop_front();
  } else {
    return false;
  }
  Writer& writer = *numbers.writer;
  if (numbers.next == writer.awaited()) {
    writer.next = numbers.next + 1;
    return false;
  }
  if (numbers.next >= writer.next) early_.push_back({&writer, numbers.next, part, EventCopy(*event)});
  return true;
}

// The kernel's records have no numbers, but their times are the same in every snapshot.
bool JoinedSnapshots::is_repeated_from_kernel(Origin origin, uint64_t time, size_t part) {
  if (std::exchange(kernel_time_, time) != time) kernel_parts_.clear();
  return kernel_parts_.try_emplace(origin, part).first->second != part;
}

bool JoinedSnapshots::is_repeated_note(const Event& note, size_t part) {
  while (!recent_notes_.empty() && recent_notes_.front().time + kMostSkewNs < note.time)
    recent_notes_.pop_front();
  uint64_t hash = shm::kHashSeed;
  for (const shm::FieldValue& value : note.values)
    hash = value.data != nullptr ? shm::hash_bytes({value.data, value.size}, hash)
                                 : shm::hash_word(value.bits, hash);
  const bool is_repeat = std::ranges::any_of(recent_notes_, [&](const RecentNote& recent) {
    return recent.type == note.type && recent.origin == note.origin && recent.values_hash == hash &&
           recent.part != part;
  });
  if (!is_repeat) recent_notes_.push_back({note.type, note.origin, note.time, hash, part});
  return is_repeat;
}

const Record* JoinedSnapshots::next_before(uint64_t time, size_t& part) {
  std::erase_if(early_, [](const Early& early) { return early.number < early.writer->next; });
  auto due = std::ranges::find_if(early_,
                                  [](const Early& early) { return early.number == early.writer->awaited(); });
  if (due == early_.end() && !early_.empty() && early_.front().event.time + kLongestHoldNs < time)
    due = early_.begin();
  if (due != early_.end()) {
    due->writer->next = due->number + 1;
    part = due->part;
    given_event_ = std::move(due->event);
    given_event_.time = now_;
    early_.erase(due);
    given_ = given_event_;
    return &given_;
  }
  if (gaps_.empty() || gaps_.begin()->first >= time) return nullptr;
  std::tie(part, given_) = std::move(gaps_.extract(gaps_.begin()).mapped());
  return &given_;
}

}  // namespace shmtrace::trace
