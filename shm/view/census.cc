// Counts a ring's events and losses from the writers' event numbers.
#include "shm/view/census.h"

#include <map>
#include <numeric>

#include "shm/view/ring_reader.h"

namespace shmtrace::shm {

uint64_t total_lost(const uint64_t (&by_cause)[kLossCauses]) {
  return std::accumulate(std::begin(by_cause), std::end(by_cause), uint64_t{0});
}

Census take_census(const SegmentFile& file, unsigned ring) {
  RingReader reader(file.segment(), ring);
  const Scan scan = reader.scan();
  Census census;
  std::map<uint32_t, uint64_t> counted;
  // Advances a writer's count to event `number`, and counts the events in between as lost.
  const auto skip_to = [&](uint32_t writer, uint64_t number, LossCause cause) -> uint64_t& {
    uint64_t& next = counted.try_emplace(writer, reader.track(writer).next_event.load()).first->second;
    census.lost[static_cast<size_t>(reader.cause_of_gap(cause))] += std::max(number, next) - next;
    next = std::max(number, next);
    return next;
  };
  uint64_t bytes = 0;
  for (const Piece& piece : scan.pieces) {
    uint64_t& next = skip_to(piece.writer, piece.first_event, piece.gap_cause);
    const uint64_t end = std::max(next, piece.first_event + piece.events);
    census.held += piece.events;
    census.unread += end - next;
    next = end;
    bytes += piece.full() ? piece.word.size() : piece.end;
  }
  for (const Frontier& frontier : scan.frontiers) skip_to(frontier.writer, frontier.numbered, frontier.cause);
  for (size_t cause = 0; cause < kLossCauses; ++cause) {
    const uint64_t written = reader.ring().progress.unnumbered[cause].load();
    census.lost[cause] += std::max(reader.ring().unnumbered[cause].load(), written) - written;
  }
  uint64_t budget = std::max<uint64_t>(reader.ring().settings.load().budget(), 1);
  if (const uint64_t memory = file.header().report.ring_memory.load()) budget = std::min(budget, memory);
  census.fill = std::min(static_cast<double>(bytes) / static_cast<double>(budget), 1.0);
  census.damaged = reader.damaged();
  return census;
}

}  // namespace shmtrace::shm
