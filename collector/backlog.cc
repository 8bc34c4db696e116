// Measures what ended processes have left unread, and holds back writers or skips events when it is too much.
#include "collector/backlog.h"

namespace shmtrace::collector {
namespace {

constexpr uint64_t kLeastBacklogLimit = uint64_t{64} << 20;
// Roughly what a segment takes besides its events, so that a stream of tiny processes is bounded too.
constexpr uint64_t kSegmentOverhead = uint64_t{32} << 10;

// Keeps each writer's last sub-buffer, whose event numbers tell the decoder how many were skipped.
void skip_old_events(shm::RingReader& reader, const shm::Scan& scan) {
  for (size_t i = 1; i < scan.pieces.size(); ++i) {
    if (scan.pieces[i - 1].writer == scan.pieces[i].writer) reader.done(scan.pieces[i - 1]);
  }
}

}  // namespace

Backlog::Backlog(shm::SessionLive& live, shm::RingSettings ring)
    : live_(live),
      overwrites_(ring.on_full == shm::OnFull::kOverwrite),
      limit_(std::max(kLeastBacklogLimit, 2 * ring.budget())) {
  // A collector that was killed may have left it set.
  live_.backlogged_until_ns.store(0);
}

Backlog::~Backlog() {
  if (holding_) live_.backlogged_until_ns.store(0);
}

void Backlog::update(ProcessSet& processes) {
  uint64_t bytes = 0;
  for (auto newest = processes.all().rbegin(); newest != processes.all().rend(); ++newest) {
    ProcessFeed& feed = *newest->second.feed;
    if (feed.departed() || (!newest->second.dead && feed.file().alive_when_opened())) continue;
    shm::RingReader& reader = feed.decoder().reader();
    const shm::Scan scan = reader.scan();
    if (overwrites_ && bytes > limit_) skip_old_events(reader, scan);
    bytes += kSegmentOverhead;
    for (const shm::Piece& piece : scan.pieces) bytes += piece.end - piece.begin;
  }
  if (!overwrites_) hold_writers(bytes > limit_, processes);
}

void Backlog::hold_writers(bool hold, ProcessSet& processes) {
  if (std::exchange(holding_, hold) == hold) return;
  // Heartbeat::beat() renews the lease.
  live_.backlogged_until_ns.store(hold ? shm::monotonic_ns() + shm::kBacklogLease : 0);
  if (hold) return;
  for (auto& [image, process] : processes.all()) {
    if (process.dead) continue;
    shm::RingHeader& ring = process.feed->decoder().reader().ring();
    ring.released.fetch_add(1);
    shm::futex_wake_all(ring.released);
  }
}

}  // namespace shmtrace::collector
