// What a format is told of a trace. replay.h does the telling, so that all formats agree on who is who and on
// how slices nest. A slice is a span or a call.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ctl/export/destination.h"
#include "trace/ctf/event.h"
#include "trace/ctf/metadata.h"

namespace shmtrace::ctl {

struct ExportedSlice {
  const trace::EventClass* type = nullptr;  ///< Of its beginning.
  const trace::FunctionInfo* function = nullptr;
  uint64_t begin = 0;
  uint64_t memo = 0;  ///< These two are the format's to use.
  uint64_t second_memo = 0;
};

struct ExportedProcess;

struct ExportedThread {
  ExportedProcess* process = nullptr;
  int32_t tid = 0;  ///< 0 stands for the process as a whole.
  int32_t shown_tid = 0;
  std::string own_name;
  std::vector<ExportedSlice> slices;  ///< The open ones, outermost first.
  size_t depth = 0;                   ///< How many of those the format has been told are open.
  uint64_t last_time = 0;             ///< Of its last own event.
  uint64_t memo = 0;                  ///< These two are the format's to use.
  std::string text_memo;

  const std::string& name() const;

  // The rest is the replay's.
  struct GapTrack {
    uint32_t track;
    uint64_t busy_until;
  };
  bool is_shown = false;
  uint64_t last_used = 0;
  std::string_view state;
  uint64_t state_since = 0;
  uint32_t state_track = 0;
  std::vector<GapTrack> gap_tracks;
};

/// It lasts across an exec.
struct ExportedProcess {
  int32_t pid = 0;
  /// Unique in the export, since viewers go by pids alone. It is `pid` for the first process that has that.
  int32_t shown_pid = 0;
  std::string name;
  const trace::TraceInfo* trace = nullptr;

  /// The name, and the true pid if that is not the one shown.
  std::string label() const;

  // The rest is the replay's.
  enum class Life : uint8_t { kRunning, kBetweenImages, kEnded };
  Life life = Life::kRunning;
  bool is_shown = false;
  std::vector<uint32_t> images;
  uint64_t end_time = UINT64_MAX;
  std::map<int32_t, ExportedThread> threads;
  size_t sweep_at = 0;
  std::map<std::string_view, uint32_t> counter_tracks;
};

inline const std::string& ExportedThread::name() const { return own_name.empty() ? process->name : own_name; }

/// One end of a slice.
struct Edge {
  uint64_t time = 0;
  const trace::Event* event = nullptr;  ///< If it has one.
  std::string_view remark{};            ///< Why this is not where it truly began or ended, if it is not.
};
inline constexpr std::string_view kUnseen = "unseen";    ///< The trace lacks it.
inline constexpr std::string_view kClipped = "clipped";  ///< It lies outside --from and --to.
inline constexpr std::string_view kSplit = "split";      ///< A slice around it ended first.

/// Something that lasts, beside a thread's slices.
struct Interval {
  uint32_t track = 0;
  std::string_view name;
  uint64_t begin = 0;
  uint64_t end = 0;
  const trace::Gap* gap = nullptr;
};

/// Times never go back, but for those of intervals.
class Exporter {
 public:
  using Event = trace::Event;
  using Process = ExportedProcess;
  using Thread = ExportedThread;
  using Slice = ExportedSlice;

  virtual ~Exporter() = default;

  // For formats that keep the records. `duration` is that of the slice which the event ends.
  virtual void record(Thread&, const Event&, const trace::TraceInfo&, std::optional<uint64_t> /*duration*/) {}
  virtual void gap(Thread&, const trace::Gap&, const trace::TraceInfo&) {}
  /// Every `shmtrace:*` event, also those outside the selection.
  virtual void note(Thread&, const Event&) {}

  // Slices nest strictly. During both calls, the thread's `depth` is the slice's index.
  virtual void begin(Thread&, Slice&, const Edge&) {}
  virtual void end(Thread&, Slice&, const Edge&) {}

  // For timelines. Each process, thread and track is introduced before it is used; a thread again when its
  // name changes. Tracks count from 1.
  virtual void introduce(const Process&) {}
  virtual void introduce(const Thread&) {}
  virtual void introduce_track(const Thread&, uint32_t /*track*/, const std::string& /*name*/) {}
  virtual void introduce_counter(const Process&, uint32_t /*track*/, const std::string& /*name*/) {}
  /// `is_lone_end`: it ends a slice whose beginning the trace lacks.
  virtual void instant(Thread&, const Event&, bool /*is_lone_end*/) {}
  virtual void counter(Thread&, uint32_t /*track*/, const Event&) {}
  virtual void interval(const Thread&, const Interval&) {}

  /// The last that is heard of a process, whose name is now final.
  virtual void forget(const Process&) {}
  /// Whether it is a format that sums a Weight, and there was none.
  virtual bool lacks_weight() const { return false; }
  virtual void finish() {}
};

/// What the width of a frame stands for.
enum class Weight : uint8_t { kTime, kBytes, kLockWait };

std::unique_ptr<Exporter> make_perfetto(Destination& output);
std::unique_ptr<Exporter> make_chrome(Destination& output);
std::unique_ptr<Exporter> make_flame_graph(Destination& output, Weight weight);
std::unique_ptr<Exporter> make_folded(Destination& output, Weight weight);
std::unique_ptr<Exporter> make_lttng(Destination& output, const trace::TraceInfo& info);
std::unique_ptr<Exporter> make_csv(Destination& output);

}  // namespace shmtrace::ctl
