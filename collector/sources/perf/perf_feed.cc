// Writes the kernel's events thread by thread, each chunk with its own names.
#include "collector/sources/perf/perf_feed.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "collector/drain/notes.h"

namespace shmtrace::collector {
namespace {

constexpr size_t kMostHistoryBytes = size_t{32} << 20;
constexpr size_t kMostHistoryGaps = 4096;
constexpr size_t kMostNamedThreads = 65536;

}  // namespace

KernelBatch PerfFeed::next_batch(Haste haste) {
  KernelBatch batch = take(haste);
  for (const auto& [pid, name] : batch.escaped) {
    if (!escaped_names_.insert(name).second) continue;
    base::log_warning(
        fmt::format("{} ends early for process {} ({}): the kernel stops following one that executes a "
                    "setuid, setgid or unreadable program",
                    option_, name, pid));
  }
  own_ids_.translate(batch);
  return batch;
}

Tally PerfFeed::drain(trace::TraceWriter& writer, bool last) {
  return write_batch(writer, next_batch(last ? Haste::kLast : Haste::kWhenDue));
}

void PerfFeed::keep() { add_to_history(next_batch(Haste::kWhenDue)); }

void PerfFeed::add_to_history(KernelBatch batch) {
  const auto overwrite = [&](uint64_t begin, uint64_t end, uint64_t count) {
    overwritten_ = {{},
                    overwritten_.count == 0 ? begin : overwritten_.begin,
                    std::max(overwritten_.end, end),
                    overwritten_.count + count,
                    shm::name_of(cause_)};
  };
  for (KernelEvent& event : batch.events) {
    history_bytes_ += size_of(event);
    history_.push_back(std::move(event));
  }
  for (; history_bytes_ > kMostHistoryBytes; history_.pop_front()) {
    const KernelEvent& oldest = history_.front();
    history_bytes_ -= size_of(oldest);
    if (oldest.marker != nullptr) overwrite(oldest.time, oldest.time, 1);
  }
  history_gaps_.insert(history_gaps_.end(), batch.gaps.begin(), batch.gaps.end());
  for (; history_gaps_.size() > kMostHistoryGaps; history_gaps_.pop_front())
    overwrite(history_gaps_.front().begin, history_gaps_.front().end, history_gaps_.front().count);
}

Tally PerfFeed::write_kept(trace::TraceWriter& writer, Window window) {
  add_to_history(next_batch(Haste::kNow));
  const auto overlaps = [&](uint64_t begin, uint64_t end) {
    return end >= window.from && begin <= window.until;
  };
  KernelBatch batch;
  for (const KernelEvent& event : history_) {
    if (overlaps(event.time - event.duration_ns, event.time)) batch.events.push_back(event);
  }
  for (const trace::Gap& gap : history_gaps_) {
    if (overlaps(gap.begin, gap.end)) batch.gaps.push_back(gap);
  }
  if (overwritten_.count != 0 && overlaps(overwritten_.begin, overwritten_.end))
    batch.gaps.push_back(overwritten_);
  return write_batch(writer, std::move(batch));
}

void PerfFeed::begin_thread(trace::TraceWriter& writer, const KernelEvent& first) {
  const bool is_new_process = introduced_.insert(first.pid).second;
  if (is_new_process && first.tid != first.pid && first.names != nullptr &&
      !first.names->of_process.empty()) {
    writer.begin_run({first.pid, first.pid, 0}, 0, 0);
    Notes(writer).thread_name(first.time, first.names->of_process);
    writer.end_run();
  }
  writer.begin_run({first.pid, first.tid, 0}, 0, 0);
  if (is_new_process) introduce_process(writer, first.time);
}

Tally PerfFeed::write_batch(trace::TraceWriter& writer, KernelBatch batch) {
  if (std::exchange(chunk_, writer.chunk()) != chunk_ || named_.size() > kMostNamedThreads) {
    introduced_.clear();
    named_.clear();
  }
  const auto thread_of = [](const KernelEvent& event) { return std::pair(event.pid, event.tid); };
  std::vector<KernelEvent>& events = batch.events;
  if (!std::ranges::is_sorted(events, {}, thread_of)) std::ranges::stable_sort(events, {}, thread_of);

  Tally tally;
  for (auto each = events.begin(); each != events.end();) {
    const auto thread = thread_of(*each);
    std::shared_ptr<const ThreadNames>& named = named_[thread];
    for (begin_thread(writer, *each); each != events.end() && thread_of(*each) == thread; ++each) {
      if (each->names != nullptr && each->names != named) {
        named = each->names;
        Notes(writer).thread_name(each->time, named->own);
      }
      if (each->marker == nullptr) continue;
      write(writer, *each);
      ++tally.kept;
    }
    writer.end_run();
  }
  for (const trace::Gap& gap : batch.gaps) {
    writer.add_gap(gap);
    tally.lost[static_cast<size_t>(cause_)] += gap.count;
  }
  return tally;
}

}  // namespace shmtrace::collector
