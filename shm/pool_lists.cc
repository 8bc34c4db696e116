// The lock-free stack and queue of sub-buffers.
#include "shm/pool_lists.h"

#include <sys/mman.h>

namespace shmtrace::shm {
namespace {

bool change(std::atomic<uint64_t>& word, NodeRef seen, uint32_t node) {
  return word.compare_exchange_strong(seen.bits, seen.changed_to(node).bits);
}

}  // namespace

bool PoolNodes::provide(uint32_t node) {
  if (node < kFirstBlock || blocks_[block_of(node)].load() != nullptr) return true;
  const size_t size = std::bit_floor(node) * sizeof(PoolNode);
  char* made = map_memory(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  if (made == nullptr) return false;
  PoolNode* none = nullptr;
  if (!blocks_[block_of(node)].compare_exchange_strong(none, reinterpret_cast<PoolNode*>(made)))
    sys(SYS_munmap, made, size);
  return true;
}

size_t PoolNodes::mapped_size() const {
  size_t nodes = 0;
  for (unsigned block = 0; block < std::size(blocks_); ++block)
    nodes += blocks_[block].load() != nullptr ? kFirstBlock << block : 0;
  return nodes * sizeof(PoolNode);
}

void PoolNodes::release_after(uint32_t node) {
  for (unsigned block = node < kFirstBlock ? 0 : block_of(node) + 1; block < std::size(blocks_); ++block) {
    if (PoolNode* nodes = blocks_[block].exchange(nullptr))
      sys(SYS_munmap, nodes, (kFirstBlock << block) * sizeof(PoolNode));
  }
}

void SpareStack::push(PoolNodes& nodes, uint32_t node) {
  NodeRef top;
  do {
    top = {top_.load()};
    nodes[node].below = top.node();
  } while (!change(top_, top, node));
}

uint32_t SpareStack::pop(PoolNodes& nodes) {
  for (;;) {
    const NodeRef top{top_.load()};
    if (top.node() == 0 || change(top_, top, nodes[top.node()].below.load())) return top.node();
  }
}

void FullQueue::clear() {
  head_ = tail_ = kPlaceholder;
  placeholder_is_idle_ = false;
  placeholder_.next = placeholder_.total = 0;
}

void FullQueue::push(PoolNodes& nodes, uint32_t node, SubBufferWord delivered) {
  nodes[node].delivered = delivered.bits;
  append(nodes, node, delivered.size());
}

void FullQueue::append(PoolNodes& nodes, uint32_t node, uint64_t size) {
  PoolNode& added = at(nodes, node);
  added.next = NodeRef{added.next.load()}.changed_to(0).bits;
  for (;;) {
    const NodeRef tail{tail_.load()};
    PoolNode& last = at(nodes, tail.node());
    const NodeRef next{last.next.load()};
    added.total = last.total.load() + size;
    if (tail_.load() != tail.bits) continue;
    if (next.node() != 0) {
      change(tail_, tail, next.node());
    } else if (change(last.next, next, node)) {
      change(tail_, tail, node);
      return;
    }
  }
}

FullQueue::Front FullQueue::front(PoolNodes& nodes) {
  for (;;) {
    const NodeRef head{head_.load()};
    const NodeRef tail{tail_.load()};
    PoolNode& first = at(nodes, head.node());
    const NodeRef next{first.next.load()};
    const SubBufferWord delivered{first.delivered.load()};
    const uint64_t behind = at(nodes, tail.node()).total.load() - first.total.load();
    // While the head stays, no node leaves the queue, so all of the above were read from nodes in it.
    if (head_.load() != head.bits) continue;
    if (head.node() == tail.node() && next.node() != 0) {
      change(tail_, tail, next.node());
    } else if (head.node() != kPlaceholder) {
      return {head.node(), delivered, delivered.size() + behind, head, next};
    } else if (next.node() == 0) {
      return {};
    } else if (change(head_, head, next.node())) {
      placeholder_is_idle_ = true;
    }
  }
}

FullQueue::Removal FullQueue::remove(PoolNodes& nodes, const Front& front) {
  if (front.next.node() != 0)
    return change(head_, front.head, front.next.node()) ? Removal::kDone : Removal::kChanged;
  if (!placeholder_is_idle_.exchange(false))
    return nodes[front.node].next.load() != front.next.bits ? Removal::kChanged : Removal::kNotNow;
  append(nodes, kPlaceholder, 0);
  return Removal::kChanged;
}

}  // namespace shmtrace::shm
