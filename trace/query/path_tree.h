// Numbers call paths, so that figures can be summed for each. A path is its parent path and one more name.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace shmtrace::trace {

class PathTree {
 public:
  static constexpr size_t kMaxPaths = 2'000'000;
  static constexpr size_t kMaxDepth = 4096;
  /// For flame graphs. Spans that nest deeper than this are taken to overlap, as an event loop's requests do,
  /// and stand side by side. Otherwise N of them would make N paths of up to N frames.
  static constexpr size_t kMostNestedSpans = 64;
  static constexpr uint32_t kRoot = 0;  ///< The empty path.

  struct Path {
    uint32_t parent = 0;  ///< Always a lower number than the path's own.
    uint32_t name = 0;    ///< The caller chooses how names are numbered.
    uint64_t self = 0;
    uint64_t total = 0;
    uint32_t depth = 0;  ///< The number of names in it.
  };

  /// Finds or adds a path. Past either limit it returns `parent`, except that the root always has room.
  uint32_t child(uint32_t parent, uint32_t name);
  Path& operator[](uint32_t number) { return paths_[number]; }
  const std::vector<Path>& paths() const { return paths_; }

  /// Sets each `total` from the `self` figures. No path may be added after this.
  void sum_totals();
  /// The root and the paths that `keep` accepts along with all their ancestors. Each comes before its
  /// children, and siblings are ordered by `is_before`.
  std::vector<uint32_t> depth_first(const std::function<bool(uint32_t)>& keep,
                                    const std::function<bool(uint32_t, uint32_t)>& is_before) const;
  /// A warning if a limit was reached; otherwise empty.
  std::string warning() const;

 private:
  uint32_t& slot_of(uint32_t parent, uint32_t name);

  std::vector<Path> paths_ = std::vector<Path>(1);
  /// An open-addressing hash table of path numbers, keyed by parent and name. 0 is an empty slot.
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(1024);
  bool hit_limit_ = false;
};

}  // namespace shmtrace::trace
