// Keeps the places of open beginnings, counters' values, threads' states and held locks.
#include "trace/seek/needed_places.h"

#include "trace/model/fields.h"

namespace shmtrace::trace {
namespace {

// Stands in `latest_` for a counter's name, to give the key of a thread's last context switch.
constexpr std::string_view kSwitchName;

}  // namespace

void NeededPlaces::close(const CallTree::Slice& slice) {
  if (slice.unpaired == Unpaired::kIdReused) reused_ = open_[slice.tag];
  open_[slice.tag].reset();
  spare_tags_.push_back(slice.tag);
}

void NeededPlaces::add(const Event& event, const Place& place) {
  const EventClass& type = *event.type;
  reused_.reset();
  const CallTree::Slice* slice = tree_.add(event);
  if (is_async(type) && (reused_ || !shared_ids_.empty())) add_async(event, place);
  if (slice != nullptr) return close(*slice);
  if (is_begin(type.kind)) {
    if (spare_tags_.empty()) {
      spare_tags_.push_back(open_.size());
      open_.emplace_back();
    }
    open_[spare_tags_.back()] = place;
    tree_.set_tag(spare_tags_.back());
    spare_tags_.pop_back();
  } else if (type.kind == shm::MarkerKind::kCounter) {
    latest_[{event.origin, type.name}] = place;
  } else if (type.role == Role::kThreadExit) {
    latest_.erase({event.origin, kSwitchName});
  } else if (is_switch(type)) {
    latest_[{event.origin, kSwitchName}] = place;
  } else if (type.role == Role::kLockAcquire || type.role == Role::kLockRelease) {
    if (!event.values.empty()) add_lock_event(event, place);
  } else if (ends_image(type)) {
    const int32_t pid = event.origin.pid;
    for (auto at = latest_.lower_bound({{pid, 0, 0}, ""}); at != latest_.end() && at->first.first.pid == pid;)
      at = at->first.first.image == event.origin.image && at->first.second != kSwitchName ? latest_.erase(at)
                                                                                          : std::next(at);
    locks_.erase(locks_.lower_bound({pid, event.origin.image, 0}),
                 locks_.upper_bound({pid, event.origin.image, UINT64_MAX}));
  }
}

// Keeps the events that leave an id shared, so that a reader who replays them distrusts it too. They may stay
// after a gap has cleared the id: a reader applies all gaps, so it clears the id as well.
void NeededPlaces::add_async(const Event& event, const Place& place) {
  const AsyncId id{event.origin.pid, event.origin.image, event.type->name, event.values[0].bits};
  std::vector<AsyncEvent>& events = shared_ids_[id];
  shared_id_events_ -= events.size();
  if (!tree_.is_id_shared()) return static_cast<void>(shared_ids_.erase(id));
  const bool ends = event.type->role == Role::kAsyncEnd;
  if (events.empty() && reused_) events.push_back({*reused_, false});
  // In "end, begin, end", the last two leave the id as they found it, so neither is kept.
  if (ends && events.size() >= 2 && !events.back().is_end && events.end()[-2].is_end) {
    events.pop_back();
  } else {
    events.push_back({place, ends});
  }
  shared_id_events_ += events.size();
}

// An exclusive acquisition also shows that other threads' holds on the lock are over. So while another thread
// seems to hold it, each thread's last acquisition stays after its release, together with that release.
void NeededPlaces::add_lock_event(const Event& event, const Place& place) {
  const LockKey key{event.origin.pid, event.origin.image, event.values[0].bits};
  const int32_t tid = event.origin.tid;
  if (event.type->role == Role::kLockAcquire) {
    locks_.emplace(key, LockEvent{tid, is_shared_acquisition(event), place, std::nullopt});
    return;
  }
  const auto [first, last] = locks_.equal_range(key);
  auto own = last;
  size_t held = 0;
  for (auto at = first; at != last; ++at) {
    if (at->second.released) continue;
    ++held;
    if (at->second.tid == tid) own = at;
  }
  if (own == last) return;
  if (held == 1) return static_cast<void>(locks_.erase(key));
  own->second.released = place;
  for (auto at = first; at != own;) {
    const LockEvent& earlier = at->second;
    const bool is_outdated =
        earlier.tid == tid && earlier.released && (earlier.is_shared || !own->second.is_shared);
    at = is_outdated ? locks_.erase(at) : std::next(at);
  }
}

std::vector<Place> NeededPlaces::all() const {
  std::vector<Place> places;
  for (const std::optional<Place>& open : open_) {
    if (open) places.push_back(*open);
  }
  for (const auto& [id, events] : shared_ids_) {
    for (const AsyncEvent& event : events) places.push_back(event.place);
  }
  for (const auto& [key, place] : latest_) places.push_back(place);
  for (const auto& [key, lock] : locks_) {
    places.push_back(lock.acquired);
    if (lock.released) places.push_back(*lock.released);
  }
  return places;
}

}  // namespace shmtrace::trace
