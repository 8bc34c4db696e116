// One writer's side of one ring. It lives in the process's private memory, where all zeroes is its first
// state.
//
// Signals are blocked while a writer changes sub-buffers, except in a real-time process
// (see Pool::blocks_signals()). A handler's own events go to another writer, but a handler may jump out. So
// the steps are ordered such that the next event can take up from any point.
#pragma once

#include "shm/control.h"
#include "shm/cpu.h"
#include "shm/kill_point.h"
#include "shm/payload.h"
#include "shm/pool.h"
#include "shm/segment.h"

namespace shmtrace::shm {

/// Where a RingWriter writes.
struct RingPlace {
  const Segment& segment;
  Pool& pool;
  SessionLive& live;
  uint64_t session;
  unsigned ring;
  uint32_t slot;  ///< The writer's thread slot.
};

/// All that an event needs while the sub-buffer has room.
struct Cursor {
  std::atomic<uint64_t>* committed;
  char* data;
  uint64_t limit;   ///< The bytes that are backed, which may not yet be all.
  uint64_t base;    ///< Of the last time record.
  uint64_t window;  ///< An event this many ticks after `base`, or before it, needs a new time record.

  /// Whether `size` bytes can go at the offset in `state`, which is the value of `committed`.
  bool has_room(uint64_t state, uint64_t ticks, uint64_t size) const {
    return static_cast<uint32_t>(state) + size <= limit && ticks - base < window;
  }
  /// Writes a record's header, and returns where its payload goes.
  [[gnu::always_inline]] char* start(uint64_t state, uint32_t record, uint64_t ticks) const {
    const auto delta = static_cast<uint32_t>(ticks - base);
    return put(put(data + static_cast<uint32_t>(state), record), delta);
  }
  /// The one store that makes an event exist. `next` is `state` plus kOneEvent and the record's size. The
  /// release pairs with the acquire in RingReader::read_header().
  static void commit(std::atomic<uint64_t>& committed, uint64_t next) {
    SHMTRACE_KILL_POINT("writer.event_written");
    committed.store(next, std::memory_order_release);
    SHMTRACE_KILL_POINT("writer.event_committed");
  }
};

class RingWriter {
 public:
  /// Writes one event, whose payload `fill(char*)` supplies, or counts it as lost.
  template <class Fill>
  void write(const RingPlace& place, uint32_t record, uint64_t ticks, size_t payload_size, Fill fill) {
    const uint64_t size = sizeof(RecordHeader) + payload_size;
    const bool ready = cursor_.committed != nullptr && session_ == place.session &&
                       cursor_.has_room(state(), ticks, size + kLookAhead);
    if (!ready && !make_room(place, ticks, size + room_for_cpu(place))) return drop(place);
    if (cpu_.is_wanted()) note_cpu();
    const uint64_t before = state();
    fill(cursor_.start(before, record, ticks));
    Cursor::commit(*cursor_.committed, before + kOneEvent + size);
    if (borrowed_) return_borrowed(place);
  }

  /// Delivers the sub-buffer that it holds, if any, full or not.
  void deliver_early(const RingPlace& place) {
    if (holds_sub_buffer()) deliver(place);
  }

  /// Records a wait for a tool that was not for room in the ring.
  void write_stall(const RingPlace& place, StallRecord stall);

  /// Its window is 0 unless the writer holds a sub-buffer. A copy is good until the next call of another
  /// method.
  const Cursor& cursor() const { return cursor_; }
  const CpuWatch& cpu() const { return cpu_; }
  uint64_t session() const { return session_; }
  /// For a writer that holds a sub-buffer: whether its session still has the ring.
  bool is_current() const { return ring_session_->load(std::memory_order_relaxed) == session_; }

  /// Whether it has delivered or dropped anything, so that some of its events may be lost.
  bool may_have_losses() const { return numbered_ != 0; }

  /// The slot has passed to a new thread.
  void change_thread();
  /// The thread's name in its slot has changed. Tells the ring, if there is room.
  void note_name(const ThreadSlot& slot, ClockKind clock);

 private:
  // The fast path wants room to spare. So more of a sub-buffer is backed this far before it is needed, and
  // only one event at each step takes the slow way.
  static constexpr uint64_t kLookAhead = 512;

  uint64_t state() const { return cursor_.committed->load(std::memory_order_relaxed); }
  uint64_t next_event() const {
    return cursor_.committed != nullptr ? first_event_ + (state() >> 32) : numbered_;
  }
  bool holds_sub_buffer() const { return held_.word.state() == SubBufferState::kWriting; }

  static uint64_t room_for_cpu(const RingPlace& place);
  void note_cpu();
  bool make_room(const RingPlace& place, uint64_t ticks, uint64_t size);
  bool make_room_in_held(const RingPlace& place, uint64_t ticks, uint64_t size);
  bool change_sub_buffer(const RingPlace& place, uint64_t ticks, uint64_t size);
  void join_session(const RingPlace& place);
  void deliver(const RingPlace& place);
  void return_borrowed(const RingPlace& place);
  Claim claim_or_wait(const RingPlace& place, const ClaimRequest& request, SignalBlock& signals,
                      StallRecord& stall);
  void open(const RingPlace& place, const Claim& claim);
  void drop(const RingPlace& place);
  template <class Record>
  void append(uint32_t id, uint64_t ticks, const Record& record);
  void write_time(uint64_t ticks, ClockPair pair);
  void write_thread(const ThreadSlot& slot, uint64_t ticks);

  Cursor cursor_;
  CpuWatch cpu_;
  uint64_t session_;
  const std::atomic<uint64_t>* ring_session_;
  uint64_t numbered_;      // As Track::numbered.
  uint64_t first_event_;   // As SubBufferHeader::first_event.
  uint64_t thread_first_;  // As ThreadRecord::first_event.
  Held held_;              // The sub-buffer that it holds, or held last.
  uint64_t claimed_ns_;
  uint64_t refused_at_;        // Ticks of the last claim that failed,
  uint32_t refused_released_;  // and RingHeader::released before it.
  uint32_t streak_;            // As ClaimRequest::streak.
  uint32_t refused_size_;      // Smaller events may still find room.
  LossCause dropping_;
  bool changing_;    // It is between two sub-buffers.
  bool introduced_;  // The sub-buffer has this thread's record.
  bool borrowed_;
};

/// Reads the calling thread's name into its slot. True if it changed.
bool refresh_thread_name(ThreadSlot& slot);

}  // namespace shmtrace::shm
