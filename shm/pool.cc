// Chooses, claims, backs and recycles sub-buffers.
#include "shm/pool.h"

#include <sys/mman.h>

#include <bit>

#include "shm/kill_point.h"

namespace shmtrace::shm {
namespace {

using enum SubBufferState;
using Removal = FullQueue::Removal;

constexpr unsigned kMiddleSizeLog2 = 15;
// The cap on what threads hold of each size. That on large ones is at least kHeldCount of them.
constexpr uint64_t kHeldBytes = uint64_t{16} << 20;
constexpr uint64_t kHeldCount = 8;
// A thread with such a streak gets the middle size even beyond the cap, so idle threads cannot slow it down.
constexpr uint64_t kLongStreak = uint64_t{8} << kMiddleSizeLog2;
// A fresh sub-buffer is backed this much at a time, so that no one event pays for all of it.
constexpr uint64_t kBackingStep = 8192;
// While the ring is within its budget, one claim recycles no more than this.
constexpr int kMostRecycled = 32;

constexpr uint64_t bytes_of(unsigned size_log2) { return uint64_t{1} << size_log2; }
unsigned least_size_log2(uint64_t bytes) {
  return std::max<unsigned>(std::bit_width(bytes - 1), kSmallSizeLog2);
}

uint64_t next_stamp(const Segment& segment) { return segment.header().stamp.fetch_add(1) + 1; }

bool change_word(const Segment& segment, uint32_t index, SubBufferWord from, SubBufferWord to) {
  return segment.word(index).compare_exchange_strong(from.bits, to.bits);
}

bool is_still_full(const Segment& segment, const FullQueue::Front& front) {
  return segment.word(front.node - 1).load() == front.delivered.bits;
}

uint64_t offset_of(const Segment& segment, uint32_t index) {
  return segment.sub_buffer(index).offset.load(std::memory_order_relaxed);
}

}  // namespace

uint64_t take_data(const Segment& segment, uint64_t size, uint64_t limit) {
  const uint64_t room = std::min(limit, segment.layout().size) - segment.layout().data;
  uint64_t used = segment.header().data_used.load();
  do {
    if (used > room || size > room - used) return 0;
  } while (!segment.header().data_used.compare_exchange_weak(used, used + size));
  return segment.layout().data + used;
}

bool free_sub_buffer(const Segment& segment, uint32_t index, SubBufferWord word) {
  return change_word(segment, index, word, word.with(kFree));
}

void Pool::start(const Segment& segment, Backing& backing) {
  segment_ = &segment;
  backing_ = &backing;
  for (Spares& spares : spares_) {
    spares.backed.clear();
    spares.unbacked.clear();
  }
  for (Ring& ring : rings_) {
    ring.full.clear();
    for (auto& bytes : ring.held_bytes) bytes.store(0, std::memory_order_relaxed);
  }
}

// Rings that together would overfill the data share three quarters of it. The rest is for held sub-buffers.
uint64_t Pool::budget_of(const RingSettings& settings) const {
  const uint64_t room = backing_->window(Part::kData).size() / 4 * 3;
  uint64_t asked = 0;
  for (const RingHeader& ring : segment_->header().rings) {
    if (ring.session.load(std::memory_order_relaxed) != 0)
      asked += ring.settings.load(std::memory_order_relaxed).budget();
  }
  asked = std::max(asked, settings.budget());
  return asked <= room ? settings.budget() : (settings.budget() >> 12) * room / (asked >> 12);
}

Pool::Size Pool::size_for(const ClaimRequest& request) const {
  // A small segment still has room for many threads and some history.
  const uint64_t room = backing_->window(Part::kData).size();
  const unsigned largest = modest_.load(std::memory_order_relaxed) ? kMiddleSizeLog2 : kMaxSizeLog2;
  const unsigned large = std::clamp<unsigned>(request.settings.subbuf_size_log2, kSmallSizeLog2,
                                              std::min(least_size_log2(room / 32 + 1), largest));
  const unsigned middle = std::min(large, kMiddleSizeLog2);
  const auto within = [&](Grade grade, unsigned size_log2, uint64_t cap) {
    const uint64_t held = rings_[request.ring].held_bytes[grade].load(std::memory_order_relaxed);
    return held + bytes_of(size_log2) <= std::min(cap, room / 8);
  };

  const unsigned needed = least_size_log2(request.bytes);
  if (needed > middle || (request.streak >= bytes_of(middle) && large > middle)) {
    const unsigned wanted = std::max(large, needed);
    if (within(kLarge, wanted, std::max(kHeldBytes, kHeldCount * bytes_of(large))))
      return {wanted, kLarge, false};
    if (needed > middle) return {needed, kLarge, true};
  }
  const bool may_hold_middle =
      within(kMiddle, middle, request.streak >= kLongStreak ? UINT64_MAX : kHeldBytes);
  if (may_hold_middle && (needed > kSmallSizeLog2 || request.streak != 0)) return {middle, kMiddle, false};
  return {needed, kSmall, needed > kSmallSizeLog2};
}

void Pool::recycle(const FullQueue::Front& front) {
  if (free_sub_buffer(*segment_, front.node - 1, front.delivered)) SHMTRACE_KILL_POINT("writer.evicted");
  spares_of(front.delivered.size_log2()).backed.push(nodes_, front.node);
}

// Recycles what a tool has freed and, with `overwrite`, the oldest of what exceeds the budget. Returns the
// bytes that are still full.
uint64_t Pool::collect(unsigned ring, uint64_t budget, bool overwrite) {
  FullQueue& queue = rings_[ring].full;
  for (int recycled = 0;; ++recycled) {
    const FullQueue::Front front = queue.front(nodes_);
    if (front.node == 0 || (recycled >= kMostRecycled && front.bytes <= budget)) return front.bytes;
    const bool full = is_still_full(*segment_, front);
    // The newest stays, even if one event made it larger than the budget.
    if (full && (!overwrite || front.bytes <= std::max(budget, front.delivered.size()))) return front.bytes;
    const Removal removal = queue.remove(nodes_, front);
    if (removal == Removal::kDone) recycle(front);
    if (removal == Removal::kNotNow) return full ? front.bytes : 0;
  }
}

// A collector never frees a sub-buffer that it finds damaged, and at the front of the queue that one would
// hide all those freed after it. So a ring that seems full is checked against the state words.
uint64_t Pool::recount(const ClaimRequest& request, uint64_t queued_bytes) {
  uint64_t full_bytes = 0;
  for (uint32_t index = 0, count = segment_->sub_buffer_count(); index < count; ++index) {
    const SubBufferWord word{segment_->word(index).load(std::memory_order_relaxed)};
    if (word.state() == kFull && word.belongs_to(request.session)) full_bytes += word.size();
  }
  if (full_bytes > queued_bytes / 2) return queued_bytes;
  rings_[request.ring].full.sift(nodes_, [&](const FullQueue::Front& front) {
    const bool full = is_still_full(*segment_, front);
    if (!full) recycle(front);
    return full;
  });
  return full_bytes;
}

// Adds a sub-buffer that has no bytes yet. Returns its node, or 0.
uint32_t Pool::add_node() {
  std::atomic<uint32_t>& count = segment_->header().sub_buffer_count;
  uint32_t index = count.load();
  do {
    if (index >= segment_->layout().max_sub_buffers ||
        !backing_->back_element(Part::kWords, index, sizeof(uint64_t)) ||
        !backing_->back_element(Part::kHeaders, index, sizeof(SubBufferHeader)) ||
        !nodes_.provide(index + 1)) {
      return 0;
    }
  } while (!count.compare_exchange_weak(index, index + 1));
  return index + 1;
}

// Adds an unbacked sub-buffer to the segment. Returns its node, or 0.
uint32_t Pool::grow(unsigned size_log2) {
  const Range data = backing_->window(Part::kData);
  const uint32_t node =
      segment_->header().data_used.load() + bytes_of(size_log2) <= data.size() ? add_node() : 0;
  if (node == 0) return 0;
  SHMTRACE_KILL_POINT("writer.pool_grown");

  const uint32_t index = node - 1;
  const uint64_t offset = take_data(*segment_, bytes_of(size_log2), data.end);
  if (offset == 0) return 0;
  segment_->sub_buffer(index).offset.store(offset, std::memory_order_relaxed);
  segment_->word(index).store(SubBufferWord::make(kUnbacked, size_log2, 0, 0).bits);
  return node;
}

// Makes the upper half of a claimed sub-buffer a spare. Halves are never joined again.
bool Pool::halve(Held& held) {
  const uint32_t node = add_node();
  if (node == 0) return false;
  const unsigned size_log2 = held.word.size_log2() - 1;
  const auto half = static_cast<uint32_t>(bytes_of(size_log2));
  uint32_t& backed = nodes_[held.index + 1].backed;
  nodes_[node].backed = backed - std::min(backed, half);
  backed = std::min(backed, half);
  held.word = held.word.with_size(size_log2);
  segment_->word(held.index).store(held.word.bits);

  const bool is_backed = nodes_[node].backed != 0;
  segment_->sub_buffer(node - 1).offset.store(offset_of(*segment_, held.index) + half,
                                              std::memory_order_relaxed);
  segment_->word(node - 1).store(SubBufferWord::make(is_backed ? kFree : kUnbacked, size_log2, 0, 0).bits);
  (is_backed ? spares_of(size_log2).backed : spares_of(size_log2).unbacked).push(nodes_, node);
  return true;
}

bool Pool::extend(const Held& held, uint64_t bytes, Need need) {
  uint32_t& backed = nodes_[held.index + 1].backed;
  if (bytes <= backed) return true;
  if (bytes > held.word.size()) return false;
  const uint64_t wanted =
      realtime_ ? held.word.size() : std::min(round_up(bytes, kBackingStep), held.word.size());
  if (!backing_->back(offset_of(*segment_, held.index) + backed, wanted - backed, need)) return false;
  backed = static_cast<uint32_t>(wanted);
  return true;
}

// Claims a node that the caller has taken from a stack, or puts it back among the unbacked. A tool that
// releases a ring returns the memory of its free sub-buffers, and holds each as claimed meanwhile.
bool Pool::take_spare(const ClaimRequest& request, uint32_t node, unsigned size_log2, Need need,
                      Claim& claim) {
  const uint32_t index = node - 1;
  const SubBufferWord seen{segment_->word(index).load()};
  claim.held = {SubBufferWord::make(kClaimed, size_log2, request.session, next_stamp(*segment_)), index,
                kSmall};
  if ((seen.state() == kFree || seen.state() == kUnbacked) &&
      change_word(*segment_, index, seen, claim.held.word)) {
    if (seen.state() == kUnbacked) nodes_[node].backed = 0;
    if (extend(claim.held, request.bytes, need)) return true;
    segment_->word(index).store(claim.held.word.with(nodes_[node].backed != 0 ? kFree : kUnbacked).bits);
  }
  spares_of(size_log2).unbacked.push(nodes_, node);
  return false;
}

bool Pool::take_backed(const ClaimRequest& request, unsigned size_log2, Claim& claim) {
  const uint32_t node = spares_of(size_log2).backed.pop(nodes_);
  return node != 0 && take_spare(request, node, size_log2, Need::kGrowth, claim);
}

bool Pool::take(const ClaimRequest& request, unsigned size_log2, Need need, Claim& claim) {
  if (take_backed(request, size_log2, claim)) return true;
  // Recycle what tools have freed in any ring, and try again.
  for (unsigned ring = 0; ring < kMaxRings; ++ring) collect(ring, UINT64_MAX, false);
  if (take_backed(request, size_log2, claim)) return true;
  uint32_t node = spares_of(size_log2).unbacked.pop(nodes_);
  // One that a tool holds is given up, since the tool may have been killed.
  if (node == 0 || SubBufferWord{segment_->word(node - 1).load()}.state() == kClaimed) node = grow(size_log2);
  return node != 0 && take_spare(request, node, size_log2, need, claim);
}

// For when there is no memory for the size that the writer should have.
bool Pool::take_any(const ClaimRequest& request, Claim& claim) {
  const unsigned needed = least_size_log2(request.bytes);
  FullQueue& queue = rings_[request.ring].full;
  const Need need = request.first || claim.full_bytes == 0 ? Need::kEssential : Need::kGrowth;
  for (;;) {
    for (unsigned size_log2 = needed; size_log2 <= kMaxSizeLog2; ++size_log2) {
      if (take_backed(request, size_log2, claim)) return true;
    }
    if (take(request, needed, need, claim)) return true;
    for (unsigned size_log2 = needed + 1; size_log2 <= kMaxSizeLog2; ++size_log2) {
      const uint32_t node = spares_of(size_log2).unbacked.pop(nodes_);
      if (node != 0 && take_spare(request, node, size_log2, need, claim)) return true;
    }
    // History is overwritten only if that frees a sub-buffer which the event fits.
    const FullQueue::Front front = queue.front(nodes_);
    if (request.settings.on_full != OnFull::kOverwrite || front.node == 0 ||
        front.delivered.size_log2() < needed) {
      return false;
    }
    const Removal removal = queue.remove(nodes_, front);
    if (removal == Removal::kNotNow) return false;
    if (removal == Removal::kChanged) continue;
    recycle(front);
    return take_backed(request, front.delivered.size_log2(), claim);
  }
}

Claim Pool::claim(const ClaimRequest& request) {
  const bool overwrite = request.settings.on_full == OnFull::kOverwrite;
  Claim claim;
  claim.budget = budget_of(request.settings);
  claim.full_bytes = collect(request.ring, claim.budget, overwrite);
  if (claim.full_bytes > claim.budget && !overwrite && !request.first) {
    claim.full_bytes = recount(request, claim.full_bytes);
    if (claim.full_bytes > claim.budget)
      return {LossCause::kRingFull, {}, false, claim.full_bytes, claim.budget};
  }
  const Size size = size_for(request);
  if (!take(request, size.log2, Need::kGrowth, claim) && !take_any(request, claim))
    return {LossCause::kNoMemory, {}, false, claim.full_bytes, claim.budget};
  // In a pool that cannot grow, a quiet thread must not sit on what would serve many.
  while (claim.held.word.size_log2() > size.log2 && halve(claim.held)) continue;
  claim.borrowed = size.borrowed || claim.held.word.size_log2() > size.log2;
  claim.held.grade = size.grade;
  rings_[request.ring].held_bytes[size.grade].fetch_add(claim.held.word.size(), std::memory_order_relaxed);
  return claim;
}

void Pool::deliver(unsigned ring, uint64_t session, const Held& held) {
  const SubBufferWord full =
      SubBufferWord::make(kFull, held.word.size_log2(), session, next_stamp(*segment_));
  if (!change_word(*segment_, held.index, held.word, full)) return;
  SHMTRACE_KILL_POINT("writer.delivered");
  // A tool releases a ring and then frees its full sub-buffers, so either it sees this one or we see the
  // release.
  if (segment_->header().rings[ring].session.load() != session) free_sub_buffer(*segment_, held.index, full);
  rings_[ring].full.push(nodes_, held.index + 1, full);
  rings_[ring].held_bytes[held.grade].fetch_sub(full.size(), std::memory_order_relaxed);
}

void Pool::abandon(unsigned ring, const Held& held) {
  if (!change_word(*segment_, held.index, held.word, held.word.with(kFree))) return;
  spares_of(held.word.size_log2()).backed.push(nodes_, held.index + 1);
  rings_[ring].held_bytes[held.grade].fetch_sub(held.word.size(), std::memory_order_relaxed);
}

uint64_t Pool::held_bytes() const {
  uint64_t total = 0;
  for (const Ring& ring : rings_) {
    for (const auto& bytes : ring.held_bytes) total += bytes.load(std::memory_order_relaxed);
  }
  return total;
}

void Pool::prepare(uint64_t size) {
  size = backing_->prepare(Part::kData, size);
  backing_->narrow(Part::kData, size);
  const uint64_t count = std::min<uint64_t>(size >> kSmallSizeLog2, segment_->layout().max_sub_buffers);
  backing_->narrow(Part::kWords, backing_->prepare(Part::kWords, count * sizeof(uint64_t)));
  backing_->narrow(Part::kHeaders, backing_->prepare(Part::kHeaders, count * sizeof(SubBufferHeader)));
  // A store brings in each node's page.
  for (uint32_t node = 1; node <= count && nodes_.provide(node); ++node) nodes_[node].below = 0;
}

bool Pool::unmap_if_beyond(uint32_t node, uint64_t size) {
  const uint64_t offset = offset_of(*segment_, node - 1);
  if (offset < backing_->window(Part::kData).end || (offset | size) % page_size() != 0) return false;
  const uint64_t end = std::min(offset + size, backing_->mapped(Part::kData).end);
  if (offset < end) sys(SYS_munmap, segment_->base() + offset, end - offset);
  return true;
}

// A full sub-buffer that is unmapped stays readable in the file, but is never used again.
void Pool::unmap_beyond_window() {
  nodes_.release_after(backing_->mapped(Part::kHeaders).size() / sizeof(SubBufferHeader) + 1);
  for (Ring& ring : rings_) {
    ring.full.sift(nodes_, [&](const FullQueue::Front& front) {
      return !unmap_if_beyond(front.node, front.delivered.size());
    });
  }
  for (unsigned size_log2 = kSmallSizeLog2; size_log2 <= kMaxSizeLog2; ++size_log2) {
    for (SpareStack* stack : {&spares_of(size_log2).backed, &spares_of(size_log2).unbacked}) {
      SpareStack kept{};
      while (const uint32_t node = stack->pop(nodes_)) {
        if (!unmap_if_beyond(node, bytes_of(size_log2))) kept.push(nodes_, node);
      }
      while (const uint32_t node = kept.pop(nodes_)) stack->push(nodes_, node);
    }
  }
}

}  // namespace shmtrace::shm
