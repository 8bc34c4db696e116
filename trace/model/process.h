// The processes and threads of a trace, as far as it has been read. A ProcessTable owns them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "trace/ctf/event.h"
#include "trace/model/cpu_clock.h"

namespace shmtrace::trace {

struct Process;

/// A span or call that has begun and not ended.
struct OpenSlice {
  const EventClass* type = nullptr;  ///< The class of its beginning.
  const FunctionInfo* function = nullptr;
  uint64_t begin = 0;
  uint64_t memo = 0;  ///< Scratch space for a Visitor, as is `second_memo`.
  uint64_t second_memo = 0;
  /// Where a timeline draws it: 0 for its thread's own track, or else the track for slices as deep as this.
  uint32_t track = 0;
  // Private to replay().
  uint32_t crossings = 0;    ///< How often a span that began before it has ended before it.
  uint32_t aside_track = 0;  ///< Not 0 once it has been set aside.
};

struct Thread {
  Process* process = nullptr;
  int32_t tid = 0;        ///< 0 stands for the process as a whole.
  int32_t shown_tid = 0;  ///< `tid`, except that the main thread has its process's `shown_pid`.
  std::string own_name;
  uint64_t last_used = 0;  ///< Orders threads by their last lookup, so that the idle ones can be forgotten.

  /// Its own name, or else its process's.
  const std::string& name() const;

  // replay() keeps these for a Visitor.
  std::vector<OpenSlice> slices;  ///< Outermost first.
  size_t depth = 0;               ///< How many of `slices` the visitor has been told are open.
  uint64_t last_time = 0;         ///< The time of the last event that the thread itself emitted.
  uint64_t memo = 0;              ///< Scratch space for the visitor, as is `text_memo`.
  std::string text_memo;
  CpuClock clock;
  uint64_t last_begin = 0;  ///< Scratch space too, for telling apart beginnings that have one time.
  uint32_t begun_at_once = 0;

  // Private to replay().
  struct GapTrack {
    uint32_t track;
    uint64_t busy_until;
  };
  bool is_shown = false;
  std::string shown_name;
  std::string_view state;  ///< The scheduling state; empty if it is not known.
  uint64_t state_since = 0;
  uint32_t state_track = 0;
  uint32_t sample_track = 0;
  size_t drawn = 0;  ///< `depth`, less the slices that are set aside.
  std::vector<uint32_t> deep_tracks;
  uint64_t sampled_until = 0;
  std::vector<GapTrack> gap_tracks;
};

/// A process, which stays the same across an exec.
struct Process {
  enum class Life : uint8_t { kRunning, kBetweenImages, kEnded };

  int32_t pid = 0;
  /// Unique among all traces being read, since viewers tell processes apart by pid alone. The first process
  /// with a given pid keeps it.
  int32_t shown_pid = 0;
  std::string name;
  std::string host;
  Life life = Life::kRunning;
  uint64_t end_time = UINT64_MAX;
  std::vector<uint32_t> images;  ///< Their Origin::image numbers, oldest first.
  std::map<int32_t, Thread> threads;
  size_t sweep_at = 0;  ///< The number of threads at which idle ones are next forgotten.

  /// The name, followed by the true pid if that differs from `shown_pid`.
  std::string label() const;
  /// A thread's own name, or else the main thread's, which Linux gives to new threads.
  std::string thread_name(int32_t tid) const;

  // Private to replay().
  bool is_shown = false;
  std::map<std::string_view, uint32_t> counter_tracks;
  std::map<std::string_view, std::vector<uint32_t>> free_async_tracks;  ///< By the name of their spans.
};

inline const std::string& Thread::name() const { return own_name.empty() ? process->name : own_name; }

/// Identifies an image: a pid and an Origin::image.
using ImageKey = std::pair<int32_t, uint32_t>;
inline ImageKey image_of(Origin origin) { return {origin.pid, origin.image}; }

/// One program that a process ran, from its start or an exec to its end or the next exec.
struct Image {
  enum class Fate : uint8_t { kRunning, kExited, kKilled, kReplaced };

  const Process* process = nullptr;  ///< Null if the trace says nothing of the image.
  std::string name;
  std::string command_line;
  Fate fate = Fate::kRunning;
  bool frees_missed = false;  ///< malloc:free was off or filtered for part of the time.
  bool allocations_filtered = false;
  bool locks_filtered = false;

  std::string thread_name(int32_t tid) const { return process != nullptr ? process->thread_name(tid) : ""; }
};

}  // namespace shmtrace::trace
