// Adds addresses to the set of sampled blocks, and removes them.
#include "lib/malloc/sampled_blocks.h"

#include <sys/mman.h>

#include <iterator>

#include "shm/system.h"

namespace shmtrace::lib {
namespace {

// Points `shared` at fresh zeroed memory, unless another thread has changed it from `old` first. Returns its
// value, or null if there is no memory.
template <class T>
T* renew(std::atomic<T*>& shared, T* old, size_t size) {
  char* memory = shm::map_memory(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  if (memory == nullptr) return nullptr;
  T* fresh = reinterpret_cast<T*>(memory);
  if (shared.compare_exchange_strong(old, fresh)) return fresh;
  shm::sys(SYS_munmap, memory, size);
  return old;
}

}  // namespace

bool SampledBlocks::replace(Bucket& bucket, const void* from, const void* to) {
  for (Node* node = bucket.first.load(std::memory_order_acquire); node != nullptr; node = node->next) {
    for (std::atomic<const void*>& slot : node->slots) {
      const void* held = slot.load(std::memory_order_relaxed);
      if (held == from && slot.compare_exchange_strong(held, to, std::memory_order_relaxed)) return true;
    }
  }
  return false;
}

SampledBlocks::Node* SampledBlocks::new_node() {
  NodeSupply* supply = supply_.load(std::memory_order_acquire);
  do {
    if (supply == nullptr) continue;
    const uint64_t index = supply->taken.fetch_add(1, std::memory_order_relaxed);
    if (index < std::size(supply->nodes)) return &supply->nodes[index];
  } while ((supply = renew(supply_, supply, sizeof(NodeSupply))) != nullptr);
  return nullptr;
}

bool SampledBlocks::add(const void* block) {
  Bucket* buckets = buckets_.load(std::memory_order_acquire);
  if (buckets == nullptr) buckets = renew<Bucket>(buckets_, nullptr, sizeof(Bucket) << kBucketBits);
  if (buckets == nullptr) return false;
  Bucket& bucket = buckets[index_of(block)];
  // The address is there already if an earlier block was released behind our back.
  if (replace(bucket, block, block)) return true;
  if (!replace(bucket, nullptr, block)) {
    Node* node = new_node();
    if (node == nullptr) return false;
    node->slots[0].store(block, std::memory_order_relaxed);
    node->next = bucket.first.load();
    while (!bucket.first.compare_exchange_weak(node->next, node)) {
    }
  }
  bucket.count.fetch_add(1, std::memory_order_relaxed);
  group_counts_[index_of(block) >> kGroupBits].fetch_add(1, std::memory_order_relaxed);
  return true;
}

bool SampledBlocks::remove(const void* block) {
  if (block == nullptr || !may_hold(block)) return false;
  Bucket& bucket = buckets_.load(std::memory_order_acquire)[index_of(block)];
  if (!replace(bucket, block, nullptr)) return false;
  bucket.count.fetch_sub(1, std::memory_order_relaxed);
  group_counts_[index_of(block) >> kGroupBits].fetch_sub(1, std::memory_order_relaxed);
  return true;
}

}  // namespace shmtrace::lib
