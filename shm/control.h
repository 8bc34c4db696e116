// The control object: a directory's sessions and rules, and the words through which processes meet
// collectors.
//
//   | published | live: header, a block for each session | two tables | selectors | their filters as typed |
//
// Programs can write only the live part. A zeroed file is a valid one with no sessions, so whoever comes
// first creates it. Tools back each part, by writing it, before they publish anything that leads a program
// there.
//
// A tool takes the writer's lock, fills the table that is not current, and then raises `generation`, whose
// low bit picks the current one. A tool that is killed thus leaves either the old rules or the new. Programs
// take no lock: they read the current table, and start again if `generation` has moved. All their reads are
// bounded, since they may see a table half rewritten.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "shm/filter/filter.h"
#include "shm/free_space.h"
#include "shm/functions.h"
#include "shm/identity.h"
#include "shm/ring.h"
#include "shm/system.h"

namespace shmtrace::shm {

inline constexpr uint64_t kControlMagic = 0x6c72'746e'6f43'5400;  // The low byte is the version.
inline constexpr uint64_t kControlVersion = 1;
inline constexpr uint32_t kMaxSessions = 256;
inline constexpr uint32_t kMaxRules = 4096;
inline constexpr uint32_t kMaxRuleText = 256 * 1024;
inline constexpr uint32_t kMaxSelectors = 256;
inline constexpr uint32_t kMaxLeftovers = 128;
inline constexpr std::string_view kDefaultSession = "default";

/// A `wait` session's writers discard after this long without a heartbeat.
inline constexpr uint64_t kHeartbeatTimeout = 5 * kSecond;
inline constexpr uint64_t kBacklogLease = 2 * kSecond;

// A session's id is 48 bits: a serial number that is never used again, and its index in the low byte.
// Index 0 is `default`, whose id is known before it exists, so that a process can enable markers for itself.
constexpr uint32_t index_of_session(uint64_t id) { return id & 0xff; }

// Locks on bytes of the file.
inline constexpr uint64_t kWriterLockByte = 0;
inline constexpr uint64_t kSweeperLockByte = 1;
/// Held by the session's collector.
constexpr uint64_t collector_lock_byte(uint64_t session) { return session << 1; }
/// Shared by the tools that watch its rings without consuming.
constexpr uint64_t watcher_lock_byte(uint64_t session) { return session << 1 | 1; }

enum class SessionState : uint8_t { kAbsent = 0, kStopped = 1, kStarted = 2 };

/// A process and the descendants that it gets from now on; everybody, if `tag` is 0.
struct Scope {
  uint64_t tag;
  int32_t pid;  ///< As the tool saw it.
  uint32_t unused;
};

struct Session {
  uint64_t id;
  Scope scope;
  RingSettings ring;
  FunctionSettings functions;
  SessionState state;
  uint8_t ends_with_collector;  ///< As `record`'s does.
  uint8_t unused[2];
  /// The mean number of allocated bytes between two `malloc:sample` events; 0 for no samples. Only the malloc
  /// preload reads it.
  uint32_t sample_bytes;
  char name[64];
};
static_assert(sizeof(Session) == 128);

/// Of the rules that match a marker, the last one decides.
struct Rule {
  uint64_t serial;
  uint64_t session;
  Scope scope;
  uint32_t pattern_offset;  ///< In Table::text.
  uint16_t pattern_size;
  uint16_t selector;  ///< Counts from 1; 0 takes every event.
  uint8_t enable;
  uint8_t least_level;  ///< It switches less severe markers off. 0: there is no such limit.
  uint8_t unused[6];
};
static_assert(sizeof(Rule) == 48);

/// Picks among an enabled marker's events. It does not change while a rule refers to it.
struct alignas(4096) Selector {
  uint64_t sample;  ///< Keep one in this many of those that pass the filter; 0 keeps all.
  Filter filter;
};
static_assert(sizeof(Selector) == 4096);

struct TableHead {
  uint32_t session_count;
  uint32_t rule_count;
  uint32_t text_size;
  uint32_t last_selector;
  uint64_t last_serial;     ///< Of sessions and rules.
  uint64_t default_serial;  ///< In the id of `default`. Changes when that is destroyed.
};

struct Table {
  Session sessions[kMaxSessions];
  Rule rules[kMaxRules];
  char text[kMaxRuleText];
};

enum class CollectorSleep : uint32_t {
  kAwake = 0,
  kNapping = 1,  ///< It will look again within a millisecond: wake it only if the ring is filling up.
  kAsleep = 2,
};

/// A writer adds to `doorbell` after a delivery, then reads `sleep`. The collector reads `doorbell` before a
/// round, then sets `sleep` and waits on the value that it read. All four are sequentially consistent: no
/// wake-up is lost.
struct alignas(64) SessionLive {
  std::atomic<uint32_t> doorbell;     ///< Futex. Writers and tools.
  std::atomic<CollectorSleep> sleep;  ///< Collector.
  std::atomic<uint64_t> heartbeat;    ///< Collector. Grows at least every 100 ms.
  std::atomic<uint32_t> abandoned;    ///< Collector: it has ended, so writers need not wait for the time-out.
  std::atomic<uint32_t> flush_asked;  ///< Tools add one.
  /// Futex. Collector: `flush_asked` as it was before its last full round.
  std::atomic<uint32_t> flush_done;
  std::atomic<uint32_t> closing;  ///< Tool: the collector is to drain and exit.
  /// Collector: ended processes hold too much memory that it has yet to read. It is a time, at most
  /// kBacklogLease ahead, so that it lapses if the collector dies.
  std::atomic<uint64_t> backlogged_until_ns;

  // The collector's options, for `save` and `rotate`. That of the first release leaves them all 0.
  enum Traits : uint32_t { kTellsOptions = 1, kRunsCommand = 2 };
  uint64_t rotate_size;
  uint64_t rotate_every_ns;
  uint32_t keep;
  std::atomic<uint32_t> traits;  ///< Stored after the three above.

  // The collector's report, for `status`.
  alignas(64) std::atomic<int32_t> collector_pid;
  std::atomic<uint32_t> processes;
  std::atomic<uint64_t> kept;
  std::atomic<uint64_t> lost[kLossCauses];
  char output[512];
  char error[320];  ///< Why it ended, if it failed.

  std::atomic<uint32_t> rotation_asked;  ///< A tool sets it before a flush, and the collector clears it.
  std::atomic<uint32_t> finished_chunk;  ///< Collector, before `flush_done`: the last one that was asked for.
  // Collector: the chunks for which the command of --on-chunk has failed, and has yet to finish.
  std::atomic<uint32_t> commands_failed;
  std::atomic<uint32_t> commands_unfinished;

  /// While this holds, a writer that has no sub-buffer yet acts as if its ring were full.
  bool is_backlogged(uint64_t now_ns) const {
    const uint64_t until = backlogged_until_ns.load();
    return until > now_ns && until - now_ns <= 2 * kBacklogLease;
  }

  /// `urgent` also ends a nap.
  void ring_doorbell(bool urgent) {
    doorbell.fetch_add(1);
    if (sleep.load() >= (urgent ? CollectorSleep::kNapping : CollectorSleep::kAsleep))
      futex_wake_all(doorbell);
  }
};
static_assert(sizeof(SessionLive) == 1024);

/// A dead process's segment that is kept for its unread events. Guarded by the sweeper's lock.
struct Leftover {
  uint64_t id;  ///< 0 if the entry is free.
  int32_t pid;
  uint32_t kibibytes;
  int64_t found_at;  ///< Grows with the time of death, as far as that is known.
};

/// What a process that is about to exec leaves for its next image, which as an orphan could not find its
/// ancestors.
struct Handover {
  std::atomic<uint64_t> process;  ///< Its tag: zeroed first and set last.
  std::atomic<uint64_t> lineage[5];
};

/// The clock that a starting process chose, which those that start within a second take over. Finding it
/// reads two slow files, and builds and scripts start many processes. Processes write it, `found_ns` last.
struct KnownClock {
  std::atomic<uint64_t> found_ns;           ///< 0 while the others change.
  std::atomic<int64_t> calendar_offset_ns;  ///< Tells apart boots and time namespaces.
  std::atomic<uint64_t> counter_type;
  std::atomic<uint64_t> boot;
};

struct alignas(1024) LiveHeader {
  std::atomic<uint64_t> magic;  ///< CAS from 0, after `epoch`.
  std::atomic<uint64_t> epoch;  ///< CAS from 0. Random, so that ids from another control object do not match.
  std::atomic<uint32_t> images;    ///< Processes take their image number here.
  std::atomic<uint32_t> arrivals;  ///< Grows when a segment may have gained a ring: collectors look again.
  std::atomic<uint32_t> untraced;  ///< Processes that could not create a segment.
  std::atomic<uint32_t> evicted;   ///< Leftovers that were removed, unread, to stay within the budget.
  Handover handovers[16];          ///< Taken in turn.
  std::atomic<uint32_t> handovers_made;
  // The next four are the sweeper's.
  int64_t sweep_position;
  std::atomic<int32_t> sweeps_to_skip;  ///< Set after a sweep that found only work for a collector.
  Leftover newest;  ///< The last segment to be created, which is the likeliest to have just died.
  Leftover leftovers[kMaxLeftovers];
  KnownClock known_clock;
  FreeSpace free_space;  ///< In bytes that the first release leaves alone.
};
static_assert(sizeof(LiveHeader) == 4096);

/// The rules and sessions of one generation.
struct RuleSet {
  std::span<const Session> sessions;
  std::span<const Rule> rules;
  std::string_view text;
  uint64_t default_session = 0;
  uint64_t last_serial = 0;

  std::string_view pattern(const Rule& rule) const {
    const uint64_t offset = rule.pattern_offset;
    const uint64_t size = rule.pattern_size;
    return offset + size <= text.size() ? std::string_view(text.data() + offset, size) : std::string_view();
  }
  const Session* find(uint64_t id) const {
    const uint32_t index = index_of_session(id);
    const bool there = index < sessions.size() && sessions[index].state != SessionState::kAbsent;
    return there && sessions[index].id == id ? &sessions[index] : nullptr;
  }
  bool mentions(uint64_t tag) const;
  /// What `default` is while no tool has created it.
  Session implied_default() const;
};

/// How much of each array in the control object is mapped.
struct ControlView {
  uint32_t sessions = kMaxSessions;
  uint32_t rules = kMaxRules;
  uint32_t text = kMaxRuleText;
  uint32_t selectors = kMaxSelectors;

  bool is_whole() const { return rules == kMaxRules; }
  bool has_session(uint64_t id) const { return index_of_session(id) < sessions; }
  bool has_selector(uint16_t number) const { return (number - 1U) % kMaxSelectors < selectors; }
};
/// That of a process which locks its memory under a limit. Tools give out low numbers first.
inline constexpr ControlView kNarrowView{32, 512, 16384, 32};

/// The live part has pages of its own, whatever their size. Padding puts it there, since an alignment would
/// be a promise about the address that mmap does not keep.
struct Control {
  std::atomic<uint64_t> generation;
  TableHead heads[2];

  char padding[65536 - sizeof generation - sizeof heads];
  LiveHeader live;
  SessionLive sessions[kMaxSessions];

  char live_padding[65536 - (sizeof live + sizeof sessions) % 65536];
  Table tables[2];
  Selector selectors[kMaxSelectors];

  SessionLive& live_of(uint64_t session) { return sessions[index_of_session(session)]; }
  const Selector& selector(uint16_t number) const { return selectors[(number - 1U) % kMaxSelectors]; }
  uint64_t session_id(uint64_t serial, uint32_t index) const;
  /// As much of it as is in view.
  RuleSet rule_set(uint64_t of_generation, const ControlView& view = {}) const;
  /// Whether all that the current rules need is in view.
  bool fits(const ControlView& view) const;
};
static_assert(offsetof(Control, live) == 0x10000 && offsetof(Control, tables) == 0x60000);

/// Where the file has the text of a selector's filter, ended by a NUL. Only tools use this part, and none
/// maps it. Those of the first release do not write it, so it may be missing or an earlier filter's.
constexpr uint64_t filter_text_offset(uint16_t selector) {
  return sizeof(Control) + (selector - 1U) % kMaxSelectors * (kMaxFilterLength + 1);
}

/// Opens the control object, creating it if need be. What a program reads of it unprompted is backed.
Fd open_control(int directory, uid_t owner);
/// Marks a new control object as ours. False if it is damaged, or another version's.
bool adopt_control(Control& control);

}  // namespace shmtrace::shm
