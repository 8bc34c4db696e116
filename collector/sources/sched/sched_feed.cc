// Asks the kernel for a process tree's context switches, and writes them to a trace.
#include "collector/sources/sched/sched_feed.h"

#include <unistd.h>

#include <utility>
#include <vector>

#include "collector/sources/perf/proc_files.h"

namespace shmtrace::collector {
namespace {

PerfEvents open_switch_events(int32_t pid) {
  constexpr uint64_t kLargestRecord = 512;
  perf_event_attr request = software_event(PERF_COUNT_SW_DUMMY);
  request.context_switch = request.task = request.comm = request.mmap = 1;
  // An ordinary user's 'ulimit -l' is left to the profiler.
  const uint64_t size = perf_buffer_share(geteuid() == 0 ? uint64_t{32} << 20 : 0);
  return {pid, {request}, {kLargestRecord, size}, shm::LossCause::kSched};
}

}  // namespace

SchedFeed::SchedFeed(int32_t pid)
    : PerfFeed(kSchedOption, shm::LossCause::kSched), events_(open_switch_events(pid)) {
  // From here on, the kernel reports each new thread and each new name.
  if (pid == 0) return;
  for (const int32_t tid : thread_ids_of(pid)) threads_.adopt(pid, tid);
}

KernelBatch SchedFeed::take(Haste haste) {
  classes_.clear();
  std::vector<trace::Gap> gaps;
  const auto add = [&](const PerfRecord& record) {
    if (const std::optional<TaskChange> change = task_change_of(record)) threads_.add(*change);
    if (record.type == PERF_RECORD_MMAP) threads_.add_mapping(record.pid);
    if (record.type == PERF_RECORD_LOST) threads_.add_loss();
  };
  events_.take(add, gaps, haste == Haste::kLast);
  KernelBatch batch = threads_.take();
  batch.gaps = std::move(gaps);
  return batch;
}

void SchedFeed::write(trace::TraceWriter& writer, const KernelEvent& event) {
  const auto [known, is_new] = classes_.try_emplace(event.marker);
  if (is_new) {
    trace::EventClass type;
    type.name = event.marker;
    known->second = writer.declare(type);
  }
  writer.add(known->second, event.time, {});
}

}  // namespace shmtrace::collector
