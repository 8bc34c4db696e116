// Resets a ring for its next session, and returns its sub-buffers' memory to the system.
#include "shm/view/ring_release.h"

#include <sys/mman.h>

#include "shm/kill_point.h"
#include "shm/view/function_tables.h"

namespace shmtrace::shm {
namespace {

using enum SubBufferState;

// A value for RingHeader::session that is no session's id. It keeps others from binding the ring, and lets
// the next tool finish the job if this one is killed.
constexpr uint64_t kBeingReleased = 1;

// Whether the sub-buffer belongs to none of the sessions that have a ring.
bool is_orphan(const SegmentView& segment, SubBufferWord word) {
  const RingHeader* rings = segment.header().rings;
  return std::none_of(rings, rings + kMaxRings, [&](const RingHeader& ring) {
    return ring.session.load() > kBeingReleased && word.belongs_to(ring.session.load());
  });
}

void return_memory(const SegmentView& segment, uint32_t index) {
  SubBufferWord word{segment.word(index).load()};
  if (word.state() == kFull && is_orphan(segment, word) && segment.free_sub_buffer(index, word))
    word = word.with(kFree);
  const uint64_t offset = segment.sub_buffer(index).offset.load();
  // A real-time process keeps its memory, since it must not fault to get it back.
  if (segment.header().report.realtime_asked.load() != 0) return;
  if (word.state() != kFree || (offset | word.size()) % page_size() != 0 || !is_orphan(segment, word)) return;
  char* pages = segment.data(offset, word.size());
  if (pages == nullptr) return;
  // Claim it, so that no writer can while its pages are being removed.
  if (!segment.word(index).compare_exchange_strong(word.bits, word.with(kClaimed).bits)) return;
  sys(SYS_madvise, pages, word.size(), MADV_REMOVE);
  segment.word(index).store(word.with(kUnbacked).bits);
}

}  // namespace

void release_ring(const SegmentView& segment, unsigned ring) {
  RingHeader& header = segment.header().rings[ring];
  header.session.store(kBeingReleased);
  header.released.fetch_add(1);
  futex_wake_all(header.released);
  SHMTRACE_KILL_POINT("enable.ring_releasing");

  for (uint32_t index = 0; index < segment.sub_buffer_count(); ++index) return_memory(segment, index);
  for (uint32_t index = 0; index < segment.thread_count(); ++index)
    segment.thread(index).tracks[ring].next_event.store(0);
  for (uint32_t index = 0; index < segment.state_count(); ++index)
    segment.state(index).restated[ring].store(0);
  segment.for_each_entry(kCatalogueStart, segment.catalogue_end(), [&](const EntryRef& entry, uint32_t) {
    auto* marker = entry.as<MarkerEntry>();
    if (marker == nullptr) return;
    marker->ever_enabled.fetch_and(~(uint64_t{1} << ring));
    // Relaxed: it is only a sampling counter, and the store of `session` below publishes it.
    marker->passed[ring].store(0, std::memory_order_relaxed);
  });
  free_function_tables(segment, ring);
  header.bound_ns.store(0);
  header.used.store(0);
  header.stale_beat.store(0);
  for (auto& count : header.unnumbered) count.store(0);
  memset(static_cast<void*>(&header.progress), 0, sizeof header.progress);
  header.session.store(0);
}

}  // namespace shmtrace::shm
