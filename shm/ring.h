// The ring: its shared structures, its protocol and the records in it.
//
// A process has one pool of sub-buffers. A ring is the part of the pool that one session is using, up to that
// session's budget. Each sub-buffer has a state word, and these are its usual moves:
//
//            writer, CAS           writer             writer
//     free --------------> claimed ------> writing -----------> full
//      ^ ^                    |               |     "delivery"    |
//      | +-- unbacked <-------+ no memory     | session is gone   | collector, once the trace has the events;
//      +--------------------------------------+-------------------+ or, in `overwrite`, a writer (CAS)
//
// A new one starts unbacked, or free if it is half of another, and a writer may claim an unbacked one too.
// When a session is gone, whoever sees one of its full sub-buffers frees it. A tool then gives the memory
// back to the system, and holds the sub-buffer as claimed meanwhile. Writers pass over one that it never lets
// go.
//
// A sub-buffer has one writer, and nobody ever takes it from that writer. A reader takes nothing either: it
// copies, then checks that `generation` has not moved. So no death, at any point, leaves a move for others to
// undo. Each writer numbers its events, kept or not, and a reader learns of losses from jumps in the numbers.
#pragma once

#include <atomic>
#include <cstdint>

#include "shm/clock.h"

namespace shmtrace::shm {

/// How many sessions can trace one process: one for each bit of a flag.
inline constexpr unsigned kMaxRings = 8;
/// A thread starts on a sub-buffer of this size, and returns to it when it is quiet.
inline constexpr unsigned kSmallSizeLog2 = 12;
inline constexpr unsigned kMaxSizeLog2 = 28;

enum class OnFull : uint8_t { kOverwrite = 0, kDiscard = 1, kWait = 2 };

struct alignas(8) RingSettings {
  uint32_t num_subbuf = 128;
  uint8_t subbuf_size_log2 = 18;
  OnFull on_full = OnFull::kOverwrite;
  /// The session's tools can read a StallRecord and a TimedEndRecord. Those of the first release cannot, and
  /// leave this 0.
  uint8_t takes_stalls = 1;
  uint8_t with_cpu = 0;  ///< Writers add a kCpuRecord wherever it is needed. The first release's do not.

  uint64_t subbuf_size() const { return uint64_t{1} << (subbuf_size_log2 & 31); }
  /// The most bytes that full sub-buffers may take. Those that are still being written do not count.
  uint64_t budget() const { return num_subbuf * subbuf_size(); }
};

enum class LossCause : uint8_t {
  kNone = 0,
  kRingFull = 1,
  kOverwritten = 2,
  kNoMemory = 3,       ///< The file system or the segment is full.
  kNoCollector = 4,    ///< A `wait` session's collector gave no sign of life.
  kVfork = 5,          ///< Emitted by a vfork child, which runs on its parent's memory.
  kNesting = 6,        ///< Signal handlers, or function calls, were nested too deeply.
  kDamaged = 7,        ///< The bytes in the segment made no sense.
  kModuleHistory = 8,  ///< Modules were loaded and unloaded faster than they were collected.
  kSched = 9,          ///< The kernel's buffer of context switches was full. No ring has this cause.
  kProfile = 10,       ///< The same for the profiler's samples.
};
inline constexpr unsigned kLossCauses = 12;  // With room for more.

constexpr const char* name_of(OnFull mode) {
  return mode == OnFull::kWait ? "wait" : mode == OnFull::kDiscard ? "discard" : "overwrite";
}

constexpr const char* name_of(LossCause cause) {
  constexpr const char* kNames[] = {"damaged",        "ring_full", "overwritten", "no_memory",
                                    "no_collector",   "vfork",     "nesting",     "damaged",
                                    "module_history", "sched",     "profile"};
  return kNames[cause <= LossCause::kProfile ? unsigned(cause) : 0];
}

/// A word that says how far the session's collector has come. Only tools write it, and only after the trace
/// holds what it covers. It is zeroed when the ring is released.
using Progress = std::atomic<uint64_t>;

struct alignas(64) RingHeader {
  /// The session's id; 0 if the ring is free, and 1 while a tool releases it. Bound by CAS, by the process or
  /// a tool; released only by a tool.
  std::atomic<uint64_t> session;
  /// These three are written by whoever applies the rules, before any flag for this ring is set.
  std::atomic<RingSettings> settings;
  std::atomic<uint64_t> bound_ns;  ///< Set last: a reader that loads it as nonzero sees the other two.
  char session_name[64];

  std::atomic<uint32_t> released;  ///< Futex. A tool adds one after freeing sub-buffers or the ring.
  std::atomic<uint32_t> used;      ///< Writers: nonzero once an event was emitted.
  /// Writers: the collector's last sign of life when a wait for it timed out, plus one; 0 if none has.
  std::atomic<uint64_t> stale_beat;
  std::atomic<uint64_t> unnumbered_ns;  ///< Writers: when `unnumbered` last grew.
  /// Writers, by cause: events lost before a writer could number them. Only the last one's time is kept.
  std::atomic<uint64_t> unnumbered[kLossCauses];

  struct {
    Progress described;  ///< The trace chunk that has this process's start and state dump.
    Progress module_changes;
    Progress states_dropped;
    Progress left;      ///< The trace has the end of this image, and all its events.
    Progress finished;  ///< The trace also has the end of the process, or its next image.
    Progress unnumbered[kLossCauses];
    Progress lost;  ///< What collectors have written as lost, for `top`.
    Progress spare[4];
  } progress;
};
static_assert(sizeof(RingHeader) == 384);

/// One writer's part in one ring. Its releases of `session` and `numbered` pair with the acquires in
/// RingReader::scan().
struct Track {
  std::atomic<uint64_t> session;   ///< Writer, after resetting the rest.
  std::atomic<uint64_t> numbered;  ///< Writer. Events so far, less those in the sub-buffer it holds.
  // The writer's last drop: when, why, and by which thread (as in ThreadRecord).
  std::atomic<uint64_t> dropped_ns;
  std::atomic<uint64_t> thread_first;
  std::atomic<int32_t> tid;
  std::atomic<LossCause> cause;
  Progress next_event;
};
static_assert(sizeof(Track) == 48);

enum class SubBufferState : uint8_t { kUnused = 0, kUnbacked, kFree, kClaimed, kWriting, kFull };

/// A sub-buffer's state word:  | stamp: 39 | session's low bits: 16 | log2 of size: 6 | state: 3 |
/// Stamps come from one counter per segment, so they order deliveries, and no word comes back to fool a CAS.
struct SubBufferWord {
  uint64_t bits = 0;

  static SubBufferWord make(SubBufferState state, unsigned size_log2, uint64_t session, uint64_t stamp) {
    return {stamp << 25 | (session & 0xffff) << 9 | uint64_t{size_log2} << 3 | uint64_t(state)};
  }
  SubBufferWord with(SubBufferState state) const { return {(bits & ~uint64_t{7}) | uint64_t(state)}; }
  SubBufferWord with_size(unsigned size_log2) const { return {(bits & ~uint64_t{63 << 3}) | size_log2 << 3}; }

  SubBufferState state() const { return SubBufferState(bits & 7); }
  unsigned size_log2() const { return (bits >> 3) & 63; }
  uint64_t size() const { return uint64_t{1} << size_log2(); }
  bool belongs_to(uint64_t session) const { return ((bits >> 9) & 0xffff) == (session & 0xffff); }
  uint64_t stamp() const { return bits >> 25; }
  bool holds_events() const {
    return state() == SubBufferState::kWriting || state() == SubBufferState::kFull;
  }
};

/// Added to SubBufferHeader::committed, with the record's size, to commit an event.
inline constexpr uint64_t kOneEvent = uint64_t{1} << 32;

/// Readable after its writer dies: the committed bytes are whole records. The writer sets every field while
/// the state is kClaimed, `generation` first; its release of kWriting pairs with the acquire in
/// RingReader::scan().
struct alignas(128) SubBufferHeader {
  std::atomic<uint64_t> committed;   ///< Events << 32 | bytes. Release; pairs with RingReader::scan().
  std::atomic<uint64_t> generation;  ///< The stamp of the claim.
  std::atomic<uint64_t> session;
  std::atomic<uint64_t> first_event;  ///< The writer's number for the first event here.
  std::atomic<uint64_t> offset;       ///< Of its bytes in the segment. Set once.
  std::atomic<uint32_t> writer;       ///< A thread slot's index.
  /// Why the events just before this sub-buffer were dropped, if they were.
  std::atomic<LossCause> gap_cause;
};
static_assert(sizeof(SubBufferHeader) == 128);

// A sub-buffer holds records, packed and little-endian. It starts with a time record and a thread record.
//
//   | id: 4 | ticks since the last time record's base: 4 | payload |
//
// An event's payload is its fields in order. A scalar is its bytes. Anything else is
//
//   | size, or-ed with kNullField or kCutField: 4 | if cut, the size before: 8 | bytes |

struct RecordHeader {
  uint32_t id;
  uint32_t ticks;
};

inline constexpr uint32_t kTimeRecord = 1;
inline constexpr uint32_t kThreadRecord = 2;
inline constexpr uint32_t kCallWindowRecord = 3;  ///< See functions.h.
inline constexpr uint32_t kStallRecord = 4;
inline constexpr uint32_t kTimedEndRecord = 5;
/// Only a header, whose `ticks` are the number of the CPU on which the sub-buffer's next events were emitted.
inline constexpr uint32_t kCpuRecord = 6;
inline constexpr uint32_t kFirstEventRecord = 16;
/// Or-ed into a SHMTRACE_SCOPE's record id for the end of its span, which has no payload.
inline constexpr uint32_t kScopeEnd = 1;
constexpr uint32_t record_of_marker(uint32_t index) { return kFirstEventRecord + 2 * index; }
constexpr uint32_t marker_of_record(uint32_t id) { return (id - kFirstEventRecord) / 2; }

inline constexpr uint32_t kNullField = uint32_t{1} << 31;
inline constexpr uint32_t kCutField = uint32_t{1} << 30;

/// Lets a sub-buffer be dated with nothing else at hand.
struct TimeRecord {
  uint64_t base;
  ClockPair pair;
};

/// Says whose the next events are. A slot, and the sub-buffers it holds, pass from an ended thread to a new
/// one.
struct ThreadRecord {
  uint64_t first_event;  ///< The writer's number for this thread's first event.
  int32_t tid;
  char name[16];
  uint32_t unused;
};
static_assert(sizeof(RecordHeader) == 8 && sizeof(TimeRecord) == 24 && sizeof(ThreadRecord) == 32);

/// The end of a SHMTRACE_SCOPE that is not its thread's innermost of that name, as in a coroutine. It is an
/// event.
struct TimedEndRecord {
  uint64_t began;   ///< The ticks of its beginning, by which a reader finds that.
  uint32_t record;  ///< Of its beginning.
  uint32_t unused;
};

/// The thread waited for a tool between these two readings of its clock. It is not an event, and has no
/// number.
struct StallRecord {
  uint64_t begin;
  uint64_t end;
};

/// The bytes at the start of every sub-buffer, before its first event.
inline constexpr uint32_t kPreambleSize =
    2 * sizeof(RecordHeader) + sizeof(TimeRecord) + sizeof(ThreadRecord);

}  // namespace shmtrace::shm
