// Fills sub-buffers, delivers them, and waits or drops when the ring is full.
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

template <class Record>
constexpr uint64_t kSizeOf = sizeof(RecordHeader) + sizeof(Record);

// Keeps the stores on its two sides in order, as the thread's own next event would see them after a jump.
void signal_fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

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

void tell_collector(const RingPlace& place, OnFull mode, const Claim& claim) {
  const bool filling = mode != OnFull::kOverwrite && claim.full_bytes >= claim.budget / 4;
  place.live.ring_doorbell(filling || claim.failure != LossCause::kNone || claim.budget < kRoomyBudget);
  SHMTRACE_KILL_POINT("writer.rang");
}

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
  if (cpu_.is_wanted()) cpu_.now = cpu_word();
}

void RingWriter::note_name(const ThreadSlot& slot, ClockKind clock) {
  if (cursor_.committed == nullptr || !introduced_) return;
  if (static_cast<uint32_t>(state()) + kSizeOf < ThreadRecord >> cursor_.limit) return;
  write_thread(slot, std::min(read_ticks(clock), cursor_.base + cursor_.window));
}

void RingWriter::write_stall(const RingPlace& place, StallRecord stall) {
  if (ring_at(place).settings.load(std::memory_order_relaxed).takes_stalls != 0 &&
      make_room(place, stall.begin, kSizeOf<StallRecord>)) {
    append(kStallRecord, stall.begin, stall);
  }
}

uint64_t RingWriter::room_for_cpu(const RingPlace& place) {
  return ring_at(place).settings.load(std::memory_order_relaxed).with_cpu != 0 ? sizeof(RecordHeader) : 0;
}

// `noted` is unset meanwhile, so that the record is written again if a signal handler jumps out of here.
void RingWriter::note_cpu() {
  const uint32_t cpu = current_cpu();
  if (cpu == cpu_.noted) return;
  cpu_.noted = CpuWatch::kNone;
  signal_fence();
  put(cursor_.data + static_cast<uint32_t>(state()), RecordHeader{kCpuRecord, cpu});
  cursor_.committed->store(state() + sizeof(RecordHeader), std::memory_order_release);  // As in append().
  signal_fence();
  cpu_.noted = cpu;
}

bool RingWriter::make_room(const RingPlace& place, uint64_t ticks, uint64_t size) {
  if (session_ == place.session) {
    if (cursor_.committed != nullptr && make_room_in_held(place, ticks, size)) return true;
    // While nothing has changed, an event is dropped without a system call or a look at the pool.
    if (dropping_ != LossCause::kNone && size >= refused_size_ && ticks - refused_at_ < kRetryTicks &&
        ring_at(place).released.load(std::memory_order_relaxed) == refused_released_) {
      return false;
    }
  }
  return change_sub_buffer(place, ticks, size);
}

// Backs more of the sub-buffer, and writes the records that must come before the event.
bool RingWriter::make_room_in_held(const RingPlace& place, uint64_t ticks, uint64_t size) {
  const bool needs_time = ticks - cursor_.base >= cursor_.window;
  const uint64_t preamble = !introduced_ ? kPreambleSize : needs_time ? kSizeOf<TimeRecord> : 0;
  const uint64_t end = static_cast<uint32_t>(state()) + preamble + size;
  if (end > held_.word.size()) return false;
  place.pool.extend(held_, std::min(end + kLookAhead, held_.word.size()));
  cursor_.limit = place.pool.backed(held_);
  if (end > cursor_.limit) return false;
  if (preamble == 0) return true;
  write_time(ticks, read_clock_pair(place.segment.header().process.clock));
  if (!introduced_) write_thread(place.segment.thread(place.slot), ticks);
  cursor_.window = window_at(place.segment, ticks);
  return true;
}

bool RingWriter::change_sub_buffer(const RingPlace& place, uint64_t ticks, uint64_t size) {
  const bool realtime = place.pool.is_realtime();
  if (changing_) place.pool.note_jump();
  SignalBlock signals(place.pool.blocks_signals());
  const ClockKind clock = place.segment.header().process.clock;
  const ClockPair now = read_clock_pair(clock);
  if (session_ != place.session) join_session(place);
  changing_ = true;
  signal_fence();
  if (holds_sub_buffer()) {
    const bool busy = now.ns - claimed_ns_ < (held_.word.size() >> kSmallSizeLog2) * kBusyFillTime;
    streak_ = busy ? std::min<uint64_t>(streak_ + held_.word.size(), UINT32_MAX) : 0;
    deliver(place);
  }

  RingSettings settings = ring_at(place).settings.load(std::memory_order_relaxed);
  if (realtime && settings.on_full == OnFull::kWait) settings.on_full = OnFull::kDiscard;
  const bool may_stall = settings.on_full == OnFull::kWait && settings.takes_stalls != 0;
  const uint64_t bytes = kPreambleSize + (may_stall ? kSizeOf<StallRecord> : 0) + size;
  StallRecord stall{};
  const Claim claim = claim_or_wait(
      place, {place.ring, session_, settings, bytes, streak_, held_.word.bits == 0}, signals, stall);
  ThreadSlot& slot = place.segment.thread(place.slot);
  if (claim.failure != LossCause::kNone) {
    if (stall.begin != 0) slot.vain_wait = stall;
    dropping_ = claim.failure;
    refused_at_ = read_ticks(clock);
    const bool is_too_large = claim.failure == LossCause::kNoMemory && bytes > uint64_t{1} << kSmallSizeLog2;
    refused_size_ = is_too_large ? static_cast<uint32_t>(size) : 0;
    changing_ = false;
    return false;
  }
  open(place, claim);
  changing_ = false;
  claimed_ns_ = now.ns;
  if (!realtime) refresh_thread_name(slot);
  write_time(ticks, now);
  write_thread(slot, ticks);
  if (may_stall && stall.begin != 0) append(kStallRecord, ticks, stall);
  cursor_.window = window_at(place.segment, ticks);
  return true;
}

void RingWriter::join_session(const RingPlace& place) {
  session_ = 0;
  signal_fence();
  if (holds_sub_buffer()) place.pool.abandon(place.ring, held_);
  *this = {};
  ring_session_ = &ring_at(place).session;
  if (room_for_cpu(place) != 0) cpu_.now = cpu_word();
  Track& track = track_at(place);
  track.numbered.store(0, std::memory_order_relaxed);
  track.cause.store(LossCause::kNone, std::memory_order_relaxed);
  track.session.store(place.session, std::memory_order_release);  // Pairs with RingReader::scan().
  ring_at(place).used.store(1, std::memory_order_relaxed);
  signal_fence();
  session_ = place.session;
  SHMTRACE_KILL_POINT("writer.joined");
}

void RingWriter::deliver(const RingPlace& place) {
  numbered_ = next_event();
  cursor_.window = 0;
  signal_fence();
  cursor_.committed = nullptr;
  borrowed_ = false;
  track_at(place).numbered.store(numbered_, std::memory_order_release);  // Pairs with RingReader::scan().
  SHMTRACE_KILL_POINT("writer.numbered");
  place.pool.deliver(place.ring, session_, held_);
  held_.word = held_.word.with(kFull);
}

void RingWriter::return_borrowed(const RingPlace& place) {
  const SignalBlock signals(place.pool.blocks_signals());
  changing_ = true;
  signal_fence();
  deliver(place);
  changing_ = false;
  if (!place.pool.is_realtime()) place.live.ring_doorbell(false);
}

Claim RingWriter::claim_or_wait(const RingPlace& place, const ClaimRequest& request, SignalBlock& signals,
                                StallRecord& stall) {
  RingHeader& ring = ring_at(place);
  const OnFull mode = request.settings.on_full;
  const ClockKind clock = place.segment.header().process.clock;
  const bool realtime = place.pool.is_realtime();
  for (Patience patience;;) {
    refused_released_ = ring.released.load();
    // Short processes can outrun the collector without any one of them filling its ring.
    const bool backlogged =
        request.first && mode != OnFull::kOverwrite && !realtime && place.live.is_backlogged(monotonic_ns());
    Claim claim = backlogged ? Claim{LossCause::kRingFull} : place.pool.claim(request);
    SHMTRACE_KILL_POINT("writer.claimed");
    if (claim.full_bytes != 0 && !realtime) tell_collector(place, mode, claim);
    const bool collector_can_help = claim.full_bytes != 0 || backlogged;
    if (claim.failure == LossCause::kNone || mode != OnFull::kWait || !collector_can_help) return claim;
    if (ring.session.load() != session_ || (!backlogged && !patience.collector_lives(place))) {
      claim.failure = LossCause::kNoCollector;
      return claim;
    }
    if (stall.begin == 0) stall.begin = read_ticks(clock);
    // The writer holds nothing now, so a handler may run, and even jump out.
    signals.unblock();
    SHMTRACE_KILL_POINT("writer.waiting");
    futex_wait(ring.released, refused_released_, kWaitStep);
    signals.block();
    stall.end = read_ticks(clock);
  }
}

void RingWriter::open(const RingPlace& place, const Claim& claim) {
  SubBufferHeader& header = place.segment.sub_buffer(claim.held.index);
  header.generation.store(claim.held.word.stamp(), std::memory_order_relaxed);
  order_fence();  // Pairs with that in RingReader::still_holds().
  SHMTRACE_KILL_POINT("writer.generation_set");
  header.committed.store(0, std::memory_order_relaxed);
  header.session.store(session_, std::memory_order_relaxed);
  header.first_event.store(first_event_ = numbered_, std::memory_order_relaxed);
  header.writer.store(place.slot, std::memory_order_relaxed);
  header.gap_cause.store(dropping_, std::memory_order_relaxed);
  held_ = claim.held;
  cursor_ = {nullptr, place.segment.base() + header.offset.load(std::memory_order_relaxed),
             place.pool.backed(held_), 0, 0};
  introduced_ = false;
  cpu_.noted = CpuWatch::kNone;
  borrowed_ = claim.borrowed;
  dropping_ = LossCause::kNone;
  signal_fence();
  held_.word = held_.word.with(kWriting);
  place.segment.word(held_.index).store(held_.word.bits);  // Pairs with the acquire in RingReader::scan().
  SHMTRACE_KILL_POINT("writer.opened");
  cursor_.committed = &header.committed;
}

void RingWriter::drop(const RingPlace& place) {
  Track& track = track_at(place);
  track.cause.store(dropping_, std::memory_order_relaxed);
  track.dropped_ns.store(monotonic_ns(), std::memory_order_relaxed);
  track.thread_first.store(thread_first_, std::memory_order_relaxed);
  track.tid.store(place.segment.thread(place.slot).tid.load(std::memory_order_relaxed),
                  std::memory_order_relaxed);
  track.numbered.store(++numbered_, std::memory_order_release);  // Pairs with RingReader::scan().
  SHMTRACE_KILL_POINT("writer.dropped");
}

// For records that are not events. The release pairs with the acquire in RingReader::read_header().
template <class Record>
void RingWriter::append(uint32_t id, uint64_t ticks, const Record& record) {
  put(cursor_.start(state(), id, ticks), record);
  cursor_.committed->store(state() + kSizeOf<Record>, std::memory_order_release);
  signal_fence();
}

// Closes the window first. If a signal handler jumps out of here, the next event starts again with a time
// record.
void RingWriter::write_time(uint64_t ticks, ClockPair pair) {
  cursor_.window = 0;
  signal_fence();
  cursor_.base = ticks;
  append(kTimeRecord, ticks, TimeRecord{ticks, pair});
}

void RingWriter::write_thread(const ThreadSlot& slot, uint64_t ticks) {
  ThreadRecord record{thread_first_, slot.tid.load(std::memory_order_relaxed), {}, 0};
  memcpy(record.name, slot.name, sizeof record.name);
  append(kThreadRecord, ticks, record);
  introduced_ = true;
}

}  // namespace shmtrace::shm
