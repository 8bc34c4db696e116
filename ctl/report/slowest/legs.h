// Follows each open async span from thread to thread.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "trace/model/call_tree.h"

namespace shmtrace::ctl {

/// A stretch of an async span that one thread worked on: the innermost slice around its beginning, its end,
/// or a flow with its id. If there was no such slice, the leg has no length.
struct Leg {
  int32_t tid = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  std::optional<uint32_t> subject{};  ///< Of that slice.
};

/// The time from `begin` to `end` that no leg covers. The legs are in the order of their beginnings.
uint64_t time_queued(const std::vector<Leg>& legs, uint64_t begin, uint64_t end);

/// The caller numbers the async spans that it wants followed.
class Legs {
 public:
  explicit Legs(const trace::CallTree& tree) : tree_(tree) {}

  bool empty() const { return spans_.empty(); }
  void begin(uint64_t number, const trace::Event& event);
  void pass(const trace::Event& flow);
  /// Takes every other slice that ends, unless empty().
  void end_slice(const trace::CallTree::Slice& slice);
  /// Forgets a span, and returns its legs. `ending` is null if it has no end.
  std::vector<Leg> end(uint64_t number, const trace::Event* ending);

 private:
  using Id = std::tuple<int32_t, uint32_t, uint64_t>;   ///< The pid, the image and the id.
  using SliceKey = std::pair<trace::Origin, uint64_t>;  ///< A thread, and when a slice of it began.
  using Waiting = std::multimap<SliceKey, uint64_t>;
  struct Span {
    std::multimap<Id, uint64_t>::iterator id;
    uint64_t begin = 0;
    std::vector<Leg> legs;
    std::vector<std::pair<Waiting::iterator, size_t>> open;  ///< Each with the index of its leg.
  };

  void add_leg(uint64_t number, const trace::Event& event);

  const trace::CallTree& tree_;
  std::map<uint64_t, Span> spans_;
  std::multimap<Id, uint64_t> by_id_;
  Waiting waiting_;  ///< The spans that have a leg in a slice that is still open.
};

}  // namespace shmtrace::ctl
