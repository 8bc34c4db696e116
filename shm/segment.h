// The segment: one sparse file for each process image, which outlives it.
//
//   | header | catalogue | thread slots | state words | sub-buffer headers | state records | data |
//
// The file's size decides where each part starts (Layout). Each part fills from its start, and the header
// says how far. The process backs memory before it raises such a count, so nobody need ever touch a hole,
// which is a SIGBUS on a full file system. Zeroed memory is a valid state of every structure.
//
// The process holds a lock on the first byte, through a mapping, for as long as the image lives.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "shm/catalogue.h"
#include "shm/functions.h"
#include "shm/identity.h"
#include "shm/patch_mailbox.h"
#include "shm/ring.h"
#include "shm/system.h"

namespace shmtrace::shm {

inline constexpr uint64_t kSegmentMagic = 0x746e'656d'6765'5354;  // "TSegment"
inline constexpr uint32_t kSegmentVersion = 1;
inline constexpr uint64_t kMinSegmentSize = uint64_t{1} << 20;
inline constexpr uint64_t kMaxSegmentSize = uint64_t{2} << 30;
inline constexpr uint64_t kCatalogueStart = 4096;
inline constexpr uint64_t kAliveLockByte = 0;
inline constexpr unsigned kMaxLineage = 32;

enum class ImageEnd : uint32_t {
  kNone = 0,  ///< Running; or killed, or ended by _exit.
  kExit = 1,  ///< It ran its exit handlers.
  kExec = 2,
};

/// Written once, before the segment gets its name.
struct ProcessInfo {
  ProcessIdentity identity;
  int32_t parent_pid;
  uint32_t image;  ///< Counts the directory's segments from 1.
  uint64_t boot;
  uint64_t control_epoch;  ///< Which control object the process has mapped.
  ClockPair started;
  int64_t calendar_offset_ns;
  ClockKind clock;
  uint8_t forked;  ///< Began at a fork rather than an exec.
  uint8_t no_statedump;
  uint16_t unused;
  char name[16];
  uint32_t executable;    ///< Offset of a TextEntry.
  uint32_t command_line;  ///< Offset of a TextEntry: the arguments, each ended by a NUL.
  uint32_t own_rules;     ///< Offset of a TextEntry: SHMTRACE_ENABLE. 0 if there is none.
  uint32_t unused2;
  uint64_t own_rules_session;     ///< The id of `default` when the program started.
  uint64_t own_rules_serial;      ///< Rules up to this serial came earlier, and give way.
  uint64_t lineage[kMaxLineage];  ///< The tags of the ancestors whose rules and sessions it inherited.
};
static_assert(sizeof(ProcessInfo) == 384);

/// Bits that say what a segment's runtime can do. The first release's runtime sets none. A tool that needs
/// one checks it, and names the processes that lack it.
enum Capability : uint32_t {
  kRecordsStalls = 1,
  kKnowsRealtime = 2,   ///< It acts on SHMTRACE_REALTIME.
  kRecordsCpu = 4,      ///< It acts on RingSettings::with_cpu.
  kExtendsFilters = 8,  ///< It evaluates a filter that uses Filter::kExtensions.
};
inline constexpr uint32_t kAllCapabilities = kRecordsStalls | kKnowsRealtime | kRecordsCpu | kExtendsFilters;

/// What the runtime has to tell its user, since it prints nothing itself. Only the process writes here. Each
/// word stands alone, so no ordering matters.
struct RuntimeReport {
  std::atomic<uint64_t> realtime_asked;  ///< By SHMTRACE_REALTIME; 0 if the process is not real-time.
  std::atomic<uint64_t> ring_memory;     ///< All that its rings can have, if that is fixed; else 0.
  std::atomic<uint8_t> realtime_is_not_a_size;
  std::atomic<uint8_t> locked;        ///< It maps little, to stay within its limit on locked memory.
  std::atomic<uint8_t> rules_unread;  ///< It met rules beyond the part of the control file that it maps.
  std::atomic<uint8_t> used_fibers;   ///< A traced function ran on another stack than its thread's.
  std::atomic<uint8_t> lock_failed;   ///< Its mlockall() went over the limit on locked memory.
};

struct SegmentHeader {
  uint64_t magic;
  uint32_t version;
  uint32_t capabilities;
  uint64_t id;
  uint64_t size;
  ProcessInfo process;

  // The process raises these with a release; readers acquire them.
  std::atomic<uint32_t> catalogue_end;
  std::atomic<uint32_t> thread_count;
  std::atomic<uint32_t> sub_buffer_count;
  std::atomic<uint32_t> state_count;
  std::atomic<uint64_t> data_used;
  std::atomic<uint64_t> stamp;           ///< The last stamp given to a sub-buffer.
  std::atomic<uint64_t> module_changes;  ///< 0 until the first modules are listed.
  std::atomic<uint64_t> states_dropped;  ///< State records that did not fit the table.
  std::atomic<uint64_t> ended_ns;
  std::atomic<ImageEnd> end;
  std::atomic<uint32_t> markers_dropped;  ///< Markers that did not fit the catalogue, and stay off.

  std::atomic<uint64_t> applied_generation;  ///< Tools: the rules that all the flags reflect.
  std::atomic<uint32_t> sessions_refused;    ///< apply_rules(): sessions that found no free ring.

  alignas(64) FunctionRing functions[kMaxRings];
  RuntimeReport report;
  char spare[80];
  PatchMailbox patches;
  RingHeader rings[kMaxRings];
};
static_assert(sizeof(SegmentHeader) == 4032);

/// A span that has begun.
struct Frame {
  uint32_t record;
  uint32_t key;  ///< | hash of the name: 23 | is a SHMTRACE_SCOPE: 1 | the rings that took its begin: 8 |
  uint64_t ticks;
};
inline constexpr uint32_t kMaxFrames = 100;

/// One writer: a thread, or a signal handler that interrupted that thread's event. Only it writes here, but
/// for Track::next_event. A reader of a live thread's frames may see them change.
struct alignas(64) ThreadSlot {
  std::atomic<int32_t> tid;     ///< Release, after `name`; pairs with a tool's load.
  std::atomic<uint32_t> depth;  ///< Of `frames`. Release, after the frame; pairs with `inspect`.
  uint32_t forgotten;           ///< Outer frames that were dropped to make room.
  std::atomic<uint32_t> exited;
  char name[16];
  std::atomic<uint64_t> calls;       ///< The offset of its CallFrames, or 0. They move as they grow.
  std::atomic<uint32_t> call_depth;  ///< Release, after the frame; pairs with `inspect`.
  /// Set by the thread that ends the image, which has then rewritten `name`. Release; pairs with the acquire
  /// in name_at_end().
  std::atomic<uint32_t> named_at_end;
  /// The last wait that ended with no sign of a collector, and so with no room in the ring to record it.
  /// Written before the release of the Track::numbered that counts the first event lost to it.
  StallRecord vain_wait;
  Track tracks[kMaxRings];
  Frame frames[kMaxFrames];

  /// The name of a thread that was alive when another called exit or exec; otherwise empty.
  std::string_view name_at_end() const { return named_at_end.load() != 0 ? text_of(name) : ""; }
};
static_assert(sizeof(ThreadSlot) == 2048);

inline constexpr uint32_t kMaxStates = 4096;

struct StateValue {
  uint32_t record;  ///< 0 if the entry is free.
  int32_t tid;
  uint64_t ns;
  uint64_t ticks;
  uint16_t size;
  uint8_t rings;  ///< Those that also got it as an event.
  uint8_t unused;
  char payload[412];
};

/// The latest SHMTRACE_STATE for one key.
struct StateEntry {
  /// Odd while the process changes `value`; a reader checks that it did not move.
  std::atomic<uint64_t> version;
  Progress restated[kMaxRings];
  StateValue value;
};
static_assert(sizeof(StateEntry) == 512);

/// Where the parts of a segment start.
struct Layout {
  uint64_t size = 0;
  uint32_t max_threads = 0;
  uint32_t max_sub_buffers = 0;
  uint32_t max_states = 0;
  uint64_t threads = 0;  ///< Also the catalogue's limit.
  uint64_t words = 0;
  uint64_t headers = 0;
  uint64_t states = 0;
  uint64_t data = 0;

  /// `size` is a power of two from kMinSegmentSize to kMaxSegmentSize.
  static constexpr Layout for_size(uint64_t size) {
    constexpr uint64_t kLargestPage = 65536;
    Layout layout;
    layout.size = size;
    layout.max_threads = static_cast<uint32_t>(size / 32 / sizeof(ThreadSlot));
    layout.max_sub_buffers = static_cast<uint32_t>(std::min<uint64_t>(size >> kSmallSizeLog2, 131072));
    layout.max_states = static_cast<uint32_t>(std::min<uint64_t>(size / 16 / sizeof(StateEntry), kMaxStates));
    layout.threads = std::max(size / 16, 4 * kLargestPage);
    layout.words = layout.threads + round_up(layout.max_threads * sizeof(ThreadSlot), kLargestPage);
    layout.headers = layout.words + round_up(layout.max_sub_buffers * sizeof(uint64_t), kLargestPage);
    layout.states = layout.headers + round_up(layout.max_sub_buffers * sizeof(SubBufferHeader), kLargestPage);
    layout.data = layout.states + round_up(layout.max_states * sizeof(StateEntry), kLargestPage);
    return layout;
  }
};

/// Finds things in a mapped segment, which it does not own. Whatever the header says, it stays inside the
/// mapping.
class Segment {
 public:
  Segment() = default;
  Segment(char* base, uint64_t size) : base_(base), layout_(Layout::for_size(size)) {}

  char* base() const { return base_; }
  const Layout& layout() const { return layout_; }
  SegmentHeader& header() const { return at<SegmentHeader>(0, 0); }

  uint32_t catalogue_end() const { return bounded(header().catalogue_end, uint32_t(layout_.threads)); }
  uint32_t thread_count() const { return bounded(header().thread_count, layout_.max_threads); }
  uint32_t sub_buffer_count() const { return bounded(header().sub_buffer_count, layout_.max_sub_buffers); }
  uint32_t state_count() const { return bounded(header().state_count, layout_.max_states); }

  ThreadSlot& thread(uint32_t index) const { return at<ThreadSlot>(layout_.threads, index); }
  std::atomic<uint64_t>& word(uint32_t index) const {
    return at<std::atomic<uint64_t>>(layout_.words, index);
  }
  SubBufferHeader& sub_buffer(uint32_t index) const { return at<SubBufferHeader>(layout_.headers, index); }
  StateEntry& state(uint32_t index) const { return at<StateEntry>(layout_.states, index); }

  /// The entry at `offset`, if a sound one is there and ends by `end`.
  EntryRef entry(uint64_t offset, uint32_t end) const {
    if (offset < kCatalogueStart || offset % 8 != 0 || offset > end || end - offset < sizeof(Entry))
      return {};
    const uint32_t size = at<Entry>(offset, 0).size;
    if (size < sizeof(Entry) || size % 8 != 0 || size > end - offset) return {};
    return {base_ + offset, size};
  }
  std::string_view text(uint32_t offset) const { return entry(offset, catalogue_end()).text<TextEntry>(); }

  /// Calls visit(EntryRef, offset) for each entry from `offset` to `end`. Returns where it stopped, which is
  /// short of `end` if the catalogue is damaged.
  template <class Visit>
  uint32_t for_each_entry(uint32_t offset, uint32_t end, Visit visit) const {
    while (const EntryRef found = entry(offset, end)) {
      visit(found, offset);
      offset += found.size();
    }
    return offset;
  }

  /// The ring that a session has here, or kMaxRings.
  unsigned ring_of(uint64_t session) const {
    unsigned ring = 0;
    while (ring < kMaxRings && header().rings[ring].session.load() != session) ++ring;
    return ring;
  }

 private:
  template <class T>
  T& at(uint64_t offset, uint32_t index) const {
    return reinterpret_cast<T*>(base_ + offset)[index];
  }
  static uint32_t bounded(const std::atomic<uint32_t>& count, uint32_t limit) {
    return std::min(count.load(), limit);
  }

  char* base_ = nullptr;
  Layout layout_;
};

}  // namespace shmtrace::shm
