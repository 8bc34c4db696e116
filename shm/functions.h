// Function tracing: its records, each thread's call stack, and the tables that filter calls by address.
//
// The compiler's hooks are one marker of kind kEntry. An entry's record has the marker's id and an exit's has
// kScopeEnd or-ed in; the payload of both is a CallWord. Most calls have no flags, and take half the room as
// a ShortCall, which has no payload.
//
// The process reads no symbols. When it meets a module that it has no table for, it names the module's file
// in `wanted_file` and rings the doorbell. The collector takes memory from the segment, writes the table
// there, links it in at `newest_table` and raises `tables_sent`. Until then the process waits, if the session
// does, or else records the calls as kUnjudged for the collector to filter.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace shmtrace::shm {

inline constexpr std::string_view kFunctionMarker = "function:call";
inline constexpr uint32_t kMaxDepthLimit = 4095;
inline constexpr uint32_t kDefaultStackDepth = 24;
inline constexpr uint32_t kMaxStackDepth = 64;

/// | flags: 4 | level: 12 | the function's address: 48 |
struct CallWord {
  static constexpr uint64_t kAddress = (uint64_t{1} << 48) - 1;
  static constexpr unsigned kLevelShift = 48;
  /// The first of a nest of unjudged entries. `level` counts the selected calls around it.
  static constexpr uint64_t kHasLevel = uint64_t{1} << 60;
  static constexpr uint64_t kUnjudged = uint64_t{1} << 61;
  /// On an entry: the call began in the parent, before a fork.
  static constexpr uint64_t kInherited = uint64_t{1} << 62;
  /// On a guessed exit: tracing was off for a while, so the call is dated to the thread's last event before
  /// that.
  static constexpr uint64_t kCutOff = uint64_t{1} << 62;
  /// On an exit: its hook never ran, but the call is seen to be over.
  static constexpr uint64_t kGuessed = uint64_t{1} << 63;

  uint64_t bits = 0;

  uint64_t address() const { return bits & kAddress; }
  uint32_t level() const { return (bits >> kLevelShift) & kMaxDepthLimit; }
  bool has(uint64_t flag) const { return (bits & flag) != 0; }
};

/// Says how to read the ShortCalls after it in its sub-buffer.
struct CallWindowRecord {
  uint64_t top;
  uint32_t record;  ///< The marker's.
  uint32_t unused;
};

/// A record's id:  | 1 | how far the function lies below the window's top: 30 | kScopeEnd for an exit: 1 |
struct ShortCall {
  static constexpr uint32_t kMark = uint32_t{1} << 31;
  static constexpr uint64_t kReach = uint64_t{1} << 30;

  static uint32_t id(uint64_t distance, uint32_t end) {
    return static_cast<uint32_t>(2 * distance) + (kMark + end);
  }
  static uint64_t function(uint32_t id, uint64_t top) { return top - ((id - kMark) >> 1); }
};

/// What a session's patterns say of one function.
enum class Verdict : uint8_t { kUnknown = 0, kPlain = 1, kRoot = 2, kHidden = 3 };

/// All zero records every call.
struct FunctionSettings {
  uint8_t has_tables;    ///< There are patterns, and so a collector that sends tables.
  uint8_t has_roots;     ///< Only kRoot functions and what they call are selected.
  uint16_t stack_depth;  ///< Frames in the preloads' call stacks; 0 for kDefaultStackDepth.
  uint32_t depth;        ///< Record only this many levels of selected calls; 0 for all.
  uint64_t min_ns;
  uint64_t min_ticks;  ///< The same time, by the counter.

  bool filters() const { return has_tables != 0 || depth != 0 || min_ns != 0; }

  // The definition of the function filter. The runtime and the collector call it, and a test holds the hooks'
  // fast paths to it. `level` counts the enclosing calls that passed the patterns and the depth limit.

  /// Whether the patterns select a call.
  bool selects(Verdict verdict, uint32_t level) const {
    return verdict != Verdict::kHidden && (has_roots == 0 || level > 0 || verdict == Verdict::kRoot);
  }
  /// Whether a call is recorded, provided that it lasts for `min_ns`.
  bool records(Verdict verdict, uint32_t level) const {
    return selects(verdict, level) && (depth == 0 || level < depth);
  }
};
static_assert(sizeof(FunctionSettings) == 24);

struct FunctionRing {
  FunctionSettings settings;           ///< apply_rules(), before any flag for the ring is set.
  std::atomic<uint32_t> wanted_file;   ///< Process: the offset of a ModuleFileEntry. The collector zeroes it.
  std::atomic<uint32_t> tables_sent;   ///< Futex. Collector, after `newest_table`.
  std::atomic<uint64_t> newest_table;  ///< Collector. Release; the offset of a FunctionTable, or 0.
};
static_assert(sizeof(FunctionRing) == 40);

/// It stays linked in for good, and only `file` and its words change, between sessions: `file` is 0 while the
/// table is free. It is followed by `count` words in rising order, each
/// | an address in the file: 62 | the Verdict from there on: 2 |, the first for address 0.
struct FunctionTable {
  uint64_t older;
  uint32_t file;
  uint32_t count;
};

/// A bit for each ring.
struct CallRings {
  uint8_t shown;     ///< Its entry is in the ring, so its exit is due there.
  uint8_t pending;   ///< Its entry will be written if it lasts long enough.
  uint8_t selected;  ///< It counts towards the level. One beyond --depth does not.
  uint8_t unjudged;  ///< It, or a call around it, is in a module that has no table yet.
  uint8_t flagged;   ///< Its entry was written as kUnjudged, so its exit must be too.
  uint8_t unused[3];
};

/// A call that has not returned. A thread's frames lie outermost first, where ThreadSlot::calls says.
struct CallFrame {
  uint64_t function;  ///< A CallWord.
  uint64_t stack;     ///< The stack pointer in the function.
  uint64_t ticks;
  uint32_t call_site;  ///< The low bits of where it returns to,
  uint32_t hook_site;  ///< and of where it called the hook.
  CallRings rings;
};
static_assert(sizeof(CallFrame) == 40);

/// Calls deeper than this are counted as lost. An 8 MiB stack overflows sooner.
inline constexpr uint32_t kMaxCallDepth = (uint32_t{32} << 20) / sizeof(CallFrame);

}  // namespace shmtrace::shm
