// The private lists with which a writer finds a sub-buffer in constant time.
//
// They are hints. The state words in the segment are the truth, and each claim is a CAS on one, so a process
// that dies leaves nothing out of step for others. The lists take no lock: a signal handler may use them in
// the middle of its own thread's use, and a thread that stops anywhere holds up nobody. One that never goes
// on takes at most one sub-buffer out of circulation.
//
// All accesses are sequentially consistent.
#pragma once

#include <bit>

#include "shm/segment.h"

namespace shmtrace::shm {

/// | a count of changes, so that no value comes back to fool a CAS: 32 | a node's number, or 0: 32 |
struct NodeRef {
  uint64_t bits = 0;

  uint32_t node() const { return static_cast<uint32_t>(bits); }
  NodeRef changed_to(uint32_t other) const { return {((bits >> 32) + 1) << 32 | other}; }
};

/// What the process alone knows of a sub-buffer.
struct PoolNode {
  std::atomic<uint64_t> next;       ///< A NodeRef, in a FullQueue.
  std::atomic<uint64_t> total;      ///< The bytes that had entered that queue, with this sub-buffer's.
  std::atomic<uint64_t> delivered;  ///< Its state word when it entered.
  std::atomic<uint32_t> below;      ///< A node's number, in a SpareStack.
  uint32_t backed = 0;              ///< Its first so many bytes have memory. Only its holder uses this.
};

/// The nodes of all sub-buffers. Node numbers are sub-buffer indices plus one. They lie in blocks that double
/// in size, and that are mapped when first needed.
class PoolNodes {
 public:
  /// False if there is no memory for the node.
  bool provide(uint32_t node);
  size_t mapped_size() const;
  /// Unmaps the blocks after that of `node`. No thread may be using them.
  void release_after(uint32_t node);
  PoolNode& operator[](uint32_t node) {
    return node < kFirstBlock ? first_[node] : blocks_[block_of(node)].load()[node - std::bit_floor(node)];
  }

 private:
  static constexpr uint32_t kFirstBlock = 32;
  static unsigned block_of(uint32_t node) { return std::bit_width(node / kFirstBlock) - 1; }

  std::atomic<PoolNode*>
      blocks_[std::bit_width(Layout::for_size(kMaxSegmentSize).max_sub_buffers / kFirstBlock)];
  PoolNode first_[kFirstBlock];
};

/// Sub-buffers of one size that nobody holds. The last one pushed is the likeliest to be in a cache.
class SpareStack {
 public:
  void clear() { top_ = 0; }
  void push(PoolNodes& nodes, uint32_t node);
  /// 0 if it is empty.
  uint32_t pop(PoolNodes& nodes);

 private:
  std::atomic<uint64_t> top_;
};

/// One ring's delivered sub-buffers, oldest first. A collector frees them in about that order, and a writer
/// overwrites them in just that order.
///
/// It is Michael and Scott's linked queue, which always holds a node. So that the last sub-buffer can leave,
/// a placeholder is queued behind it.
class FullQueue {
 public:
  struct Front {
    uint32_t node = 0;  ///< 0 if the queue is empty.
    SubBufferWord delivered;
    uint64_t bytes = 0;  ///< Of the whole queue.
    NodeRef head;
    NodeRef next;
  };

  void clear();
  void push(PoolNodes& nodes, uint32_t node, SubBufferWord delivered);
  Front front(PoolNodes& nodes);

  enum class Removal : uint8_t {
    kDone,     ///< The node is the caller's.
    kChanged,  ///< Look at the front again.
    kNotNow,   ///< It is the last, and another thread has the placeholder.
  };
  Removal remove(PoolNodes& nodes, const Front& front);

  /// Takes each node out in turn, and queues it again if `keep(front)`.
  template <class Keep>
  void sift(PoolNodes& nodes, Keep keep) {
    for (uint64_t passed = 0, queued = front(nodes).bytes; passed < queued;) {
      const Front first = front(nodes);
      const Removal removal = first.node != 0 ? remove(nodes, first) : Removal::kNotNow;
      if (removal == Removal::kNotNow) return;
      if (removal == Removal::kChanged) continue;
      passed += first.delivered.size();
      if (keep(first)) push(nodes, first.node, first.delivered);
    }
  }

 private:
  static constexpr uint32_t kPlaceholder = UINT32_MAX;

  PoolNode& at(PoolNodes& nodes, uint32_t node) { return node == kPlaceholder ? placeholder_ : nodes[node]; }
  void append(PoolNodes& nodes, uint32_t node, uint64_t size);

  std::atomic<uint64_t> head_;  // NodeRefs. The tail may be one node behind, but is never behind the head.
  std::atomic<uint64_t> tail_;
  std::atomic<bool> placeholder_is_idle_;
  PoolNode placeholder_;
};

}  // namespace shmtrace::shm
