#include "shm/ring_writer.h"

namespace shmtrace::shm {
namespace {

using enum SubBufferState;

// A thread is busy if it fills 4 KiB in less than this.
constexpr uint64_t kBusyFillTime = 100 * kMillisecond;
// A ring with less than this fills before a napping collector looks again.
constexpr uint64_t kRoomyBudget = uint64_t{8} << 20;
constexpr uint64_t kWaitStep = 100 * kMillisecond;
constexpr uint64_t kRetryTicks = kMaxTicksFromPair / 8;

RingHeader& ring_at(const RingPlace& place) { return place.segment.header().rings[place.ring]; }
Track& track_at(const RingPlace& place) { return place.segment.thread(place.slot).tracks[place.ring]; }

// A segment that is read on another machine gives the counter's rate only by its own pairs. While those are
// close together the rate is rough, so events stay close to them.
uint64_t window_at(const Segment& segment, uint64_t ticks) {
  const uint64_t age = ticks - segment.header().process.started.ticks;
  return age < kMaxTicksFromPair / 16 ? 16 * (age + 1) : kMaxTicksFromPair;
}

// Decides how long a `wait` session's writer goes on waiting.
class Patience {
 public:
  bool collector_lives(const RingPlace& place) {
    // A collector that has not taken this process up, say because it cannot open the segment, is as good as
    // none.
    const RingHeader& ring = ring_at(place);
    const bool adopted = ring.progress.described.load(std::memory_order_relaxed) != 0;
    const uint64_t beat =
        adopted ? place.live.heartbeat.load(std::memory_order_relaxed) : ~uint64_t{ring.released.load()} - 1;
    std::atomic<uint64_t>& stale = ring_at(place).stale_beat;
    if (place.live.abandoned.load() != 0 || stale.load(std::memory_order_relaxed) == beat + 1) return false;
    const uint64_t now = monotonic_ns();
    // Time in which the writer was stopped as well, as by Ctrl-Z, is not held against the collector.
    waited_ = last_look_ != 0 && beat == beat_ ? waited_ + std::min(now - last_look_, 2 * kWaitStep) : 0;
    beat_ = beat;
    last_look_ = now;
    if (waited_ < kHeartbeatTimeout) return true;
    // Shared, so that the time-out is paid once and not by each thread in turn.
    stale.store(beat + 1, std::memory_order_relaxed);
    return false;
  }

 private:
  uint64_t beat_ = 0;
  uint64_t last_look_ = 0;
  uint64_t waited_ = 0;
};

}  // namespace

bool refresh_thread_name(ThreadSlot& slot) {
  char name[sizeof slot.name];
  read_thread_name(name);
  if (memcmp(name, slot.name, sizeof name) == 0) return false;
  memcpy(slot.name, name, sizeof name);
  return true;
}

void RingWriter::change_thread() {
  thread_first_ = next_event();
  introduced_ = false;
  cursor_.window = 0;
}

void RingWriter::note_name(const ThreadSlot& slot, ClockKind clock) {
  if (cursor_.committed == nullptr || !introduced_) return;
  if (static_cast<uint32_t>(state()) + sizeof(RecordHeader) + sizeof(ThreadRecord) > cursor_.limit) return;
  write_thread(slot, std::min(read_ticks(clock), cursor_.base + cursor_.window));
}

bool RingWriter::make_room(const RingPlace& place, uint64_t ticks, uint64_t size) {
  const ClockKind clock = place.segment.header().process.clock;
  ThreadSlot& slot = place.segment.thread(place.slot);
  if (session_ == place.session) {
    const uint64_t preamble = introduced_ ? sizeof(RecordHeader) + sizeof(TimeRecord) : kPreambleSize;
    if (cursor_.committed != nullptr && static_cast<uint32_t>(state()) + preamble + size <= cursor_.limit) {
      write_time(ticks, read_clock_pair(clock));
      if (!introduced_) write_thread(slot, ticks);
      cursor_.window = window_at(place.segment, ticks);
      return true;
    }
    // While nothing has changed, an event is dropped without a system call or a look at the pool.
    if (dropping_ != LossCause::kNone && ticks - refused_at_ < kRetryTicks &&
        ring_at(place).released.load(std::memory_order_relaxed) == refused_released_) {
      drop(place);
      return false;
    }
  }

  SignalBlock signals;
  const ClockPair now = read_clock_pair(clock);
  if (session_ != place.session) join_session(place);
  if (cursor_.committed != nullptr) {
    busy_ = now.ns - claimed_ns_ < (word_.size() >> kSmallSizeLog2) * kBusyFillTime;
    deliver(place);
  }
  const RingSettings settings = ring_at(place).settings.load(std::memory_order_relaxed);
  const Claim claim =
      claim_or_wait(place, {session_, settings, kPreambleSize + size, busy_, word_.bits == 0}, signals);
  if (claim.failure != LossCause::kNone) {
    dropping_ = claim.failure;
    refused_at_ = read_ticks(clock);
    drop(place);
    return false;
  }
  open(place, claim);
  claimed_ns_ = now.ns;
  refresh_thread_name(slot);
  write_time(ticks, now);
  write_thread(slot, ticks);
  cursor_.window = window_at(place.segment, ticks);
  return true;
}

void RingWriter::join_session(const RingPlace& place) {
  if (cursor_.committed != nullptr)
    place.segment.word(index_).store(word_.with(kFree).bits, std::memory_order_release);
  *this = {};
  session_ = place.session;
  Track& track = track_at(place);
  track.numbered.store(0, std::memory_order_relaxed);
  track.cause.store(LossCause::kNone, std::memory_order_relaxed);
  track.session.store(session_, std::memory_order_release);
  ring_at(place).used.store(1, std::memory_order_relaxed);
  SHMTRACE_KILL_POINT("writer.joined");
}

void RingWriter::deliver(const RingPlace& place) {
  numbered_ = next_event();
  cursor_ = {};
  borrowed_ = false;
  track_at(place).numbered.store(numbered_, std::memory_order_release);
  SHMTRACE_KILL_POINT("writer.numbered");
  word_ =
      SubBufferWord::make(kFull, word_.size_log2(), session_, place.segment.header().stamp.fetch_add(1) + 1);
  place.segment.word(index_).store(word_.bits);
  SHMTRACE_KILL_POINT("writer.delivered");
  // A tool releases a ring and then frees its full sub-buffers, so either it sees this one or we see the
  // release.
  if (ring_at(place).session.load() != session_) free_sub_buffer(place.segment, index_, word_);
}

void RingWriter::return_borrowed(const RingPlace& place) {
  const SignalBlock signals;
  deliver(place);
  place.live.ring_doorbell(false);
}

Claim RingWriter::claim_or_wait(const RingPlace& place, const ClaimRequest& request, SignalBlock& signals) {
  RingHeader& ring = ring_at(place);
  const OnFull mode = request.settings.on_full;
  for (Patience patience;;) {
    refused_released_ = ring.released.load();
    Claim claim = claim_sub_buffer(place.segment, request);
    SHMTRACE_KILL_POINT("writer.claimed");
    if (claim.full_bytes != 0) {
      const bool filling = mode != OnFull::kOverwrite && claim.full_bytes >= request.settings.budget() / 4;
      place.live.ring_doorbell(filling || claim.failure != LossCause::kNone ||
                               request.settings.budget() < kRoomyBudget);
      SHMTRACE_KILL_POINT("writer.rang");
    }
    if (claim.failure == LossCause::kNone || mode != OnFull::kWait || claim.full_bytes == 0) return claim;
    if (ring.session.load() != session_ || !patience.collector_lives(place)) {
      claim.failure = LossCause::kNoCollector;
      return claim;
    }
    // The writer holds nothing now, so a handler may run, and even jump out.
    signals.unblock();
    SHMTRACE_KILL_POINT("writer.waiting");
    futex_wait(ring.released, refused_released_, kWaitStep);
    signals.block();
  }
}

void RingWriter::open(const RingPlace& place, const Claim& claim) {
  SubBufferHeader& header = place.segment.sub_buffer(claim.index);
  header.generation.store(claim.word.stamp(), std::memory_order_relaxed);
  order_fence();
  SHMTRACE_KILL_POINT("writer.generation_set");
  header.committed.store(0, std::memory_order_relaxed);
  header.session.store(session_, std::memory_order_relaxed);
  header.first_event.store(numbered_, std::memory_order_relaxed);
  header.writer.store(place.slot, std::memory_order_relaxed);
  header.gap_cause.store(dropping_, std::memory_order_relaxed);
  index_ = claim.index;
  word_ = claim.word.with(kWriting);
  place.segment.word(index_).store(word_.bits);
  SHMTRACE_KILL_POINT("writer.opened");
  cursor_ = {&header.committed, place.segment.base() + header.offset.load(std::memory_order_relaxed),
             word_.size(), 0, 0};
  borrowed_ = claim.borrowed;
  dropping_ = LossCause::kNone;
}

void RingWriter::drop(const RingPlace& place) {
  Track& track = track_at(place);
  track.cause.store(dropping_, std::memory_order_relaxed);
  track.dropped_ns.store(monotonic_ns(), std::memory_order_relaxed);
  track.thread_first.store(thread_first_, std::memory_order_relaxed);
  track.tid.store(place.segment.thread(place.slot).tid.load(std::memory_order_relaxed),
                  std::memory_order_relaxed);
  track.numbered.store(++numbered_, std::memory_order_release);
  SHMTRACE_KILL_POINT("writer.dropped");
}

// Closes the window first. If a signal handler jumps out of here, the next event starts again with a time
// record.
void RingWriter::write_time(uint64_t ticks, ClockPair pair) {
  cursor_.window = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  cursor_.base = ticks;
  put(cursor_.start(state(), kTimeRecord, ticks), TimeRecord{ticks, pair});
  cursor_.committed->store(state() + sizeof(RecordHeader) + sizeof(TimeRecord), std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void RingWriter::write_thread(const ThreadSlot& slot, uint64_t ticks) {
  ThreadRecord record{thread_first_, slot.tid.load(std::memory_order_relaxed), {}, 0};
  memcpy(record.name, slot.name, sizeof record.name);
  put(cursor_.start(state(), kThreadRecord, ticks), record);
  cursor_.committed->store(state() + sizeof(RecordHeader) + sizeof record, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  introduced_ = true;
}

}  // namespace shmtrace::shm
