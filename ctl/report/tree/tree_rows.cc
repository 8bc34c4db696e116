// Picks the longest paths of a tree, and gives each a row below its parent's.
#include "ctl/report/tree/tree_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace shmtrace::ctl {

void write_path_tree(base::Rows& rows, const trace::PathTree& tree, const base::Column& count,
                     const std::function<PathLabel(uint32_t path)>& label_of) {
  constexpr size_t kUsualPaths = 100;
  constexpr size_t kDeepestIndent = 32;
  const std::vector<trace::PathTree::Path>& paths = tree.paths();
  base::Rows::Section& section = rows.section({{"TOTAL", "total_ns", base::Unit::kDuration},
                                               {"SELF", "self_ns", base::Unit::kDuration},
                                               count,
                                               {"NAME", "name"}});
  // A parent has a lower number than its children, so it wins a tie with them, and the longest make a tree.
  const auto is_longer = [&](uint32_t a, uint32_t b) {
    return std::pair(paths[b].total, a) < std::pair(paths[a].total, b);
  };
  std::vector<uint32_t> longest(paths.size() - 1);
  std::iota(longest.begin(), longest.end(), 1);
  std::sort(longest.begin(), longest.end(), is_longer);
  std::vector<bool> is_shown(paths.size());
  for (uint32_t number : section.first(longest, kUsualPaths)) {
    // A span may outlast its parent, which must be shown all the same.
    for (; number != trace::PathTree::kRoot && !is_shown[number]; number = paths[number].parent)
      is_shown[number] = true;
  }
  for (const uint32_t number :
       tree.depth_first([&](uint32_t each) -> bool { return is_shown[each]; }, is_longer)) {
    if (number == trace::PathTree::kRoot) continue;
    const trace::PathTree::Path& path = paths[number];
    const PathLabel label = label_of(number);
    const size_t depth = path.depth - 1;
    base::Row& row = section.row().add("name", label.name).add("kind", label.kind);
    row.add("id", number).add("parent_id", path.parent).add("depth", depth);
    row.add(count.key, label.count).add("total_ns", path.total).add("self_ns", path.self);
    row.show("name", fmt::format("{:{}}{}{}", "", 2 * std::min(depth, kDeepestIndent),
                                 depth > kDeepestIndent ? fmt::format("[{}] ", depth) : "", label.name));
  }
}

}  // namespace shmtrace::ctl
