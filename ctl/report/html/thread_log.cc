// Thins out a thread's bars, and finds those inside a slice.
#include "ctl/report/html/thread_log.h"

#include <algorithm>
#include <array>
#include <bit>

namespace shmtrace::ctl::html {

// A bar matters most to the innermost slice that is still open around it, which will last at least until now.
// Its rank is how often that time can be halved before it is as short as the bar.
void ThreadLog::thin_out(uint64_t now) {
  constexpr size_t kKept = kMostBars / 4;
  std::array<uint8_t, kMostBars> ranks{};
  std::array<size_t, 65> counts{};
  size_t around = 0;
  for (size_t i = 0; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    while (around + 1 < open.size() && open[around + 1].begin < bar.end) ++around;
    const int room = int(std::bit_width(now - std::min(now, open[around].begin)));
    ++counts[ranks[i] = uint8_t(std::max(0, room - int(std::bit_width(bar.end - bar.begin))))];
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
