// Keeps the latest event for each thread state, counter and held lock.
#include "trace/query/in_force.h"

#include <iterator>

#include "trace/model/fields.h"

namespace shmtrace::trace {

template <class Predicate>
void InForce::forget(uint32_t recording, int32_t pid, Predicate is_outdated) {
  auto at = events_.lower_bound({recording, pid});
  while (at != events_.end() && at->first.recording == recording && (pid == 0 || at->first.pid == pid))
    at = is_outdated(at->first.topic, at->second.event.origin) ? events_.erase(at) : std::next(at);
}

void InForce::add(const Event& event, bool selected, uint32_t recording) {
  const EventClass& type = *event.type;
  Key key{recording, event.origin.pid};
  if (type.kind == shm::MarkerKind::kCounter) {
    key = {recording, event.origin.pid, Topic::kCounter, event.origin.image, 0, type.name};
  } else if (is_switch(type)) {
    key.number = uint64_t(event.origin.tid);
  } else {
    if (type.role == Role::kLockAcquire || type.role == Role::kLockRelease)
      add_lock_event(event, selected, recording);
    return;
  }
  events_.erase(key);
  if (selected && type.role != Role::kThreadExit) events_.emplace(key, Deferred(event, true, recording));
}

void InForce::add_lock_event(const Event& event, bool selected, uint32_t recording) {
  if (event.values.empty()) return;
  const Key key{recording, event.origin.pid, Topic::kLock, event.origin.image, event.values[0].bits};
  auto [first, last] = events_.equal_range(key);
  if (event.type->role == Role::kLockRelease) {
    while (last != first) {
      if ((--last)->second.event.origin != event.origin) continue;
      events_.erase(last);
      break;
    }
    return;
  }
  // If the lock is exclusive, any other holder has died, or its release was not recorded.
  const bool shared = is_shared_acquisition(event);
  while (!shared && first != last)
    first = first->second.event.origin != event.origin ? events_.erase(first) : std::next(first);
  if (selected) events_.emplace(key, Deferred(event, true, recording));
}

void InForce::cut(const Gap& gap, uint32_t recording) {
  const bool is_sched = gap.lost_switches();
  if (!is_sched && !gap.lost_markers()) return;
  forget(recording, gap.origin.pid, [&](Topic topic, Origin origin) {
    return (is_sched ? topic == Topic::kSched : topic == Topic::kLock && origin.image == gap.origin.image) &&
           (gap.origin.tid == 0 || origin.tid == gap.origin.tid);
  });
}

void InForce::end_image(Origin origin, uint32_t recording) {
  forget(recording, origin.pid,
         [&](Topic topic, Origin each) { return topic != Topic::kSched && each.image == origin.image; });
}

std::list<Deferred> InForce::take(uint64_t time) {
  std::list<Deferred> taken;
  for (auto& [key, copy] : events_) taken.emplace_back(std::move(copy)).event.time = time;
  events_.clear();
  return taken;
}

}  // namespace shmtrace::trace
