// A list that grows without malloc, whose calls may be the very ones being redirected.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>
#include <utility>

#include "shm/system.h"

namespace shmtrace::lib {

/// For one thread at a time. Another may fork at any moment, and its child finds only whole items.
template <class Item>
class MappedList {
 public:
  std::span<Item> items() const { return {items_, size_}; }
  bool is_full() const { return size_ == capacity_; }
  void truncate(size_t size) { size_ = size; }

  /// False if there is no memory.
  bool add(const Item& item) {
    if (is_full() && !grow()) return false;
    items_[size_] = item;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    ++size_;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return true;
  }

 private:
  bool grow() {
    const size_t capacity = std::max<size_t>(2 * capacity_, 128);
    auto* larger = reinterpret_cast<Item*>(shm::map_memory(
        nullptr, capacity * sizeof(Item), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS));
    if (larger == nullptr) return false;
    std::copy_n(items_, size_, larger);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    Item* old = std::exchange(items_, larger);
    if (old != nullptr) shm::sys(SYS_munmap, old, capacity_ * sizeof(Item));
    capacity_ = capacity;
    return true;
  }

  Item* items_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace shmtrace::lib
