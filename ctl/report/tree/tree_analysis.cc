// report --tree: calls and time for each path of spans and calls, summed over threads and processes.
#include <vector>

#include "ctl/report/slice_analysis.h"
#include "ctl/report/tree/tree_rows.h"

namespace shmtrace::ctl {
namespace {

class TreeAnalysis final : public SliceAnalysis {
 public:
  Definition define(base::Command& command) override {
    return {"--tree", command.flag("--tree", is_chosen_,
                                   "Calls and time for each path of spans and functions, as a tree.")};
  }

  void lend(ReportRequest& request) const override { request.tree = is_chosen_; }

  void write(Rows& rows) override {
    write_path_tree(rows, paths_, {"CALLS", "calls", Unit::kCount}, [&](uint32_t number) {
      const trace::CallTree::Subject& subject = tree.subject(paths_[number].name);
      return PathLabel{subject.name, kind_of(subject), calls_[number]};
    });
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
