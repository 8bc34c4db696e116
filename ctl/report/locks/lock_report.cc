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

std::string LockReport::name_of(const Key& lock) const {
  const std::string& name = locks.at(lock).name;
  return name.empty() ? fmt::format("{:#x}", lock.second) : name;
}

template <class Change>
void LockReport::update(const Key& lock, uint64_t time, Change change) {
  InUse& use = in_use_[lock];
  const uint64_t elapsed = time - std::exchange(use.counted_until, time);
  const uint64_t waited = use.waiting.size() * elapsed;
  for (size_t i = 0; waited != 0 && i < use.holders.size(); ++i) {
    locks[lock].holders[use.holders[i]] += waited / use.holders.size();
    if (!on_wait_) continue;
    for (const trace::Origin waiter : use.waiting)
      waits_.at(waiter).holders[use.holders[i]] += elapsed / use.holders.size();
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
    update(Key(at++->first), time, [&](InUse& use) {
      std::erase_if(use.holders,
                    [&](const Party& holder) { return origin.tid == 0 || holder.first == origin.tid; });
    });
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
  const int32_t tid = event.origin.tid;
  if (is_wait && type.kind == shm::MarkerKind::kBegin) {
    locks[lock].name = trace::text_of(event, "name");
    locks[lock].is_condition = is_condition;
    update(lock, event.time, [&](InUse& use) { use.waiting.push_back(event.origin); });
    waits_[event.origin] = {lock, &blame_.site_of(event.stack), event.time};
  } else if (type.role == trace::Role::kLockAcquire) {
    ++acquisitions;
    const bool shared = trace::number_of(event, "shared") != 0;
    update(lock, event.time, [&](InUse& use) {
      // The lock is exclusive, so any other holder has died, or its release was not recorded.
      if (!shared) std::erase_if(use.holders, [&](const Party& holder) { return holder.first != tid; });
      use.holders.emplace_back(tid, &blame_.site_of(event.stack));
    });
  } else if (type.role == trace::Role::kLockRelease) {
    update(lock, event.time, [&](InUse& use) {
      const auto own = std::find_if(use.holders.rbegin(), use.holders.rend(),
                                    [&](const Party& holder) { return holder.first == tid; });
      if (own != use.holders.rend()) use.holders.erase(own.base() - 1);
    });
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
}

}  // namespace shmtrace::ctl
