// All that the page shows of one run. It reads the traces once, in memory that does not grow with their
// events.
#pragma once

#include <deque>
#include <set>

#include "ctl/report/heap/heap_report.h"
#include "ctl/report/html/page_flame.h"
#include "ctl/report/html/time_series.h"
#include "ctl/report/html/waterfalls.h"
#include "ctl/report/locks/lock_report.h"
#include "ctl/report/time/event_counts.h"
#include "ctl/report/time/lone_ends.h"
#include "ctl/report/unpaired_spans.h"

namespace shmtrace::ctl::html {

/// A row of the table of spans and functions.
struct PageRow : TimeRow {
  uint32_t subject = 0;
  uint32_t group = trace::Groups::kNone;
  LatencyMap latencies;
  uint64_t known_cpu_ns = 0;  ///< The part of `total_ns` for which the thread's states are known.
  trace::OffCpu off;
};

/// A counter or a heap, in one process.
struct Series {
  std::string name;
  std::string process;
  int32_t pid = 0;
  ValueSeries values;
};

struct ThreadTimes {
  std::string name;
  int32_t pid = 0;
  int32_t tid = 0;
  uint64_t total_ns = 0;
  trace::OffCpu off;
  uint64_t switches = 0;

  uint64_t on_cpu_ns() const { return total_ns - std::min(total_ns, off.preempted_ns + off.asleep_ns); }
};

/// A process that a signal ended.
struct Killed {
  std::string name;
  int32_t pid = 0;
  std::string signal;
};

enum class FlameKind : uint8_t { kTime, kOnCpu, kAsleep, kAllocated, kPeak, kLeaked, kLocks, kCount };

/// Losses of one cause, or stalls.
struct Trouble {
  uint64_t times = 0;
  uint64_t amount = 0;  ///< Events or nanoseconds.
  uint64_t largest = 0;
  ValueSeries when;

  void add(const TimeAxis& axis, uint64_t time, uint64_t more);
};

class PageRun {
 public:
  PageRun(const trace::Selection& selection, const Breakdown& breakdown);

  void read();
  /// Logs what may be wrong with the figures, and returns the exit status.
  int warn();

  Flame& flame(FlameKind kind) { return flames_[size_t(kind)]; }
  const trace::CallTree::Subject& subject(uint32_t number) const { return tree_.subject(number); }
  bool has_coroutines() const { return !tree_.suspended().empty(); }
  std::string thread_name(trace::ImageKey image, int32_t tid) const;
  /// Empty unless the image has allocated.
  std::string process_name(trace::ImageKey image) const;

  std::vector<std::string> directories;
  trace::SelectedReader reader;
  trace::Groups groups;
  trace::ProcessTable processes{reader, [](trace::Process& /*process*/) {}};
  TimeAxis axis;
  uint64_t events = 0;
  uint64_t unpaired = 0;
  std::set<std::string> programs;         ///< The first few names of processes.
  std::map<std::string, Trouble> losses;  ///< By cause.
  Trouble stalls;
  std::vector<Killed> killed;  ///< The first few.
  uint64_t killed_count = 0;
  bool is_filtered = false;  ///< A note says that some events were recorded with --filter or --sample.
  std::vector<LoneEnds::Finding> lone_ends;
  std::deque<PageRow> rows;
  EventCounts others;
  std::deque<Series> counters;
  std::deque<Series> heaps;
  uint64_t series_left_out = 0;      ///< The counters for which there was no room.
  std::vector<ThreadTimes> threads;  ///< Those that ran longest.
  uint64_t threads_left_out = 0;
  Waterfalls waterfalls{reader, processes, [this](const ThreadLog& thread) { add_thread(thread); }};
  LockReport locks;
  HeapReport heap;

 private:
  /// An open slice. Its tag is one more than its index.
  struct Open {
    uint32_t path = 0;  ///< In the graph of time.
    uint32_t group = 0;
    uint32_t spans = 0;  ///< How many its path has.
  };
  struct KnownSubject {
    PageRow* row = nullptr;  ///< The one with no group.
    bool is_function = false;
    uint64_t nested_ns = 0;  ///< The time of its slices inside another of it.
    uint32_t flame_name = 0;
    uint32_t last_parent = 0;  ///< With `last_path`, a cache of Flame::child().
    uint32_t last_path = 0;
  };
  struct HeapOwner {
    std::string name;
    Series* series = nullptr;
  };

  void add(const trace::Event& event, const trace::Record& record);
  /// For events with a role. Returns whether the tree is to have it too.
  bool add_special(const trace::Event& event, const trace::Record& record);
  void add_note(const trace::Event& note, const trace::Record& record);
  void add_gap(const trace::Gap& gap, const trace::Record& record);
  void add_stall(const trace::Event& event);
  void add_sample(const trace::Event& event);
  void add_counter(const trace::Event& event);
  void add_lock_wait(trace::Origin waiter, const LockReport::Key& lock, uint64_t ns,
                     const LockReport::Holders& holders);
  void add_heap_level(trace::ImageKey image, uint64_t time, uint64_t bytes);
  void add_heap_stack(const ProcessHeap& owner, const trace::Stack* stack, const HeapRow& figures);
  void add_thread(const ThreadLog& thread);
  void begin(const trace::Event& event);
  void end(const trace::CallTree::Slice& slice, const trace::Event* ending);
  PageRow& row_of(uint32_t subject, uint32_t group);

  trace::CallTree tree_{[this](const trace::CallTree::Slice& slice) { end(slice, nullptr); }};
  UnpairedSpans unpaired_;
  LoneEnds lone_ends_;
  bool counts_switches_;  ///< Under a selection of events, they are read without being selected.
  std::vector<Open> open_;
  std::vector<uint32_t> spare_tags_;
  std::vector<KnownSubject> subjects_;
  std::unordered_map<uint64_t, PageRow*> grouped_;  ///< The key has the subject above the group.
  size_t latency_room_ = 100'000;
  std::array<Flame, size_t(FlameKind::kCount)> flames_;
  std::map<std::pair<trace::ImageKey, const trace::EventClass*>, Series*> counter_by_class_;
  std::map<trace::ImageKey, HeapOwner> heap_owners_;
  std::map<trace::Origin, const trace::Stack*> wait_stacks_;
  bool has_locks_ = false;
  uint64_t now_ = 0;
};

}  // namespace shmtrace::ctl::html
