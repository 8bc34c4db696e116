// The addresses of the live blocks that were sampled, so that only their releases are recorded.
#pragma once

#include <atomic>
#include <cstdint>

#include "shm/text.h"

namespace shmtrace::lib {

/// A hash set that takes no lock, so a fork may come at any moment. It maps its memory when first needed.
///
/// Nodes are never unlinked: a slot is emptied, and used again. Calls for one address never overlap, since
/// the program must order a block's allocation before its release. So slots and counts need no ordering.
class SampledBlocks {
 public:
  /// False for nearly every block that is not in the set. It runs for every release, so it first reads a
  /// table that is small enough to stay in the cache.
  [[gnu::always_inline]] bool may_hold(const void* block) const {
    const Bucket* buckets = buckets_.load(std::memory_order_acquire);
    const size_t index = index_of(block);
    return buckets != nullptr && group_counts_[index >> kGroupBits].load(std::memory_order_relaxed) != 0 &&
           buckets[index].count.load(std::memory_order_relaxed) != 0;
  }

  /// False if there is no memory.
  bool add(const void* block);
  /// Returns whether the block was in the set.
  bool remove(const void* block);

 private:
  static constexpr unsigned kBucketBits = 15;
  static constexpr unsigned kGroupBits = 4;

  struct Node {
    std::atomic<const void*> slots[3];
    Node* next;  ///< Set before the node is linked in.
  };
  struct Bucket {
    std::atomic<uint64_t> count;
    std::atomic<Node*> first;  ///< Release; pairs with the acquire in replace().
  };
  struct NodeSupply {
    std::atomic<uint64_t> taken;  ///< May exceed the number of nodes.
    Node nodes[2047];
  };

  static size_t index_of(const void* block) {
    return shm::hash_index(reinterpret_cast<uintptr_t>(block), kBucketBits);
  }
  /// Changes one of the bucket's slots that holds `from`. False if none does.
  static bool replace(Bucket& bucket, const void* from, const void* to);
  Node* new_node();

  // Each is set by a CAS with release, which pairs with the acquire of every load.
  std::atomic<Bucket*> buckets_{nullptr};
  std::atomic<NodeSupply*> supply_{nullptr};
  /// The sum of the counts of each 16 buckets.
  std::atomic<uint32_t> group_counts_[1U << (kBucketBits - kGroupBits)]{};
};

}  // namespace shmtrace::lib
