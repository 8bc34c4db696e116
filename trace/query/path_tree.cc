// The hash table of call paths, and their traversal.
#include "trace/query/path_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/units.h"
#include "shm/text.h"

namespace shmtrace::trace {

uint32_t& PathTree::slot_of(uint32_t parent, uint32_t name) {
  size_t at = shm::hash_index(shm::hash_word(uint64_t{parent} << 32 | name), std::countr_zero(slots_.size()));
  while (slots_[at] != 0 && (paths_[slots_[at]].parent != parent || paths_[slots_[at]].name != name))
    at = (at + 1) & (slots_.size() - 1);
  return slots_[at];
}

uint32_t PathTree::child(uint32_t parent, uint32_t name) {
  uint32_t& slot = slot_of(parent, name);
  if (slot != 0) return slot;
  if ((paths_.size() >= kMaxPaths && parent != kRoot) || paths_[parent].depth >= kMaxDepth) {
    hit_limit_ = true;
    return parent;
  }
  const uint32_t added = slot = uint32_t(paths_.size());
  paths_.push_back({.parent = parent, .name = name, .depth = paths_[parent].depth + 1});
  if (2 * paths_.size() > slots_.size()) {
    slots_.assign(2 * slots_.size(), 0);
    for (uint32_t index = 1; index <= added; ++index)
      slot_of(paths_[index].parent, paths_[index].name) = index;
  }
  return added;
}

void PathTree::sum_totals() {
  slots_ = std::vector<uint32_t>();
  for (size_t index = paths_.size() - 1; index != kRoot; --index) {
    Path& path = paths_[index];
    paths_[path.parent].total += path.total += path.self;
  }
}

std::vector<uint32_t> PathTree::depth_first(const std::function<bool(uint32_t)>& keep,
                                            const std::function<bool(uint32_t, uint32_t)>& is_before) const {
  std::vector<uint32_t> siblings;
  for (uint32_t index = 1; index < paths_.size(); ++index) {
    if (keep(index)) siblings.push_back(index);
  }
  // Siblings are sorted in reverse, because the stack below pops the last one first.
  std::sort(siblings.begin(), siblings.end(), [&](uint32_t a, uint32_t b) {
    return paths_[a].parent != paths_[b].parent ? paths_[a].parent < paths_[b].parent : is_before(b, a);
  });
  std::vector<uint32_t> order;
  for (std::vector<uint32_t> pending{kRoot}; !pending.empty();) {
    const uint32_t parent = order.emplace_back(pending.back());
    pending.pop_back();
    auto at = std::partition_point(siblings.begin(), siblings.end(),
                                   [&](uint32_t index) { return paths_[index].parent < parent; });
    for (; at != siblings.end() && paths_[*at].parent == parent; ++at) pending.push_back(*at);
  }
  return order;
}

std::string PathTree::warning() const {
  if (!hit_limit_) return "";
  return fmt::format(
      "there are more than {} call paths, or some are deeper than {}; the rest are counted as their callers",
      base::format_count(kMaxPaths), base::format_count(kMaxDepth));
}

}  // namespace shmtrace::trace
