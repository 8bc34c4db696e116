// Replays a trace's allocations and releases.
#pragma once

#include <map>
#include <unordered_map>

#include "ctl/report/blame.h"
#include "ctl/report/heap/live_stacks.h"
#include "trace/model/process_table.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::ctl {

struct HeapFigures {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  uint64_t live_blocks = 0;
  uint64_t live_bytes = 0;
  uint64_t peak_bytes = 0;  ///< Live when its process's heap was largest.
};

/// The blocks that one process image allocated while it was traced.
class Heap {
 public:
  void allocate(uint64_t address, uint64_t size, const Site& site, const trace::Stack* stack, uint64_t time);
  void release(uint64_t address, uint64_t time);
  /// A realloc gives its block up when it starts, and has it back if it fails.
  void start_moving(int32_t tid, uint64_t address, uint64_t time);
  void end_moving(int32_t tid, bool failed);
  /// Settles the sites' figures and stacks, and forgets the blocks.
  void finish();

  struct SiteFigures : HeapFigures {
    uint64_t peaks_seen = 0;
    std::vector<LiveStack> stacks;  ///< The largest. Empty until finish().
  };
  /// Blocks whose address was handed out again, though their release is not in the trace.
  uint64_t unseen_releases() const { return unseen_releases_; }
  const HeapFigures& total() const { return total_; }
  const std::unordered_map<const Site*, SiteFigures>& sites() const { return sites_; }

 private:
  struct Block {
    uint64_t size;
    SiteFigures* site;
    const trace::Stack* stack;
  };

  void count(const Block& block, int64_t by);
  void note_peak(SiteFigures& site) const;
  void sum_stacks();

  std::unordered_map<uint64_t, Block> blocks_;
  std::unordered_map<const Site*, SiteFigures> sites_;
  std::map<int32_t, std::pair<uint64_t, Block>> moving_;
  /// Addresses that were handed out again before their release was seen.
  std::map<uint64_t, uint64_t> reused_at_;
  HeapFigures total_;
  uint64_t peaks_ = 0;
  uint64_t unseen_releases_ = 0;
};

/// Memory grows with the blocks that are live at once.
class HeapReport {
 public:
  explicit HeapReport(const trace::SelectedReader& reader) : processes(reader), reader_(reader) {}

  /// For Selection::is_needed: a selected block may be released by an event that is not selected.
  static bool may_release(const trace::EventClass& type);

  void add(const trace::Record& record);
  void finish();

  trace::ProcessTable processes;
  std::map<trace::ImageKey, Heap> heaps;
  std::map<trace::ImageKey, uint64_t> lost;

 private:
  const trace::SelectedReader& reader_;
  Blame blame_;
};

}  // namespace shmtrace::ctl
