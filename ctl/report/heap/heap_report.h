// Replays a trace's allocations and releases, and sums each process's heap by site.
#pragma once

#include <functional>

#include "ctl/report/heap/heap.h"
#include "ctl/report/heap/live_stacks.h"
#include "ctl/report/heap/site_finder.h"
#include "trace/model/process_table.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

struct HeapRow : HeapFigures {
  trace::HeapAmount leaked;  ///< The part of `live` that neither a runtime library nor an exec accounts for.
  Site site;
  std::vector<LiveStack> leak_stacks;  ///< The largest, as are `growth_stacks`.
  std::vector<LiveStack> growth_stacks;

  /// Adds the figures, but not the stacks.
  void add(const HeapRow& more) {
    HeapFigures::add(more);
    leaked += more.leaked;
  }
};

struct ProcessHeap {
  int32_t pid = 0;
  uint32_t image = 0;
  trace::Image process;
  bool doubtful = false;      ///< Releases may be missing.
  uint64_t sample_bytes = 0;  ///< The largest interval of its samples; 0 if its figures are exact.
  /// How many blocks that were allocated before the selection it released after HeapOptions::middle_ns.
  uint64_t late_releases = 0;
  HeapRow total;
  std::map<Site, HeapRow> sites;

  bool is_estimate() const { return sample_bytes != 0; }
};

struct HeapOptions {
  std::vector<std::string> skipped{};  ///< For SiteFinder.
  uint64_t middle_ns = UINT64_MAX;     ///< Growth counts from here.
  bool is_cut_short = false;           ///< Leaks are asked for, and --to may leave out their releases.
  /// Gets the figures of each call stack in each process.
  std::function<void(const ProcessHeap&, const trace::Stack*, const HeapRow&)> on_stack{};
  /// Gets an image's live bytes after each allocation and release.
  std::function<void(trace::ImageKey, uint64_t time, uint64_t bytes)> on_change{};
};

class HeapReport {
 public:
  /// Reads all of `reader`, whose selection must have `may_release` as its `is_needed`.
  HeapReport(trace::SelectedReader& reader, HeapOptions options);
  /// For a caller that reads, and calls add() for each record and then finish().
  enum Feeding : uint8_t { kFedByCaller };
  HeapReport(Feeding /*feeding*/, const trace::SelectedReader& reader, HeapOptions options);

  void add(const trace::Record& record);
  void finish();

  /// For Selection::is_needed: a selected block may be released by an event that is not selected.
  static bool may_release(const trace::EventClass& type);

  /// Those that allocated anything, largest peak first.
  const std::vector<ProcessHeap>& heaps() const { return heaps_; }
  /// How many of the program's events were read and selected.
  uint64_t events() const { return events_; }
  /// Logs why the figures may be wrong, if they may.
  void warn_of_doubts() const;

 private:
  struct ImageState {
    Heap heap;
    ProcessHeap sums;
    bool has_exact_events = false;
  };

  void add_heap_event(const trace::Event& event);
  /// Moves an image's figures from its stacks to its sites, which take less memory.
  void sum_sites(trace::ImageKey key, ImageState& image);

  const trace::SelectedReader& reader_;
  HeapOptions options_;
  trace::ProcessTable processes_;
  SiteFinder finder_;
  std::map<trace::ImageKey, ImageState> images_;
  std::map<trace::ImageKey, uint64_t> lost_;
  std::vector<ProcessHeap> heaps_;
  uint64_t events_ = 0;
  bool is_past_middle_ = false;
};

}  // namespace shmtrace::ctl
