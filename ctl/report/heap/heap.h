// The blocks that one process image allocated while it was traced, summed by call stack.
#pragma once

#include <map>
#include <unordered_map>

#include "trace/ctf/event.h"
#include "trace/model/heap_amount.h"

namespace shmtrace::ctl {

struct HeapFigures {
  trace::HeapAmount allocated;
  trace::HeapAmount live;
  trace::HeapAmount at_middle;  ///< What was live at Heap::mark_middle().
  uint64_t peak_bytes = 0;      ///< What was live when its process's heap was largest.

  trace::HeapAmount growth() const { return live - at_middle; }
  void add(const HeapFigures& more);
};

/// Memory grows with the blocks that are live at once.
class Heap {
 public:
  struct StackFigures : HeapFigures {
    uint64_t peaks_seen = 0;
  };
  using Stacks = std::unordered_map<const trace::Stack*, StackFigures>;

  /// `interval` is as for HeapAmount::of_block().
  void allocate(uint64_t address, uint64_t size, uint64_t interval, const trace::Stack* stack, uint64_t time);
  /// False if the block is unknown: it was allocated before the trace began, or by the parent before a fork.
  bool release(uint64_t address, uint64_t time);
  /// A realloc gives its block up when it starts, and has it back if it fails. Returns as release() does.
  bool start_moving(int32_t tid, uint64_t address, uint64_t time);
  void end_moving(int32_t tid, bool failed);

  /// Growth counts from here.
  void mark_middle();
  /// Returns the final figures, and forgets the blocks.
  Stacks take_stacks();

  uint64_t live_bytes() const { return live_bytes_; }
  /// Blocks whose address was handed out again, though their release is not in the trace.
  uint64_t unseen_releases() const { return unseen_releases_; }

 private:
  struct Block {
    uint64_t size;
    uint64_t interval;
    StackFigures* figures;

    trace::HeapAmount amount() const { return trace::HeapAmount::of_block(size, interval); }
  };

  void change_live(StackFigures& figures, const trace::HeapAmount& by);
  void note_peak(StackFigures& figures) const;

  std::unordered_map<uint64_t, Block> blocks_;
  Stacks stacks_;
  std::map<int32_t, std::pair<uint64_t, Block>> moving_;
  /// Addresses that were handed out again before their release was seen, and when.
  std::map<uint64_t, uint64_t> reused_at_;
  uint64_t live_bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  uint64_t peaks_ = 0;
  uint64_t unseen_releases_ = 0;
};

}  // namespace shmtrace::ctl
