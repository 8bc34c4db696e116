// report --tree: calls and time for each path of spans and calls, summed over threads and processes.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "ctl/report/slice_analysis.h"
#include "trace/query/path_tree.h"

namespace shmtrace::ctl {
namespace {

class TreeAnalysis final : public SliceAnalysis {
 public:
  Definition define(base::Command& command) override {
    return {"--tree", command.flag("--tree", is_chosen_,
                                   "Calls and time for each path of spans and functions, as a tree.")};
  }

  void write(Rows& rows) override {
    constexpr size_t kUsualPaths = 100;
    constexpr size_t kDeepestIndent = 32;
    Rows::Section& section = rows.section({{"TOTAL", "total_ns", Unit::kDuration},
                                           {"SELF", "self_ns", Unit::kDuration},
                                           {"CALLS", "calls", Unit::kCount},
                                           {"NAME", "name"}});
    // A parent has a lower number than its children, so it wins a tie with them, and the longest make a tree.
    const auto is_longer = [&](uint32_t a, uint32_t b) {
      return std::pair(paths_[b].total, a) < std::pair(paths_[a].total, b);
    };
    std::vector<uint32_t> longest(paths_.paths().size() - 1);
    std::iota(longest.begin(), longest.end(), 1);
    std::sort(longest.begin(), longest.end(), is_longer);
    std::vector<bool> is_shown(paths_.paths().size());
    for (uint32_t number : section.first(longest, kUsualPaths)) {
      // A span may outlast its parent, which must be shown all the same.
      for (; number != trace::PathTree::kRoot && !is_shown[number]; number = paths_[number].parent)
        is_shown[number] = true;
    }
    for (const uint32_t number :
         paths_.depth_first([&](uint32_t each) -> bool { return is_shown[each]; }, is_longer)) {
      if (number == trace::PathTree::kRoot) continue;
      const trace::PathTree::Path& path = paths_[number];
      const trace::CallTree::Subject& subject = tree.subject(path.name);
      const size_t depth = path.depth - 1;
      Row& row = section.row().add("name", subject.name).add("kind", kind_of(subject));
      row.add("id", number).add("parent_id", path.parent).add("depth", depth);
      row.add("calls", calls_[number]).add("total_ns", path.total).add("self_ns", path.self);
      row.show("name", fmt::format("{:{}}{}{}", "", 2 * std::min(depth, kDeepestIndent),
                                   depth > kDeepestIndent ? fmt::format("[{}] ", depth) : "", subject.name));
    }
  }

  int finish() override {
    if (const std::string warning = paths_.warning(); !warning.empty()) log_warning(warning);
    return SliceAnalysis::finish();
  }

 private:
  /// A slice's tag is its path. With this bit, it is past the tree's limits and has its caller's path.
  static constexpr uint64_t kPastLimit = uint64_t{1} << 32;

  uint64_t begin_slice() override {
    const auto parent = uint32_t(tree.begun_parent_tag());
    const uint32_t path = paths_.child(parent, tree.begun_subject());
    calls_.resize(paths_.paths().size());
    return path == parent ? parent | kPastLimit : path;
  }

  void end_slice(const trace::CallTree::Slice& slice) override {
    const auto path = uint32_t(slice.tag);
    paths_[path].self += slice.self_ns;
    if ((slice.tag & kPastLimit) != 0) return;
    paths_[path].total += slice.end - slice.begin;
    calls_[path] += slice.inherited ? 0 : 1;
  }

  bool is_chosen_ = false;
  trace::PathTree paths_;        ///< Its names are the subjects of `tree`.
  std::vector<uint64_t> calls_;  ///< By path.
};

}  // namespace

std::unique_ptr<Analysis> tree_analysis() { return std::make_unique<TreeAnalysis>(); }

}  // namespace shmtrace::ctl
