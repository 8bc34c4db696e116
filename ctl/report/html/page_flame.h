// The call paths of one of the page's flame graphs.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/rows.h"
#include "trace/ctf/event.h"
#include "trace/query/path_tree.h"

namespace shmtrace::ctl::html {

class Flame {
 public:
  /// The page colours frames by these numbers.
  enum class Kind : uint8_t { kProcess, kFunction, kSpan };

  Flame() { name_id("all", Kind::kProcess); }

  uint32_t name_id(const std::string& text, Kind kind);
  uint32_t root_of(const std::string& process);
  /// `stack` may be null.
  uint32_t path_of(uint32_t root, const trace::Stack* stack);
  uint32_t child(uint32_t parent, uint32_t name) { return paths_.child(parent, name); }
  uint32_t parent_of(uint32_t path) { return paths_[path].parent; }
  void add(uint32_t path, uint64_t weight) {
    paths_[path].self += weight;
    has_weight_ |= weight != 0;
  }
  bool has_weight() const { return has_weight_; }

  /// Adds `names`, `kinds`, `frames`, `heaviest` and `left_out`, with as many of the widest frames as fit in
  /// `bytes`. Nothing may be added after this.
  void add_to(base::Row& row, size_t bytes);

 private:
  using Name = std::pair<std::string, Kind>;

  uint64_t least_total(size_t bytes) const;

  trace::PathTree paths_;
  std::map<Name, uint32_t> name_ids_;
  std::vector<const Name*> names_;
  std::map<std::pair<uint32_t, const trace::Stack*>, uint32_t> known_stacks_;
  bool has_weight_ = false;
};

}  // namespace shmtrace::ctl::html
