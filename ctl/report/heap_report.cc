#include "ctl/report/heap_report.h"

#include <utility>

namespace shmtrace::ctl {
namespace {

// Two processors' readings of the counter may be this far out of order.
constexpr uint64_t kDisorderNs = 2000;

enum class Step : uint8_t { kNone, kAllocate, kRelease, kStartMoving, kMove };

// A program may have markers of its own with these names.
Step step_of(const trace::EventClass& type) {
  if (!trace::starts_with(type, trace::FieldRole::kBlock)) return Step::kNone;
  if (type.role == trace::Role::kFree) return Step::kRelease;
  if (type.role == trace::Role::kReallocStart) return Step::kStartMoving;
  if (!trace::has_stack(type) || type.fields[1].role != trace::FieldRole::kSize) return Step::kNone;
  return type.role == trace::Role::kRealloc ? Step::kMove : Step::kAllocate;
}

}  // namespace

// A site that has not changed since the latest peak still has the bytes that it had then.
void Heap::note_peak(SiteFigures& site) const {
  if (std::exchange(site.peaks_seen, peaks_) != peaks_) site.peak_bytes = site.live_bytes;
}

void Heap::count(const Block& block, int64_t by) {
  note_peak(*block.site);
  for (HeapFigures* figures : {static_cast<HeapFigures*>(block.site), &total_}) {
    figures->live_blocks += by;
    figures->live_bytes += by * block.size;
  }
  if (total_.live_bytes <= total_.peak_bytes) return;
  total_.peak_bytes = total_.live_bytes;
  ++peaks_;
}

void Heap::allocate(uint64_t address, uint64_t size, const Site& site, const trace::Stack* stack,
                    uint64_t time) {
  const Block block{size, &sites_[&site], stack};
  for (HeapFigures* figures : {static_cast<HeapFigures*>(block.site), &total_}) {
    ++figures->calls;
    figures->bytes += size;
  }
  if (const auto [place, is_new] = blocks_.try_emplace(address, block); !is_new) {
    count(std::exchange(place->second, block), -1);
    std::erase_if(reused_at_, [&](const auto& entry) { return time - entry.second > kDisorderNs; });
    reused_at_[address] = time;
    ++unseen_releases_;
  }
  count(block, 1);
}

void Heap::release(uint64_t address, uint64_t time) {
  if (const auto reused = reused_at_.extract(address); reused && time - reused.mapped() <= kDisorderNs) {
    --unseen_releases_;
    return;
  }
  // One that is unknown is from before the trace, or from a parent.
  if (const auto block = blocks_.extract(address)) count(block.mapped(), -1);
}

void Heap::start_moving(int32_t tid, uint64_t address, uint64_t time) {
  moving_.erase(tid);
  if (const auto block = blocks_.find(address); block != blocks_.end()) moving_.emplace(tid, *block);
  release(address, time);
}

void Heap::end_moving(int32_t tid, bool failed) {
  const auto moved = moving_.extract(tid);
  if (moved && failed && blocks_.insert(moved.mapped()).second) count(moved.mapped().second, 1);
}

void Heap::sum_stacks() {
  std::map<SiteFigures*, std::unordered_map<const trace::Stack*, LiveStack>> sums;
  for (const auto& [address, block] : blocks_) {
    LiveStack& sum = sums[block.site][block.stack];
    ++sum.blocks;
    sum.bytes += block.size;
  }
  for (const auto& [site, by_stack] : sums) {
    for (const auto& [stack, sum] : by_stack)
      site->stacks.push_back({frames_from_site(stack), sum.blocks, sum.bytes});
    keep_largest(site->stacks);
  }
}

void Heap::finish() {
  sum_stacks();
  for (auto& [site, figures] : sites_) note_peak(figures);
  blocks_ = decltype(blocks_)();
}

HeapReport::HeapReport(trace::SelectedReader& reader) {
  std::unordered_map<const trace::EventClass*, Step> steps;
  while (const trace::Record* record = reader.next()) {
    const auto* event = std::get_if<trace::Event>(record);
    if (event == nullptr) {
      const auto& gap = std::get<trace::Gap>(*record);
      if (gap.lost_markers()) lost[trace::process_of(gap.origin)] += gap.count;
      continue;
    }
    const trace::ProcessKey process = trace::process_of(event->origin);
    const auto [known, is_new] = steps.try_emplace(event->type);
    if (is_new) known->second = step_of(*event->type);
    const Step step = known->second;
    if (step == Step::kNone) {
      if (roster.add(*event) && roster.process(process).fate != trace::Roster::Fate::kRunning &&
          heaps.contains(process))
        heaps[process].finish();
      continue;
    }
    Heap& heap = heaps[process];
    const uint64_t address = event->values[0].bits;
    if (step == Step::kRelease) heap.release(address, event->time);
    if (step == Step::kStartMoving) heap.start_moving(event->origin.tid, address, event->time);
    // A realloc to size 0 frees, and returns null.
    if (step == Step::kMove) heap.end_moving(event->origin.tid, address == 0 && event->values[1].bits != 0);
    if ((step == Step::kMove || step == Step::kAllocate) && address != 0)
      heap.allocate(address, event->values[1].bits, blame.site_of(event->stack), event->stack, event->time);
  }
  std::erase_if(heaps, [](const auto& entry) { return entry.second.total().calls == 0; });
  for (auto& [process, heap] : heaps) heap.finish();
}

}  // namespace shmtrace::ctl
