// Tracks each image's live blocks, and sums them by site.
#include "ctl/report/heap/heap_report.h"

#include <utility>

namespace shmtrace::ctl {
namespace {

// Timestamps from two CPUs may be this far out of order, so a release may come just after its address is
// reused.
constexpr uint64_t kDisorderNs = 2000;

enum class Step : uint8_t { kNone, kAllocate, kRelease, kStartMoving, kMove };

// Checks the fields as well as the role, because a program may have markers of its own with these names.
Step step_of(const trace::EventClass& type) {
  if (!trace::starts_with(type, trace::FieldRole::kBlock)) return Step::kNone;
  if (type.role == trace::Role::kFree) return Step::kRelease;
  if (type.role == trace::Role::kReallocStart) return Step::kStartMoving;
  if (!trace::has_stack(type) || type.fields[1].role != trace::FieldRole::kSize) return Step::kNone;
  return type.role == trace::Role::kRealloc ? Step::kMove : Step::kAllocate;
}

}  // namespace

// Call before a site changes. If the heap has peaked since the site last changed, its live bytes are its
// share of that peak.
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
  // An unknown block was allocated before the trace began, or by the parent before a fork.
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

bool HeapReport::may_release(const trace::EventClass& type) {
  return step_of(type) != Step::kNone && step_of(type) != Step::kAllocate;
}

void HeapReport::add(const trace::Record& record) {
  const auto* event = std::get_if<trace::Event>(&record);
  if (event == nullptr) {
    const auto& gap = std::get<trace::Gap>(record);
    if (gap.lost_markers()) lost[trace::image_of(gap.origin)] += gap.count;
    return;
  }
  const trace::ImageKey image = trace::image_of(event->origin);
  if (trace::is_note(*event->type)) {
    processes.add_note(*event);
    if (trace::ends_image(*event->type) && heaps.contains(image)) heaps[image].finish();
  }
  const Step step = step_of(*event->type);
  if (step == Step::kNone) return;
  Heap& heap = heaps[image];
  const uint64_t address = event->values[0].bits;
  if (step == Step::kRelease) heap.release(address, event->time);
  if (step == Step::kStartMoving) heap.start_moving(event->origin.tid, address, event->time);
  // A realloc that returns null has failed, unless the size was 0: then it has freed the block.
  if (step == Step::kMove) heap.end_moving(event->origin.tid, address == 0 && event->values[1].bits != 0);
  if ((step == Step::kMove || step == Step::kAllocate) && address != 0 && !reader_.is_context())
    heap.allocate(address, event->values[1].bits, blame_.site_of(event->stack), event->stack, event->time);
}

void HeapReport::finish() {
  std::erase_if(heaps, [](const auto& entry) { return entry.second.total().calls == 0; });
  for (auto& [image, heap] : heaps) heap.finish();
}

}  // namespace shmtrace::ctl
