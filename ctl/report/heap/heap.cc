// Tracks an image's live blocks and its peak.
#include "ctl/report/heap/heap.h"

#include <utility>

namespace shmtrace::ctl {
namespace {

// Timestamps from two CPUs may be this far out of order, so a release may come just after its address is
// reused.
constexpr uint64_t kDisorderNs = 2000;

}  // namespace

void HeapFigures::add(const HeapFigures& more) {
  allocated += more.allocated;
  live += more.live;
  at_middle += more.at_middle;
  peak_bytes += more.peak_bytes;
}

// Call before a stack's figures change. If the heap has peaked since they last changed, its live bytes are
// its share of that peak.
void Heap::note_peak(StackFigures& figures) const {
  if (std::exchange(figures.peaks_seen, peaks_) != peaks_) figures.peak_bytes = figures.live.bytes;
}

void Heap::change_live(StackFigures& figures, const trace::HeapAmount& by) {
  note_peak(figures);
  figures.live += by;
  live_bytes_ += by.bytes;
  if (live_bytes_ <= peak_bytes_) return;
  peak_bytes_ = live_bytes_;
  ++peaks_;
}

void Heap::allocate(uint64_t address, uint64_t size, uint64_t interval, const trace::Stack* stack,
                    uint64_t time) {
  const Block block{size, interval, &stacks_[stack]};
  if (const auto [place, is_new] = blocks_.try_emplace(address, block); !is_new) {
    const Block older = std::exchange(place->second, block);
    change_live(*older.figures, -older.amount());
    std::erase_if(reused_at_, [&](const auto& entry) { return time - entry.second > kDisorderNs; });
    reused_at_[address] = time;
    ++unseen_releases_;
  }
  const trace::HeapAmount amount = block.amount();
  block.figures->allocated += amount;
  change_live(*block.figures, amount);
}

bool Heap::release(uint64_t address, uint64_t time) {
  if (const auto reused = reused_at_.extract(address); reused && time - reused.mapped() <= kDisorderNs) {
    --unseen_releases_;
    return true;
  }
  const auto block = blocks_.extract(address);
  if (block) change_live(*block.mapped().figures, -block.mapped().amount());
  return !block.empty();
}

bool Heap::start_moving(int32_t tid, uint64_t address, uint64_t time) {
  moving_.erase(tid);
  if (const auto block = blocks_.find(address); block != blocks_.end()) moving_.emplace(tid, *block);
  return release(address, time);
}

void Heap::end_moving(int32_t tid, bool failed) {
  const auto moved = moving_.extract(tid);
  if (!moved || !failed || !blocks_.insert(moved.mapped()).second) return;
  const Block& block = moved.mapped().second;
  change_live(*block.figures, block.amount());
}

void Heap::mark_middle() {
  for (auto& [stack, figures] : stacks_) figures.at_middle = figures.live;
}

Heap::Stacks Heap::take_stacks() {
  for (auto& [stack, figures] : stacks_) note_peak(figures);
  blocks_ = decltype(blocks_)();
  moving_.clear();
  return std::exchange(stacks_, {});
}

}  // namespace shmtrace::ctl
