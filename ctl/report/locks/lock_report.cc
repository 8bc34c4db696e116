// Follows each lock's holders and waiters through a trace.
#include "ctl/report/locks/lock_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trace/model/fields.h"

namespace shmtrace::ctl {

std::vector<std::pair<Party, uint64_t>> longest_first(const std::map<Party, uint64_t>& parties) {
  std::vector<std::pair<Party, uint64_t>> sorted(parties.begin(), parties.end());
  std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first.first, *a.first.second) <
           std::tie(a.second, b.first.first, *b.first.second);
  });
  return sorted;
}

uint64_t LockFigures::handover_ns() const {
  uint64_t held_ns = unknown_holder_ns;
  for (const auto& [party, ns] : holders) held_ns += ns;
  return is_condition ? 0 : wait_ns - std::min(wait_ns, held_ns);
}

void HoldTimes::add(const HoldTimes& more) {
  holds += more.holds;
  hold_ns += more.hold_ns;
  max_ns = std::max(max_ns, more.max_ns);
}

std::string LockReport::name_of(const Key& lock) const {
  const auto found = locks.find(lock);
  return found == locks.end() || found->second.name.empty() ? fmt::format("{:#x}", lock.second)
                                                            : found->second.name;
}

void LockReport::decide(LockFigures& lock, bool was_free) {
  const uint64_t ns = std::exchange(lock.undecided_ns, 0);
  if (!was_free && !lock.is_condition) lock.unknown_holder_ns += ns;
}

void LockReport::count_hold(const Key& lock, const Holder& holder, uint64_t end) {
  if (!holder.is_timed) return;
  const uint64_t ns = end - std::min(end, holder.since);
  if (holds.size() < kMaxHeldLocks || holds.contains(lock) || locks.contains(lock)) {
    holds[lock][holder.party.second].add({1, ns, ns});
  } else {
    ++untimed_holds;
  }
}

template <class HasEnded>
void LockReport::end_holds(const Key& lock, InUse& use, uint64_t time, HasEnded has_ended) {
  for (const Holder& holder : use.holders) {
    if (has_ended(holder)) count_hold(lock, holder, time);
  }
  std::erase_if(use.holders, has_ended);
}

template <class Change>
void LockReport::update(const Key& lock, uint64_t time, Change change) {
  InUse& use = in_use_[lock];
  const uint64_t elapsed = time - std::exchange(use.counted_until, time);
  const uint64_t waited = use.waiting.size() * elapsed;
  if (waited != 0 && use.holders.empty()) locks[lock].undecided_ns += waited;
  for (size_t i = 0; waited != 0 && i < use.holders.size(); ++i) {
    locks[lock].holders[use.holders[i].party] += waited / use.holders.size();
    if (!on_wait_) continue;
    for (const trace::Origin waiter : use.waiting)
      waits_.at(waiter).holders[use.holders[i].party] += elapsed / use.holders.size();
  }
  change(use);
  if (use.holders.empty() && use.waiting.empty()) in_use_.erase(lock);
}

std::optional<LockReport::Wait> LockReport::end_wait(trace::Origin origin, uint64_t time, bool finished) {
  const auto ended = waits_.find(origin);
  if (ended == waits_.end()) return std::nullopt;
  update(ended->second.lock, time, [&](InUse& use) { std::erase(use.waiting, origin); });
  Wait wait = std::move(waits_.extract(ended).mapped());
  LockFigures& lock = locks[wait.lock];
  ++lock.waits;
  lock.unfinished += finished ? 0 : 1;
  lock.wait_ns += time - wait.since;
  lock.max_ns = std::max(lock.max_ns, time - wait.since);
  lock.waiters[{origin.tid, wait.site}] += time - wait.since;
  return wait;
}

void LockReport::forget(trace::Origin origin, uint64_t time, bool finished) {
  const trace::ImageKey process = trace::image_of(origin);
  std::vector<trace::Origin> waiting;
  for (auto at = waits_.lower_bound({origin.pid, 0, 0}); at != waits_.end() && at->first.pid == origin.pid;
       ++at) {
    if (at->first.image == origin.image && (origin.tid == 0 || at->first.tid == origin.tid))
      waiting.push_back(at->first);
  }
  for (const trace::Origin thread : waiting) end_wait(thread, time, finished);
  for (auto at = in_use_.lower_bound({process, 0}); at != in_use_.end() && at->first.first == process;) {
    const Key lock = at++->first;
    update(lock, time, [&](InUse& use) {
      end_holds(lock, use, time,
                [&](const Holder& holder) { return origin.tid == 0 || holder.party.first == origin.tid; });
    });
  }
}

void LockReport::acquire(const Key& lock, const trace::Event& event) {
  ++acquisitions;
  const int32_t tid = event.origin.tid;
  const bool shared = trace::number_of(event, "shared") != 0;
  update(lock, event.time, [&](InUse& use) {
    const auto is_other = [&](const Holder& holder) { return holder.party.first != tid; };
    // The lock is exclusive, so any other holder has died, or its release was not recorded.
    if (!shared) end_holds(lock, use, event.time, is_other);
    const bool is_timed = times_holds && !reader_.is_context() && std::ranges::all_of(use.holders, is_other);
    use.holders.push_back({{tid, &blame_.site_of(event.stack)}, event.time, is_timed});
  });
  // A reader may have joined other readers, so only a writer proves that the lock was free.
  if (const auto figures = locks.find(lock); figures != locks.end())
    decide(figures->second, std::exchange(figures->second.was_released, false) || !shared);
}

void LockReport::release(const Key& lock, const trace::Event& event) {
  update(lock, event.time, [&](InUse& use) {
    const auto own = std::find_if(use.holders.rbegin(), use.holders.rend(), [&](const Holder& holder) {
      return holder.party.first == event.origin.tid;
    });
    if (own == use.holders.rend()) return;
    const Holder ended = *own;
    use.holders.erase(own.base() - 1);
    count_hold(lock, ended, event.time);
  });
  if (const auto figures = locks.find(lock); figures != locks.end()) {
    decide(figures->second, false);
    figures->second.was_released = true;
  }
}

void LockReport::add_lock_event(const trace::Event& event) {
  const trace::EventClass& type = *event.type;
  const bool is_condition = type.role == trace::Role::kConditionWait;
  const bool is_wait = is_condition || type.role == trace::Role::kLockWait;
  // Any lock event ends the thread's wait. If it is not the wait's own end, the wait was cancelled or left by
  // a jump.
  const std::optional<Wait> ended = end_wait(event.origin, event.time, true);
  if (ended && on_wait_ && !locks[ended->lock].is_condition)
    on_wait_(event.origin, ended->lock, event.time - ended->since, ended->holders);
  if (!trace::starts_with(type, trace::FieldRole::kLock)) return;
  const Key lock{trace::image_of(event.origin), event.values[0].bits};
  if (is_wait && type.kind == shm::MarkerKind::kBegin) {
    locks[lock].name = trace::text_of(event, "name");
    locks[lock].is_condition = is_condition;
    update(lock, event.time, [&](InUse& use) { use.waiting.push_back(event.origin); });
    waits_[event.origin] = {lock, &blame_.site_of(event.stack), event.time};
  } else if (type.role == trace::Role::kLockAcquire) {
    acquire(lock, event);
  } else if (type.role == trace::Role::kLockRelease) {
    release(lock, event);
  }
}

void LockReport::add(const trace::Record& record) {
  if (const auto* gap = std::get_if<trace::Gap>(&record)) {
    if (!gap->lost_markers()) return;
    lost += gap->count;
    return forget(gap->origin, now_ = std::max(now_, gap->begin), true);
  }
  const auto& event = std::get<trace::Event>(record);
  now_ = std::max(now_, event.time);
  if (trace::is_of_lock(*event.type)) add_lock_event(event);
  if (trace::is_note(*event.type)) processes.add_note(event);
  if (trace::ends_image(*event.type)) forget({event.origin.pid, 0, event.origin.image}, now_, false);
}

void LockReport::finish() {
  while (!waits_.empty()) end_wait(waits_.begin()->first, reader_.end_time(now_), false);
  for (const auto& [lock, use] : in_use_) {
    for (const Holder& holder : use.holders) count_hold(lock, holder, reader_.end_time(now_));
  }
  for (auto& [key, lock] : locks) decide(lock, lock.was_released);
}

}  // namespace shmtrace::ctl
