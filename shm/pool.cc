#include "shm/pool.h"

#include <bit>

#include "shm/kill_point.h"

namespace shmtrace::shm {
namespace {

using enum SubBufferState;

constexpr uint32_t kNone = UINT32_MAX;
// Threads may hold this much in large sub-buffers. An idle thread keeps its own, so without a cap every
// thread that was ever busy would cost a large one.
constexpr uint64_t kHeldBytes = uint64_t{16} << 20;
constexpr uint64_t kHeldCount = 8;

struct Found {
  uint32_t index = kNone;
  SubBufferWord word;
  explicit operator bool() const { return index != kNone; }
};

// The words are the only record of the ring's fill. With no counter or list beside them, nothing can get out
// of step when a writer or a collector is killed.
struct Survey {
  uint64_t full_bytes = 0;
  uint64_t held_large_bytes = 0;
  Found oldest_full;
  Found spare_small;
  Found spare_large;

  Survey(const Segment& segment, uint64_t session, unsigned large_log2) {
    for (uint32_t index = 0, count = segment.sub_buffer_count(); index < count; ++index) {
      const SubBufferWord word{segment.word(index).load(std::memory_order_relaxed)};
      if (word.state() == kFree || word.state() == kUnbacked) {
        if (word.size_log2() == kSmallSizeLog2) consider(spare_small, {index, word});
        if (word.size_log2() == large_log2) consider(spare_large, {index, word});
      } else if (word.state() == kFull && word.belongs_to(session)) {
        full_bytes += word.size();
        if (!oldest_full || word.stamp() < oldest_full.word.stamp()) oldest_full = {index, word};
      } else if (word.belongs_to(session) && word.size_log2() > kSmallSizeLog2) {
        held_large_bytes += word.size();
      }
    }
  }

  // Backed memory first, and of that the last used, which is the likeliest to be in a cache.
  static void consider(Found& best, Found candidate) {
    const auto rank = [](const Found& found) {
      return std::pair(found.word.state() == kFree, found.word.stamp());
    };
    if (!best || rank(candidate) > rank(best)) best = candidate;
  }
};

// Adds an unbacked sub-buffer to the pool, already claimed.
uint32_t grow_pool(const Segment& segment, SubBufferWord claimed) {
  SegmentHeader& header = segment.header();
  const Layout& layout = segment.layout();
  uint32_t index = header.sub_buffer_count.load();
  do {
    if (index >= layout.max_sub_buffers ||
        header.data_used.load() + claimed.size() > layout.size - layout.data ||
        !segment.back_element(layout.words, index, sizeof(uint64_t)) ||
        !segment.back_element(layout.headers, index, sizeof(SubBufferHeader))) {
      return kNone;
    }
  } while (!header.sub_buffer_count.compare_exchange_weak(index, index + 1));
  SHMTRACE_KILL_POINT("writer.pool_grown");

  const uint64_t offset = take_data(segment, claimed.size());
  if (offset == 0) return kNone;
  segment.sub_buffer(index).offset.store(offset, std::memory_order_relaxed);
  segment.word(index).store(claimed.bits, std::memory_order_relaxed);
  return index;
}

enum class Outcome : uint8_t { kTaken, kRaced, kNoMemory };

Outcome take(const Segment& segment, Found spare, unsigned size_log2, uint64_t session, Claim& claim) {
  claim.word = SubBufferWord::make(kClaimed, size_log2, session, segment.header().stamp.fetch_add(1) + 1);
  if (spare && !segment.word(spare.index).compare_exchange_strong(spare.word.bits, claim.word.bits)) {
    return Outcome::kRaced;
  }
  claim.index = spare ? spare.index : grow_pool(segment, claim.word);
  if (claim.index == kNone) return Outcome::kNoMemory;
  if (spare && spare.word.state() == kFree) return Outcome::kTaken;
  if (segment.back(segment.sub_buffer(claim.index).offset.load(std::memory_order_relaxed),
                   claim.word.size())) {
    return Outcome::kTaken;
  }
  segment.word(claim.index).store(claim.word.with(kUnbacked).bits, std::memory_order_release);
  return Outcome::kNoMemory;
}

}  // namespace

uint64_t take_data(const Segment& segment, uint64_t size) {
  const uint64_t room = segment.layout().size - segment.layout().data;
  uint64_t used = segment.header().data_used.load();
  do {
    if (used > room || size > room - used) return 0;
  } while (!segment.header().data_used.compare_exchange_weak(used, used + size));
  return segment.layout().data + used;
}

bool free_sub_buffer(const Segment& segment, uint32_t index, SubBufferWord word) {
  return segment.word(index).compare_exchange_strong(word.bits, word.with(kFree).bits);
}

Claim claim_sub_buffer(const Segment& segment, const ClaimRequest& request) {
  const RingSettings& settings = request.settings;
  const auto needed_log2 = static_cast<unsigned>(std::bit_width(request.bytes - 1));
  const unsigned large_log2 =
      std::max(std::clamp<unsigned>(settings.subbuf_size_log2, kSmallSizeLog2, kMaxSizeLog2), needed_log2);
  const bool small_fits = needed_log2 <= kSmallSizeLog2;
  const bool overwrite = settings.on_full == OnFull::kOverwrite;
  const uint64_t may_hold = std::max(kHeldBytes, kHeldCount * settings.subbuf_size());
  bool short_of_memory = false;

  for (Claim claim;;) {
    const Survey survey(segment, request.session, large_log2);
    claim.full_bytes = survey.full_bytes;
    // The newest full sub-buffer is never evicted for the budget's sake, even if one event made it larger
    // than that.
    const bool over_budget =
        survey.full_bytes > std::max(settings.budget(), overwrite ? survey.oldest_full.word.size() : 0);
    if (over_budget && !overwrite && !request.first)
      return {LossCause::kRingFull, 0, {}, false, survey.full_bytes};

    if (!over_budget || !overwrite) {
      const bool crowded = survey.held_large_bytes + (uint64_t{1} << large_log2) > may_hold;
      const bool spare_is_backed = survey.spare_large.word.state() == kFree;
      Outcome outcome = Outcome::kNoMemory;
      if (short_of_memory ? spare_is_backed : !small_fits || (request.busy && !crowded)) {
        outcome = take(segment, survey.spare_large, large_log2, request.session, claim);
      }
      if (outcome == Outcome::kNoMemory && small_fits) {
        outcome = take(segment, survey.spare_small, kSmallSizeLog2, request.session, claim);
      }
      if (outcome == Outcome::kRaced) continue;
      if (outcome == Outcome::kTaken) {
        claim.borrowed = crowded && claim.word.size_log2() > kSmallSizeLog2;
        return claim;
      }
      if (!short_of_memory && spare_is_backed) {
        short_of_memory = true;
        continue;
      }
      short_of_memory = true;
      // Evicting helps only if it frees one that can be used; the history is not thrown away on the chance.
      const unsigned oldest_log2 = survey.oldest_full.word.size_log2();
      const bool usable = oldest_log2 == large_log2 || (small_fits && oldest_log2 == kSmallSizeLog2);
      if (!overwrite || !usable) return {LossCause::kNoMemory, 0, {}, false, survey.full_bytes};
    }
    free_sub_buffer(segment, survey.oldest_full.index, survey.oldest_full.word);
    SHMTRACE_KILL_POINT("writer.evicted");
  }
}

}  // namespace shmtrace::shm
