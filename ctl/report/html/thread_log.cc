// Thins out a thread's bars, and finds those inside a slice.
#include "ctl/report/html/thread_log.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "shm/text.h"

namespace shmtrace::ctl::html {
namespace {

constexpr size_t kMostDrawnBars = 300;

/// Merges bars of one kind, thread, depth and name, as long as the result is no wider than one of `parts` of
/// the open slice around it, and does not reach across the beginning of an open slice. The bars are in the
/// order of their ends.
void merge_neighbours(std::vector<Bar>& bars, std::span<const ThreadLog::Open> open, uint64_t now,
                      uint64_t parts) {
  constexpr unsigned kSlotBits = 9;
  std::array<Bar*, size_t{1} << kSlotBits> later{};  // The last bar kept, by a hash of what must be equal.
  size_t around = open.size() - 1;
  uint64_t widest = (now - std::min(now, open[around].begin)) / parts;
  auto kept = bars.end();
  for (auto bar = bars.rbegin(); bar != bars.rend(); ++bar) {
    while (around != 0 && bar->end <= open[around].begin) {
      widest = (now - std::min(now, open[--around].begin)) / parts;
      later = {};
    }
    Bar*& next = later[shm::hash_index(
        uint64_t{bar->name} << 32 ^ bar->depth << 3 ^ uint32_t(bar->kind) ^ uint64_t(bar->tid) << 12,
        kSlotBits)];
    const bool is_alike = next != nullptr && next->name == bar->name && next->depth == bar->depth &&
                          next->kind == bar->kind && next->tid == bar->tid;
    if (is_alike && bar->begin >= open[around].begin && bar->end <= next->begin &&
        next->end - bar->begin <= widest) {
      next->idle_ns += bar->idle_ns + next->begin - bar->end;
      next->count += bar->count;
      next->begin = bar->begin;
    } else {
      next = &(*--kept = *bar);
    }
  }
  bars.erase(bars.begin(), kept);
}

}  // namespace

bool fit_bars(std::vector<Bar>& bars, uint64_t begin, uint64_t end) {
  if (bars.size() <= kMostDrawnBars) return true;
  std::ranges::sort(bars, {}, &Bar::end);
  const ThreadLog::Open whole{begin, 0, 0};
  for (uint64_t parts = 128; parts != 0 && bars.size() > kMostDrawnBars; parts /= 2)
    merge_neighbours(bars, {&whole, 1}, end, parts);
  const bool fits = bars.size() <= kMostDrawnBars;
  if (!fits) {
    std::ranges::nth_element(bars, bars.begin() + kMostDrawnBars, std::greater<>(), &Bar::busy_ns);
    bars.resize(kMostDrawnBars);
  }
  bars.shrink_to_fit();
  return fits;
}

void ThreadLog::thin_out(uint64_t now) {
  for (uint64_t parts = 64; parts != 0 && bars.size() > kMostBars / 2; parts /= 8)
    merge_neighbours(bars, open, now, parts);
  if (bars.size() > kMostBars / 2) drop_narrowest(now);
}

// A bar matters most to the innermost slice that is still open around it, which will last at least until now.
// Its rank is how often that time can be halved before it is as short as the bar.
void ThreadLog::drop_narrowest(uint64_t now) {
  constexpr size_t kKept = kMostBars / 4;
  std::array<uint8_t, kMostBars> ranks{};
  std::array<size_t, 65> counts{};
  size_t around = 0;
  for (size_t i = 0; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    while (around + 1 < open.size() && open[around + 1].begin < bar.end) ++around;
    const int room = int(std::bit_width(now - std::min(now, open[around].begin)));
    ++counts[ranks[i] = uint8_t(std::max(0, room - int(std::bit_width(bar.busy_ns()))))];
  }
  // Of the last rank that fits in part, the earliest are kept.
  size_t last_rank = 0;
  size_t spare = kKept;
  for (; counts[last_rank] <= spare; ++last_rank) spare -= counts[last_rank];
  size_t kept = 0;
  for (size_t i = 0; i < bars.size(); ++i) {
    if (ranks[i] > last_rank || (ranks[i] == last_rank && spare == 0)) {
      thinned_until = std::max(thinned_until, bars[i].end);
      continue;
    }
    spare -= ranks[i] == last_rank ? 1 : 0;
    bars[kept++] = bars[i];
  }
  bars.resize(kept);
}

bool ThreadLog::copy_since(uint64_t from, uint32_t depth, std::vector<Bar>& out) const {
  for (auto bar = bars.rbegin(); bar != bars.rend() && bar->end >= from; ++bar) {
    if (bar->kind == Bar::Kind::kSlice ? bar->begin < from || bar->depth <= depth : bar->end == from)
      continue;
    out.push_back(*bar);
    out.back().begin = std::max(bar->begin, from);
  }
  return thinned_until <= from;
}

}  // namespace shmtrace::ctl::html
