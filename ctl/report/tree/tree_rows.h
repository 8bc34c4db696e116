// Shows a tree of call paths as a table, indented by depth.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/rows.h"
#include "trace/query/path_tree.h"

namespace shmtrace::ctl {

struct PathLabel {
  std::string_view name;  ///< Of the path's last span or function.
  const char* kind;
  uint64_t count;
};

/// Each path's `total` must be set. `count` is the column of PathLabel::count.
void write_path_tree(base::Rows& rows, const trace::PathTree& tree, const base::Column& count,
                     const std::function<PathLabel(uint32_t path)>& label_of);

}  // namespace shmtrace::ctl
